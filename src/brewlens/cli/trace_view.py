"""A trace as a table in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from brewlens.cli.options import printable
from brewlens.core.arrays import Floats
from brewlens.outcomes.trajectories import LENSES
from brewlens.studies.prompt_trace import Trace

_BAR_WIDTH = 6
_SCORES = {
    "rho": "high for Resolved",
    "mu": "high for Misresolved",
    "omega": "high for Overprocessed",
    "s_hat": "low for no brewing",
    "entropy_rise": "high for Overprocessed",
    "confidence_drop": "high for Overprocessed",
}


def show(traced: Trace) -> None:
    # With markup off, a user's brackets and colons stay text.
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(printable(traced.prompt), style="dim", soft_wrap=True)
    console.print()
    marks = "" if traced.answer is None else f" * marks the true answer, {traced.answer}."
    console.print(printable(f"Each lens's top answer and its probability.{marks}"))
    console.print(_layers(traced, "#" if console.options.ascii_only else "█"))
    console.print()
    for line in _findings(traced):
        console.print(printable(line), soft_wrap=True)


def _layers(traced: Trace, block: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Layer", justify="right")
    for lens in traced.lenses:
        table.add_column(LENSES[lens])
    table.add_column("Non-answer", justify="right")
    table.add_column(style="bold")
    onsets = {"FPCL": traced.fpcl, "FJC": traced.fjc}
    for layer, mass in enumerate(traced.non_answer_mass):
        cells = [_cell(traced, probs[layer], block) for probs in traced.lenses.values()]
        reached = " ".join(name for name, onset in onsets.items() if onset == layer)
        table.add_row(str(layer), *cells, f"{mass:.2f}", reached)
    return table


def _cell(traced: Trace, probs: Floats, block: str) -> Text:
    top = int(probs.argmax())
    is_answer = top < len(traced.answers)
    name = traced.answers[top] if is_answer else "~"
    right = is_answer and name == traced.answer
    label = f"{printable(name)}{'*' * right}".ljust(max(map(len, traced.answers)) + 1)
    bar = block * round(_BAR_WIDTH * float(probs[top]))
    return Text(f"{label} {probs[top]:.2f} {bar}", style="green" if right else "")


def _findings(traced: Trace) -> list[str]:
    lines = ["Non-answer is CSD's raw probability of all other tokens."]
    if any((probs.argmax(axis=1) == len(traced.answers)).any() for probs in traced.lenses.values()):
        lines.append("~ is the residual class: none of the answers.")
    aside = "" if traced.output in traced.answers else " (not in the answer set)"
    lines += [f"CSD target: {traced.question}", f"Model's output: {traced.output!r}{aside}"]
    if traced.probe is None:
        return [*lines, "Give --probes for the probe, the scores and the outcome."]
    lines.append("Ground-truth-free scores:")
    lines += [f"  {name:16}{traced.scores[name]:7.3f}  {hint}" for name, hint in _SCORES.items()]
    if traced.outcome is None:
        return [*lines, "Give --answer for FPCL, FJC and the outcome."]
    layers = {"FPCL": traced.fpcl, "FJC": traced.fjc, "Brewing duration": traced.delta_brew}
    lines += [f"{name}: {'none' if value is None else value}" for name, value in layers.items()]
    return [*lines, f"Outcome: {traced.outcome}"]
