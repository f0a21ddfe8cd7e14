"""Single samples, layer by layer: Figure 1, and the figure of `brewlens trace`."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from brewlens.figures import theme
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria, tail_window, verdicts
from brewlens.outcomes.trajectories import Trajectories

#: Lens name -> probabilities [L, classes].
Lenses = Mapping[str, NDArray[Any]]

_BREWING, _TAIL = "#F0E442", "#E8E8E8"
#: A prompt's characters and lines in a screen inch.
_ACROSS, _DOWN = 14.8, 7.3


def trajectory_figure(
    prompt: str,
    answers: Sequence[str],
    lenses: Lenses,
    output: str,
    answer: str | None = None,
    title: str | None = None,
    criteria: Criteria | None = None,
) -> Figure:
    """One prompt beside its lenses. `lenses` needs "csd"; "probe" and "logit_lens" are optional.

    Without an `answer` the curves follow the model's own choice. FPCL, FJC and the outcome need
    both the answer and the probe.
    """
    across = theme.room() - 0.2 if theme.is_narrow() else 0.37 * theme.room(10)
    lines = _prompt_lines(prompt, across, 19)
    stacked = len(lines) / _DOWN + 0.4, 2.6
    figure, text, curves = theme.pair(10, 3.3, (1, 1.5), stacked)
    _draw_prompt(text, lines, title or "Prompt")
    criteria, label = criteria or Criteria(), None
    if answer is not None and "probe" in lenses:
        label = _label(answers, lenses, output, answer, criteria)
    _draw_trajectory(curves, answers, lenses, output, answer, criteria, label)
    _legend(figure, lenses, brewing=label is not None)
    return figure


def outcome_trajectories(
    model: str,
    examples: Mapping[str, tuple[Trajectories, int]],
    means: Mapping[str, tuple[int, Lenses]],
    criteria: Criteria,
) -> Figure:
    """Figure 1. By outcome, `examples` has a task's trajectories and a row of them.

    `means` has its number of samples, and each lens's mean probability of the true answer.
    """
    narrow = theme.is_narrow()
    across = theme.room() - 0.2 if narrow else 0.29 * theme.room(12.5)
    most = 7 if narrow else 14 if theme.has_width() else 19
    prompts = {
        outcome: _prompt_lines(traced.samples["prompt"][row], across, most)
        for outcome, (traced, row) in examples.items()
    }
    texts = {outcome: len(lines) / _DOWN + 0.3 for outcome, lines in prompts.items()}
    full = {name: text + 1.9 if narrow else max(text, 2.2) for name, text in texts.items()}
    heights = [full.get(outcome, 0.4) for outcome in OUTCOMES]
    figure = theme.canvas(12.5, sum(heights) + 0.4)
    figure.suptitle(f"{model}: one sample of each outcome, and the mean of all its samples")
    parts = figure.subfigures(len(OUTCOMES), 1, squeeze=False, height_ratios=heights).flat
    for outcome, part in zip(OUTCOMES, parts, strict=True):
        if outcome not in examples:
            reason = f"No sample has the outcome {theme.outcome_name(outcome)}."
            theme.say_empty(part.subplots(), reason)
            continue
        if narrow:
            ratios = texts[outcome], 1.9
            above, below = part.subfigures(2, 1, squeeze=False, height_ratios=ratios).flat
            text, (curves, mean) = above.subplots(), below.subplots(1, 2, width_ratios=(1.5, 1))
        else:
            text, curves, mean = part.subplots(1, 3, width_ratios=(1.2, 1.4, 0.9))
        traced, row = examples[outcome]
        one = traced.only(np.arange(traced.samples.height) == row)
        sample = one.samples.row(0, named=True)
        label = label_frame(one, criteria).row(0, named=True)
        lenses = {name: probs[0] for name, probs in one.lenses.items()}
        _draw_prompt(text, prompts[outcome], f"{traced.task.title}: {sample['id']}")
        (answers,), open_ended = traced.task.choices(one.samples), traced.task.kind.open
        _draw_trajectory(
            curves, answers, lenses, sample["output"], sample["answer"], criteria, label, open_ended
        )
        _draw_mean(mean, outcome, *means[outcome])
    drawn = [name for name in LENS_NAMES if any(name in own for _, own in means.values())]
    _legend(figure, drawn, brewing="probe" in drawn)
    return figure


def _draw_trajectory(
    axes: Axes,
    answers: Sequence[str],
    lenses: Lenses,
    output: str,
    answer: str | None,
    criteria: Criteria,
    label: Mapping[str, Any] | None,
    open_ended: bool = False,
) -> None:
    """Each lens's probability of one answer, with a dot where that answer is its argmax.

    `label` has the sample's outcome and onsets, as `outcomes.parquet` names them.
    """
    csd, n_answers = lenses["csd"], len(answers)
    said = answers.index(output) if output in answers else -1
    followed = said if answer is None else answers.index(answer)
    if followed < 0:
        followed = int(lenses.get("logit_lens", csd)[-1, :n_answers].argmax())
    layers = np.arange(len(csd))
    tail = tail_window(len(csd), criteria.tail_fraction)
    axes.axvspan(tail.start - 0.5, tail.stop - 0.5, color=_TAIL, linewidth=0)
    if not open_ended:
        axes.axhline(1 / n_answers, color=theme.CONTROL_COLOUR, linestyle=":", linewidth=1)
    for name, probs in lenses.items():
        top = np.flatnonzero(probs.argmax(axis=1) == followed).tolist()
        axes.plot(layers, probs[:, followed], markevery=top, **_style(name))
    rivals = np.delete(csd if open_ended else csd[:, :n_answers], followed, axis=1)
    axes.plot(layers, rivals.max(axis=1, initial=0), **_style("rival"))
    heading, colour = f"output {_short(output)}", "black"
    if answer is not None:
        heading = f"answer {_short(answer)}, {heading}"
    if label:
        heading = f"{theme.outcome_name(label['outcome'])}: {heading}"
        colour = theme.OUTCOME_COLOURS[label["outcome"]]
        onsets = _mark_onsets(axes, label, "probe" in lenses)
        heading += (",\n" if theme.has_width() else ", ") + onsets
    mark = {"facecolor": "none", "edgecolor": colour, "boxstyle": "round,pad=0.25"}
    axes.set_title(heading[0].upper() + heading[1:], loc="left", bbox=mark, pad=8)
    among = "\namong its rivals" if open_ended else ""
    axes.set(xlabel="Layer", ylabel=f"Probability of {_short(answers[followed])}{among}")
    axes.set(xlim=(-0.5, len(csd) - 0.5), ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_mean(axes: Axes, outcome: str, n: int, curves: Lenses) -> None:
    for name, curve in curves.items():
        axes.plot(curve, **_style(name))[0].set_marker("")
    of = "" if theme.has_width() else f" of all {theme.outcome_name(outcome)}"
    axes.set_title(f"Mean{of} (n = {n:,})", loc="left", pad=8)
    axes.set(xlabel="Layer", ylabel="Mean probability", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _label(
    answers: Sequence[str], lenses: Lenses, output: str, answer: str, criteria: Criteria
) -> dict[str, Any]:
    said, true = answers.index(output) if output in answers else -1, (0, answers.index(answer))
    probe, csd = lenses["probe"][None], lenses["csd"][None]
    found = verdicts(probe, csd, np.array([said]), len(answers), criteria)
    onsets = {
        name: None if np.isnan(at[true]) else int(at[true]) for name, at in found.layers.items()
    }
    return onsets | {"outcome": OUTCOMES[found.outcome[true]]}


def _mark_onsets(axes: Axes, label: Mapping[str, Any], probed: bool) -> str:
    """Draw the onsets that exist, and say where they are."""
    if label["fjc"] is not None:
        axes.axvspan(label["fpcl"], label["fjc"], color=_BREWING, alpha=0.3, linewidth=0)
    words, onsets = [], [("FPCL", label["fpcl"], "probe"), ("FJC", label["fjc"], "csd")]
    for name, layer, lens in onsets if probed else [("CSD onset", label["csd_onset"], "csd")]:
        words.append(f"no {name}" if layer is None else f"{name} {layer}")
        if layer is not None:
            axes.axvline(layer, color=theme.LENS_COLOURS[lens], linewidth=0.8)
    return ", ".join(words)


def _prompt_lines(prompt: str, inches: float, most: int) -> list[str]:
    """The prompt's last lines, wrapped to so many screen inches."""
    wrapper = textwrap.TextWrapper(int(_ACROSS * inches), subsequent_indent="      ↪ ", tabsize=4)
    lines = [part for line in prompt.splitlines() for part in wrapper.wrap(line)]
    return lines if len(lines) <= most else ["…", *lines[1 - most :]]


