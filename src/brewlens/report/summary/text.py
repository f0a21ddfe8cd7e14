"""The summary of a run for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from brewlens.report.summary.headline import METRICS, Line, by_model, findings, verdict

WIDTH = 100
#: With more models than this, each gets only its pooled line.
DETAILED_MODELS = 3
_CELL = 12
_HEADINGS = ("Resolved", "Overproc.", "Misres.", "Unresolved", "No brewing", "Brewing")
_MARKS = {"above": "+", "below": "-", "within": " ", None: " "}
_KEY = (
    "Shares are percent of the samples that brew, and No brewing of all samples. Brewing is "
    "FJC - FPCL in percent of the depth. The null swaps answers within a configuration; + and - "
    "mark values distinguishably above and below it. Swapped answers that happen to stay right "
    "carry a real gap into the null, so judge signal by Resolved and No brewing."
)


def summary_text(lines: Sequence[Line]) -> str:
    models = by_model(lines)
    if len(models) > DETAILED_MODELS:
        last = [own[-1] for own in models.values()]
        blocks = [_block(last[0].label, [(line.model, line) for line in last])]
    else:
        blocks = [
            _block(model, [(line.label, line) for line in own]) for model, own in models.items()
        ]
    notes = (textwrap.fill(note, WIDTH) for note in (_KEY, " ".join(findings(lines))))
    return "\n\n".join([*blocks, *notes]) + "\n"


def _block(title: str, lines: Sequence[tuple[str, Line]]) -> str:
    rows = [*_row(title, [f"{heading} " for heading in _HEADINGS]), "-" * WIDTH]
    for label, line in lines:
        cells = [line.cells[metric] for metric in METRICS]
        values = [_number(cell["value"]) + _MARKS[verdict(cell)] for cell in cells]
        rows += _row(f"{label} (n={line.n:,})", values)
        rows += _row("    95% interval", [f"{_interval(cell)} " for cell in cells])
        rows += _row("    null", [f"{_number(cell['null_mean'])} " for cell in cells])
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
    if cell["ci_low"] is None:
        return "n/a"
    return f"{_number(cell['ci_low'])}-{_number(cell['ci_high'])}"
