"""The summary of a run for a terminal. The more findings there are, the less room each gets."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from brewlens.analysis.findings.claims import SUPPORTED
from brewlens.report.summary.cases import (
    DETAILED_MODELS,
    Case,
    Finding,
    about_intervals,
    by_model,
    counted,
    grouped,
    not_degenerate,
    tally,
    verdict_name,
)
from brewlens.report.summary.headline import METRICS, Line, null_scope, probe_remark, side
from brewlens.report.summary.lead import leads

_CELL = 12
_HEADINGS = ("Resolved", "Overproc.", "Misres.", "Unresolved", "No brewing", "Brewing")
_MARKS = {"above": "+", "below": "-", None: " "}
_SHARES_KEY = (
    "The first four are percent of the samples that brew, and No brewing of all samples. Brewing "
    "is FJC - FPCL in percent of the depth. Intervals resample programs. The null swaps answers "
    "{}; + and - mark shares above and below it, with no correction for their "
    "number. The duration exceeds its null even without brewing, so it is never marked."
)
WIDTH = 100
_FINDINGS_KEY = (
    "Effects are percentage points, and layers for brewing. {} The table `findings` has a "
    "sentence on each claim."
)


def summary_text(cases: Sequence[Case], lines: Sequence[Line], anchor: str) -> str:
    """The findings, and then the outcome shares of the samples that have an outcome."""
    findings = findings_text(cases, anchor)
    if not any(line.n for line in lines):
        return findings + "\n"
    models = by_model(lines)
    if len(models) > DETAILED_MODELS:
        last = [own[-1] for own in models.values()]
        blocks = [_block(last[0].label, [(line.model, line) for line in last])]
    else:
        # A degenerate task has had its line. Each model's last row, which pools them all, stays.
        said = {(case.model, case.task) for case in cases if case.degenerate}
        kept = {
            model: [*(line for line in own[:-1] if (model, line.task) not in said), own[-1]]
            for model, own in models.items()
        }
        blocks = [
            _block(model, [(line.label, line) for line in own]) for model, own in kept.items()
        ]
    key = textwrap.fill(f"{_SHARES_KEY.format(null_scope(lines))} {probe_remark(lines)}", WIDTH)
    return "\n\n".join([findings, *blocks, key]) + "\n"


def _block(title: str, lines: Sequence[tuple[str, Line]]) -> str:
    rows = [*_row(title, [f"{heading} " for heading in _HEADINGS]), "-" * WIDTH]
    for label, line in lines:
        cells = [line.cells[metric] for metric in METRICS]
        values = [_number(cell["value"]) + _MARKS[side(cell)] for cell in cells]
        rows += _row(label, values)
        rows += _row("    95% interval", [f"{_interval(cell)} " for cell in cells])
        rows += _row("    null", [f"{_number(cell['null_mean'])} " for cell in cells])
        rows += _row("    n", [f"{cell['n']:,} " for cell in cells])
    return "\n".join(rows)


def _row(label: str, cells: Sequence[str]) -> Iterator[str]:
    numbers = "".join(f"{cell:>{_CELL}}" for cell in cells).rstrip()
    start = WIDTH - _CELL * len(cells)
    if len(label) > start:
        yield from textwrap.wrap(label, WIDTH)
        label = ""
    yield f"{label:<{start}}{numbers}"


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1f}".replace("100.0", "100")


def _interval(cell: dict[str, Any]) -> str:
    if cell["program_ci_low"] is None:
        return "n/a"
    return f"{_number(cell['program_ci_low'])}-{_number(cell['program_ci_high'])}"


def findings_text(cases: Sequence[Case], anchor: str) -> str:
    """The plain paragraphs, then the claims. Of many models, only `anchor` gets paragraphs."""
    models = by_model(cases)
    if len(models) > DETAILED_MODELS:
        paragraphs, blocks = list(leads(models.get(anchor, []))), [_counts(cases)]
    else:
        paragraphs = [paragraph for own in models.values() for paragraph in leads(own)]
        blocks = [_claims(case, alone=len(cases) == 1) for case in not_degenerate(cases)]
    if len(cases) == 1 and cases[0].degenerate:
        solves = cases[0].by_claim["solves"]
        blocks = [[_wrapped(f"{solves['sentence']} {solves['next_step'] or ''}", "  ")]]
    return "\n\n".join(
        [
            *map(_wrapped, paragraphs),
            f"Findings: {tally(counted(cases))}",
            *("\n".join(block) for block in blocks),
            _wrapped(_FINDINGS_KEY.format(about_intervals(cases))),
        ]
    )


def _claims(case: Case, alone: bool) -> list[str]:
    """The decided claims, as sentences if the case is `alone`, and then the open ones."""
    lines = [_wrapped(f"{case.model} on {case.title}")]
    for finding in case.decided:
        start = f"  {verdict_name(finding['verdict']):<15}"
        if alone or finding["effect"] is None:
            lines.append(_wrapped(finding["sentence"], start))
        else:
            start += f"{finding['claim']:<22}{_effect(finding):<22} "
            lines.append(_wrapped(f"vs {finding['control']}", start))
    return [*lines, *_undecided(case.undecided)]


def _effect(finding: Finding) -> str:
    form = "z.0f" if finding["unit"] == "layers" else "+z.1f"
    value, low, high = (f"{finding[f'effect{end}']:{form}}" for end in ("", "_low", "_high"))
    return f"{value} [{low}, {high}]"


def _undecided(undecided: Sequence[Finding]) -> Iterator[str]:
    """The undecided claims by name, on one line where they have the same next step."""
    for step, findings in grouped(undecided, _next_step).items():
        names = ", ".join(finding["claim"] for finding in findings)
        yield _wrapped(f"{names}: {step}" if step else names, f"  {'cannot tell':<15}")


def _next_step(finding: Finding) -> str:
    """What would decide a claim. An earlier release stored only a number of samples or a reason."""
    if finding["next_step"]:
        return str(finding["next_step"])
    if finding["samples_needed"]:
        return f"about {finding['samples_needed']:,} samples would decide it."
    return finding["sentence"].partition(": ")[2] if finding["effect"] is None else ""


def _counts(cases: Sequence[Case]) -> list[str]:
    lines = ["Over all models and tasks"]
    for claim, findings in grouped(counted(cases), lambda finding: finding["claim"]).items():
        lines.append(f"  {claim:<24}{tally(findings)}")
    lines += ["", "Supported, with the number of tasks"]
    for model, own in by_model(cases).items():
        claims = [each["claim"] for each in counted(own) if each["verdict"] == SUPPORTED]
        parts = [f"{claim} {claims.count(claim)}" for claim in dict.fromkeys(claims)] or ["nothing"]
        if count := len(own) - len(not_degenerate(own)):
            parts[-1] += f"; degenerate in {count}"
        lines.append(_wrapped(f"{model}: {', '.join(parts)}", "  "))
    return lines


def _wrapped(text: str, start: str = "") -> str:
    indent = " " * len(start)
    return textwrap.fill(
        text, WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )
