"""The plain sentences that a summary opens with. Each says only what a verdict says."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from brewlens.analysis.findings.claims import CANNOT_TELL, NOT_SUPPORTED, SUPPORTED
from brewlens.analysis.findings.degenerate import KINDS
from brewlens.report.summary.cases import Case, Finding, grouped, not_degenerate


class _Question(NamedTuple):
    asked: str
    #: By claim and verdict, a clause of the answer. `_fields` fills its braces.
    clauses: Mapping[tuple[str, str], str]


_QUESTIONS = (
    _Question(
        "where the answer appears",
        {
            ("decodable", SUPPORTED): "the answer appears{onset}, where the model can first "
            "decode it from the last token alone",
            ("brewing", SUPPORTED): "a probe reads it {layers} before the model can decode it",
            ("decodable", NOT_SUPPORTED): "at no layer can the model decode the answer from the "
            "last token alone",
        },
    ),
    _Question(
        "what carries the answer",
        {
            ("patching", SUPPORTED): "the last token's state carries the answer, and brings it "
            "along into a prompt that lacks the problem ({compared})",
            ("handover", SUPPORTED): "a value that is changed in the prompt reaches the last "
            "token{at_layer}",
            ("patching", NOT_SUPPORTED): "the last token's state does not bring the answer along "
            "into another prompt",
            ("handover", NOT_SUPPORTED): "the model does not follow a value that is changed in "
            "the prompt",
        },
    ),
    _Question(
        "whether anything spoils the answer",
        {
            ("overprocessing", SUPPORTED): "the output misses answers that the state "
            "holds{at_layer} ({compared})",
            ("erasure", SUPPORTED): "later layers erase answers that the state held{at_layer}",
            ("ablation", SUPPORTED): "attention writes a wrong answer over the right one",
            ("mlp_ablation", SUPPORTED): "an MLP writes a wrong answer over the right one",
            ("overprocessing", NOT_SUPPORTED): "on balance the output does not miss answers that "
            "the state holds",
            ("erasure", NOT_SUPPORTED): "on balance later layers do not erase answers",
            ("erasure", CANNOT_TELL): "this run cannot tell whether later layers erase answers",
        },
    ),
)
_SOLVES = {
    SUPPORTED: "{model} does {title}: it scores {compared}.",
    NOT_SUPPORTED: "{model} does not do {title}: it scores {compared}.",
    CANNOT_TELL: "This run cannot tell whether {model} does {title}: it scores {compared}.",
}


def leads(cases: Sequence[Case]) -> Iterator[str]:
    """The paragraphs on one model: the tasks that it does, the others, and the degenerate ones."""
    for verdict, start in _SOLVES.items():
        for case in not_degenerate(cases):
            if (solves := case.by_claim["solves"])["verdict"] == verdict:
                first = start.format(model=case.model, title=case.title, **_fields(case, solves))
                rest = [_answer(case, each) for each in _QUESTIONS] if verdict == SUPPORTED else []
                yield " ".join([first, *rest])
    if line := _degenerate(cases):
        yield line


def _answer(case: Case, question: _Question) -> str:
    """One sentence, from the clauses whose verdicts this case has."""
    found = [
        (finding, clause)
        for (claim, verdict), clause in question.clauses.items()
        if (finding := case.by_claim.get(claim)) and finding["verdict"] == verdict
    ]
    if any(finding["verdict"] != CANNOT_TELL for finding, _ in found):
        text = "; ".join(clause.format(**_fields(case, finding)) for finding, clause in found)
        return f"{text[0].upper()}{text[1:]}."
    if any(claim in case.by_claim for claim, _ in question.clauses):
        return f"This run cannot tell {question.asked}."
    return f"No experiment has yet asked {question.asked}."


def _fields(case: Case, finding: Finding) -> dict[str, str]:
    effect, layer, control = finding["effect"] or 0, finding["layer"], finding["control"]
    compared = f"{abs(effect):.1f} points {'below' if effect < 0 else 'above'} {control}"
    if finding["rate"] is not None:
        some = " on the prompts where copying fails" if control.startswith("copying") else ""
        rate, rival = finding["rate"], finding["control_rate"]
        compared = f"{rate:.1f}%{some}, against {rival:.1f}% for {control}"
    onset = f" at layer {case.onset} (of 0 to {case.n_layers - 1})"
    return {
        "compared": compared,
        "at_layer": "" if layer is None else f" at layer {layer:g}",
        "layers": f"{effect:g} layer{'s' * (effect != 1)}",
        "onset": " in some layer" if case.onset is None else onset,
    }


def _degenerate(cases: Sequence[Case]) -> str:
    kinds = grouped((case for case in cases if case.degenerate), lambda case: case.degenerate)
    reasons = [
        f"on {_listed([case.title for case in own])}, where {KINDS[kind]}"
        for kind, own in kinds.items()
    ]
    if not reasons:
        return ""
    return f"{cases[0].model} is degenerate, and supports nothing, {'; and '.join(reasons)}."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
