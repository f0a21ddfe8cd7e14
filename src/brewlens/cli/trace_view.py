"""A trace as a table in the terminal."""

import math

from rich.table import Table
from rich.text import Text

from brewlens.cli.console import plain_console, printable
from brewlens.core.arrays import Floats
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.studies.traced import Trace

_BAR_WIDTH, _ANSWER_WIDTH = 6, 16
_SCORES = {
    "rho": "high for Resolved",
    "mu": "high for Misresolved",
    "omega": "high for Overprocessed",
    "s_hat": "low for no brewing",
    "entropy_rise": "high for Overprocessed",
    "confidence_drop": "high for Overprocessed",
}


def show(traced: Trace, by_answer: bool, by_token: bool) -> None:
    """Print a trace, with a table over the answer set, one over the whole vocabulary, or both."""
    console = plain_console()
    console.print(printable(traced.prompt), style="dim", soft_wrap=True)
    console.print()
    if by_token:
        ranks = f" Rank and log p are those of {traced.answer!r}." if traced.rank else ""
        console.print(f"Each lens's top tokens, with the probability of the first.{ranks}")
        console.print(_tokens(traced, console.width))
        console.print()
    if by_answer:
        marks = "" if traced.answer is None else f" * marks the true answer, {traced.answer}."
        console.print(printable(f"Each lens's top answer and its probability.{marks}"))
        console.print(_layers(traced, "#" if console.options.ascii_only else "█"))
        console.print()
    for line in _findings(traced, by_answer):
        console.print(printable(line), soft_wrap=True)


def _tokens(traced: Trace, width: int) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("Layer", justify="right")
    room = max(10, (width - 6) // len(traced.top_tokens) - 2 - 14 * bool(traced.rank))
    for lens in traced.top_tokens:
        table.add_column(f" {LENS_NAMES[lens]}", no_wrap=True, max_width=room + 1)
        for header in ("Rank", "log p") if traced.rank else ():
            table.add_column(header, justify="right", no_wrap=True)
    for layer in range(len(traced.logit_lens)):
        cells: list[str | Text] = []
        for lens, tokens in traced.top_tokens.items():
            best, *others = map(repr, tokens[layer])
            text = f" {math.exp(traced.top_log_probs[lens][layer, 0]):.2f} {best}"
            while others and len(text) + len(others[0]) < room:
                text += f" {others.pop(0)}"
            right = bool(traced.rank) and traced.rank[lens][layer] == 1
            cells.append(Text(text, style="green" if right else ""))
            if traced.rank:
                cells += [str(traced.rank[lens][layer]), f"{traced.log_prob[lens][layer]:.1f}"]
        table.add_row(str(layer), *cells)
    return table


def _layers(traced: Trace, block: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Layer", justify="right")
    for lens in traced.lenses:
        table.add_column(LENS_NAMES[lens])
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
    width = min(_ANSWER_WIDTH, max(map(len, traced.answers)))
    name = name if len(name) <= width else f"{name[: width - 1]}…"
    label = f"{printable(name)}{'*' * right}".ljust(width + 1)
    bar = block * round(_BAR_WIDTH * float(probs[top]))
    return Text(f"{label} {probs[top]:.2f} {bar}", style="green" if right else "")


def _findings(traced: Trace, by_answer: bool) -> list[str]:
    lines = ["Non-answer is CSD's raw probability of all other tokens."] * by_answer
    tops = (probs.argmax(axis=1) for probs in traced.lenses.values())
    if by_answer and any((top == len(traced.answers)).any() for top in tops):
        lines.append("~ is the residual class: none of the answers.")
    lines.append(f"Read at token {traced.position}: {traced.token!r}")
    if "csd" in traced.top_tokens:
        lines.append(f"CSD target: {traced.question}")
    else:
        lines.append("CSD says nothing while its target is the whole prompt. Give --question.")
    outside = by_answer and traced.output not in traced.answers
    lines.append(f"Model's output: {traced.output!r}{' (not in the answer set)' * outside}")
    if traced.criteria is None:
        return [*lines, "Give --probes for the probe, the scores and the outcome."]
    if traced.scores:
        lines.append("Ground-truth-free scores:")
        lines += [f"  {key:16}{traced.scores[key]:7.3f}  {hint}" for key, hint in _SCORES.items()]
    if traced.outcome is None:
        return [*lines, "Give --answer for FPCL, FJC and the outcome."]
    if traced.probe is None:
        return [*lines, f"Outcome, by CSD alone since the run has no probes: {traced.outcome}"]
    layers = {"FPCL": traced.fpcl, "FJC": traced.fjc, "Brewing duration": traced.delta_brew}
    lines += [f"{name}: {'none' if value is None else value}" for name, value in layers.items()]
    return [*lines, f"Outcome: {traced.outcome}"]
