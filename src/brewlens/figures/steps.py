"""The answer's probability by step of a reasoning and by layer."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.analysis.steps import Course
from brewlens.core.arrays import Floats
from brewlens.figures import theme

#: A longer reasoning labels only some of its steps.
_MAX_LABELS = 40
#: Reasonings of unequal lengths are averaged at so many even parts of each.
_PARTS = 20


def example_figure(
    course: Course, steps: Sequence[str], choices: Sequence[str], name: str
) -> Figure:
    """A row for each step, with its text on the left and the model's best answer on the right."""
    shown = range(0, len(steps) + 1, len(steps) // _MAX_LABELS + 1)
    narrow = theme.is_narrow()
    figure = theme.canvas(9, 1.6 + narrow + 0.22 * max(len(shown), 5))
    axes = figure.subplots()
    _map(axes, course.probs[:, :, course.answer])
    texts = ["(no reasoning)", *(_short(step, 20 if narrow else 44) for step in steps)]
    axes.set_yticks(shown, [f"{texts[step]}  {step}" for step in shown])
    answers = axes.secondary_yaxis("right")
    answers.set_yticks(
        shown, [_short(choices[course.best[step]], 8 if narrow else 14) for step in shown]
    )
    answers.set_ylabel("The model's best answer")
    axes.axhline(course.settled - 0.5, color=theme.PALETTE[2], linewidth=2, clip_on=False)
    mention = "no step" if course.first_mention is None else f"step {course.first_mention}"
    figure.suptitle(
        f"Example {_short(name, 20)}, whose answer is {_short(choices[course.answer], 20)}: the "
        f"model settles at step {course.settled} (line), and {mention} has the answer in its text"
    )
    return figure


def mean_figure(courses: Sequence[Course]) -> Figure:
    """The mean map, beside the model's accuracy along the reasoning and its two controls."""
    lengths = {len(course.probs) - 1 for course in courses}
    parts = max(lengths) if len(lengths) == 1 else _PARTS
    fractions = np.linspace(0, 1, parts + 1)
    at = [course.steps_at(fractions) for course in courses]
    pairs = list(zip(courses, at, strict=True))
    figure, grid, side = theme.pair(9, 3.8, (3, 2), stacked=(3.0, 2.4))
    _map(grid, np.mean([c.probs[steps, :, c.answer] for c, steps in pairs], axis=0))
    if len(lengths) == 1:
        grid.set_ylabel("Step")
        grid.yaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    else:
        grid.set_ylabel("Share of the steps read")
        grid.set_yticks(np.linspace(0, parts, 5), [f"{n}%" for n in range(0, 101, 25)])
    side.sharey(grid)
    side.set_ylabel(grid.get_ylabel())

    right = np.mean([c.best[steps] == c.answer for c, steps in pairs], axis=0)
    side.plot(right, range(parts + 1), "o-", c=theme.MEASURED, ms=3, label="Own steps")
    side.axvline(right[0], color=theme.CONTROL_COLOUR, linestyle=":", label="No reasoning")
    if courses[0].swapped is not None:
        swapped = float(np.mean([course.swapped == course.answer for course in courses]))
        side.axvline(swapped, color=theme.CONTROL_COLOUR, linestyle="--", label="Another's steps")
    side.set(xlim=(-0.02, 1.02), xlabel="The model's best answer is right")
    side.xaxis.set_major_formatter(PercentFormatter(1))
    return theme.finished(figure, f"The answer along the reasoning, over {len(courses):,} examples")


def _map(axes: Axes, probs: Floats) -> None:
    image = axes.imshow(probs, cmap=theme.HEATMAP, vmin=0, vmax=1, aspect="auto")
    label = "Probability of the true answer\n(logit lens)"
    where = "bottom" if theme.is_narrow() else "right"
    axes.figure.colorbar(image, ax=axes, label=label, location=where)
    axes.set_xlabel("Layer")
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))


def _short(text: str, most: int) -> str:
    """One line, with control characters spelt out."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(text.split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"
