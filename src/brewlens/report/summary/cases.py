"""A run's findings, sorted into one case for each model and task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from brewlens.analysis.findings.claims import CANNOT_TELL, VERDICTS

_Item = TypeVar("_Item")
#: A row of the table `findings`.
Finding = dict[str, Any]
#: With more models than this, a summary counts the findings of each and does not spell them out.
DETAILED_MODELS = 3
#: Findings that an earlier release stored lack these columns.
_NEWER = ("p", "next_step", "rate", "control_rate", "layer")


@dataclass(frozen=True)
class Case:
    """All that a run found of one model on one task."""

    model: str
    task: str
    title: str
    n_layers: int
    #: The layer from which CSD beats its null, if it does.
    onset: int | None
    by_claim: Mapping[str, Finding]

    @property
    def degenerate(self) -> str | None:
        kind: str | None = self.by_claim["solves"]["degenerate"]
        return kind

    @property
    def decided(self) -> list[Finding]:
        """The claims that are supported, and then those that are not."""
        found = (each for each in self.by_claim.values() if each["verdict"] != CANNOT_TELL)
        return sorted(found, key=lambda each: VERDICTS.index(each["verdict"]))

    @property
    def undecided(self) -> list[Finding]:
        return [each for each in self.by_claim.values() if each["verdict"] == CANNOT_TELL]


def cases_of(
    findings: pl.DataFrame,
    lens_onsets: pl.DataFrame,
    titles: Mapping[str, str],
    records: Mapping[str, Any],
) -> list[Case]:
    """`titles` names each task, and `records` is the provenance of each model."""
    rows = lens_onsets.filter(lens="csd").select("model", "task", "onset").rows()
    onsets = {(model, task): onset for model, task, onset in rows}
    return [
        Case(
            model,
            task,
            titles[task],
            records[model]["n_layers"],
            onsets.get((model, task)),
            {row["claim"]: dict.fromkeys(_NEWER) | row for row in own.to_dicts()},
        )
        for (model, task), own in findings.partition_by("model", "task", as_dict=True).items()
    ]


def not_degenerate(cases: Iterable[Case]) -> list[Case]:
    """The cases whose numbers mean something. Only their claims count."""
    return [case for case in cases if not case.degenerate]


def counted(cases: Iterable[Case]) -> list[Finding]:
    """The findings of the cases that are not degenerate."""
    return [finding for case in not_degenerate(cases) for finding in case.by_claim.values()]


def tally(findings: Sequence[Finding]) -> str:
    """How many of the findings have each verdict, in words."""
    if not findings:
        return "none, since every task is degenerate"
    count = [finding["verdict"] for finding in findings].count
    return ", ".join(f"{count(verdict):,} {verdict_name(verdict)}" for verdict in VERDICTS)


def verdict_name(verdict: str) -> str:
    return verdict.replace("_", " ")


def grouped(items: Iterable[_Item], key: Callable[[_Item], Any]) -> dict[Any, list[_Item]]:
    """`items` by their value of `key`, in their order."""
    found: dict[Any, list[_Item]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


def by_model(items: Iterable[Any]) -> dict[str, list[Any]]:
    return grouped(items, lambda item: item.model)


def about_intervals(cases: Sequence[Case]) -> str:
    """What the brackets in these findings mean, which depends on the release that judged them."""
    findings = [finding for case in cases for finding in case.by_claim.values()]
    if all(each["p"] is None and each["next_step"] is None for each in findings):
        return (
            "Brackets are 95% intervals that resample programs and hold for all "
            f"{len(findings):,} claims of the run at once."
        )
    return (
        "Brackets are intervals at the level at which each claim was tested. For each model and "
        "task, the chance that any claim is falsely supported is at most 5%."
    )