def _draw_prompt(axes: Axes, lines: Sequence[str], title: str) -> None:
    text = axes.text(0, 1, "\n".join(lines), family="DejaVu Sans Mono", size="small", va="top")
    text.set_in_layout(False)
    axes.set_title(textwrap.fill(title, 60, max_lines=2), loc="left", size="small")
    axes.set_axis_off()


def _short(text: str) -> str:
    return repr(text if len(text) <= 12 else text[:11] + "…")


def _style(name: str) -> dict[str, Any]:
    if name == "rival":
        return {"color": theme.LENS_COLOURS["csd"], "linestyle": "--", "linewidth": 0.9}
    width = 0.7 if name.endswith("_lens") else 1.6
    return {"color": theme.LENS_COLOURS[name], "linewidth": width, "marker": "o", "ms": 2 + width}


def _legend(figure: Figure, lenses: Iterable[str], brewing: bool) -> None:
    handles = [
        *(Line2D([], [], label=LENS_NAMES[name], **_style(name)) for name in lenses),
        Line2D([], [], label="CSD's best other answer", **_style("rival")),
        Line2D([], [], color=theme.CONTROL_COLOUR, linestyle=":", label="Chance"),
        *([Patch(color=_BREWING, alpha=0.3, label="Brewing (FPCL to FJC)")] if brewing else []),
        Patch(color=_TAIL, label="Tail window"),
    ]
    note = "A dot: the lens ranks this answer first."
    theme.legend(figure, handles, note)
