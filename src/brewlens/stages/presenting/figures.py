"""Every figure: its title, when a run has it, and the results that it is drawn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import polars as pl
from matplotlib.figure import Figure

from brewlens.core.settings import OutcomeSettings, Settings, Tasks, sliced
from brewlens.core.task import Task
from brewlens.figures import (
    across_models,
    answers,
    circuits,
    controls,
    detection,
    difficulty,
    lens_accuracy,
    probe_training,
    published,
    scaling,
    theme,
    trajectories,
    variables,
)
from brewlens.figures.causal import by_layer, handover, interventions
from brewlens.lenses.classes import Classes
from brewlens.outcomes.labels import why_no_probes, why_unlabelled
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.typical import outcome_means, typical_samples
from brewlens.stages.settings import met_needs
from brewlens.stages.stage import Applies, Section, always
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Training(TypedDict):
    task: str


class _Gate(TypedDict):
    gate: float


class _Causal(TypedDict):
    rewrite: _Gate


class FigureSettings(Tasks):
    outcomes: OutcomeSettings
    convergence: _Training
    causal: _Causal
    family_of: dict[str, str]


def figure_settings(settings: Settings) -> FigureSettings:
    return sliced(settings, FigureSettings)


@dataclass(frozen=True)
class _Source:
    """A run's results, or with a `model` that model's rows of them."""

    results: Results
    settings: FigureSettings
    model: str

    def own(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(model=self.model) if self.model else rows

    def tables(self, *names: str) -> list[pl.DataFrame]:
        return [self.own(self.results.table(name)) for name in names]

    @property
    def statistics(self) -> pl.DataFrame:
        return self.own(self.results.read(layout.STATISTICS))

    @property
    def tasks(self) -> list[Task]:
        return [self.results.task(name) for name in self.settings["tasks"]]

    @property
    def titles(self) -> dict[str, str]:
        return {task.name: task.title for task in self.tasks}


def _no_outcomes(source: _Source) -> str | None:
    return why_unlabelled(source.results)


def _no_probes(source: _Source) -> str | None:
    reason = why_no_probes(source.results)
    return _no_outcomes(source) or (reason and theme.sentence(reason))


def _no_scores(source: _Source) -> str | None:
    """Why none of the tasks has the scores that need no answer."""
    if reason := _no_outcomes(source):
        return reason
    (rows,) = source.tables("detection_auc")
    if rows["score"].count() or rows.is_empty():
        return None
    return " ".join(f"{task}: {note}." for task, note in rows["task", "note"].head(3).rows())


def _every_model(settings: Settings) -> Sequence[str]:
    return settings["models"]


@dataclass(frozen=True)
class Picture:
    """A figure of the report. Its caption is workflow/report/NAME.rst."""

    section: str
    title: str
    draw: Callable[[_Source], Figure]
    #: The numbers of the paper's figures that it answers.
    paper: Sequence[int] = ()
    #: The models that each get one. None is one figure for the whole run.
    models: Callable[[Settings], Sequence[str]] | None = _every_model
    applies: Applies = always
    #: Gives any reason to draw in its place. It is None for a figure that needs no outcomes.
    why_empty: Callable[[_Source], str | None] | None = _no_outcomes

    @property
    def path(self) -> str:
        return layout.FIGURE if self.models is None else layout.MODEL_FIGURE

    def in_run(self, settings: Settings) -> bool:
        return bool(self.applies(settings) and (self.models is None or self.models(settings)))


# Each of these says what a function of `brewlens.figures` is given, and makes a `Picture.draw`.
def _of_tables(draw: Callable[..., Figure], *names: str) -> Callable[[_Source], Figure]:
    return lambda source: draw(*source.tables(*names))


def _of_own_tables(draw: Callable[..., Figure], *names: str) -> Callable[[_Source], Figure]:
    return lambda source: draw(source.model, *source.tables(*names))


def _with_titles(draw: Callable[..., Figure], *names: str) -> Callable[[_Source], Figure]:
    return lambda source: draw(source.model, *source.tables(*names), titles=source.titles)


def _of_statistics(draw: Callable[..., Figure]) -> Callable[[_Source], Figure]:
    return lambda source: draw(source.model, source.statistics, source.tasks)


def _of_training(draw: Callable[..., Figure]) -> Callable[[_Source], Figure]:
    def drawn(source: _Source) -> Figure:
        task = source.results.task(source.settings["convergence"]["task"])
        curves = source.results.read(layout.PROBE_TRAINING, model=source.model, task=task.name)
        if "note" in curves.columns:
            return theme.blank(f"{task.title}: {curves['note'][0]}.")
        classes = Classes.of(task, source.results.examples(task.name)).texts
        return draw(curves, 1 / len(classes), f"{source.model}, {task.title}")

    return drawn


def _lens_accuracy(source: _Source) -> Figure:
    accuracy, *nulls = source.tables(*lens_accuracy.TABLES)
    return lens_accuracy.accuracy_figure(accuracy, source.titles, *nulls)


def _reliability(source: _Source) -> Figure:
    accuracy, summary = source.tables("lens_accuracy", "probe_summary")
    return lens_accuracy.reliability_figure(accuracy, summary, source.titles)


def _trajectories(source: _Source) -> Figure:
    labels = source.own(source.results.read(layout.OUTCOMES))
    criteria = Criteria(**source.settings["outcomes"])
    typical, means = typical_samples(source.results, labels), outcome_means(source.results, labels)
    return trajectories.outcome_trajectories(source.model, typical, means, criteria)


def _loop_syntax(source: _Source) -> Figure:
    loop, unrolled = map(source.results.task, ("loop", "loop_unrolled"))
    return difficulty.loop_syntax(source.model, source.statistics, loop, unrolled)


def _culprits(source: _Source) -> Figure:
    families, gate = source.settings["family_of"], source.settings["causal"]["rewrite"]["gate"]
    return by_layer.families_figure(source.results.table("rewrite_summary"), families, gate)


def _variable_curves(source: _Source) -> Figure:
    table, findings = source.tables("variables", "variable_findings")
    return variables.variable_curves(
        {
            f"{source.model}, {source.results.task(task).title}": (
                table.filter(task=task),
                findings.filter(task=task),
            )
            for task in table["task"].unique(maintain_order=True)
        }
    )


def _brewing(source: _Source) -> Figure:
    onsets = source.results.read(layout.OUTCOMES, ["model", "fjc", "n_layers"])
    return across_models.brewing_by_model(source.results.table("model_comparison"), onsets)


def _beside_published(source: _Source) -> Figure:
    """A model beside its own published values or, if the paper has none, beside other models'."""
    own, context = source.tables("against_paper", "published_context")
    if context.is_empty():
        return published.against_paper(own, source.model)
    return published.published_context(context, source.model)


def _meets(need: str) -> Applies:
    return lambda settings: need in met_needs(settings)


def _intervened(settings: Settings) -> Sequence[str]:
    return settings["causal"]["models"]


_lenses = partial(Picture, Section.LENSES, why_empty=None)
_training = partial(_lenses, models=lambda s: [s["anchor"]], applies=_meets("convergence"))
_outcomes, _difficulty, _causal = (
    partial(Picture, section) for section in (Section.OUTCOMES, Section.DIFFICULTY, Section.CAUSAL)
)
_detection = partial(Picture, Section.DETECTION, why_empty=_no_scores)
_across = partial(Picture, Section.MODELS, models=None)
_by_size = partial(_across, applies=_meets("series"))

FIGURES = {
    "answer_heatmap": Picture(
        Section.BENCHMARK,
        "Answer distributions",
        _of_tables(answers.answer_heatmaps, "answer_distribution", "benchmark_summary"),
        [4],
        models=None,
        why_empty=None,
    ),
    "lens_accuracy": _lenses("Accuracy by layer", _lens_accuracy),
    "probe_reliability": _lenses("The probe in early layers", _reliability),
    "probe_training": _training("Probe training", _of_training(probe_training.curves_figure), [5]),
    "probe_training_heatmap": _training(
        "Probe training at every layer", _of_training(probe_training.heatmap_figure), [6]
    ),
    "trajectories": _outcomes("A sample of each outcome", _trajectories, [1]),
    "outcome_flows": _outcomes("Outcomes by task", _of_statistics(difficulty.outcome_flows), [2]),
    "outcome_controls": _outcomes(
        "Outcomes and onsets against the null", _of_statistics(controls.outcome_controls)
    ),
    "threshold_curves": _outcomes(
        "Outcomes under other thresholds",
        _of_tables(controls.threshold_curves, "threshold_sweeps", "threshold_spreads"),
        models=None,
    ),
    "difficulty_scaling": _difficulty(
        "Outcomes against difficulty", _of_statistics(difficulty.difficulty_scaling), [10]
    ),
    "loop_syntax": _difficulty(
        "Loop against unrolled", _loop_syntax, [11], applies=_meets("twins")
    ),
    "interventions": _causal(
        "Interventions",
        _of_own_tables(
            interventions.interventions_figure,
            "patching_flips",
            "skipping_rescue",
            "reinjection_rescue",
        ),
        [8],
        _intervened,
    ),
    "sparsity": _causal(
        "Sparsity",
        _of_own_tables(by_layer.sparsity_figure, "sparsity_by_layer", "sparsity_summary"),
        models=_intervened,
    ),
    "twins": _causal(
        "Loop twins",
        _of_own_tables(by_layer.twins_figure, "twin_by_layer", "twin_transplant"),
        models=_intervened,
        applies=_meets("twins"),
        why_empty=None,
    ),
    "rewrite": _causal(
        "Rewrite",
        _of_own_tables(by_layer.rewrite_figure, "rewrite_by_layer", "rewrite_ablation"),
        models=lambda settings: settings["causal"]["rewrite"]["models"],
    ),
    "rewrite_culprits": _causal(
        "Rewrite across models", _culprits, models=None, applies=_meets("rewrite")
    ),
    "handover": _causal(
        "Counterfactual pairs",
        _with_titles(
            handover.handover_figure,
            *("handover_summary", "handover_samples", "handover_map", "handover_heads"),
        ),
        models=lambda settings: settings["counterfactuals"]["models"],
        why_empty=None,
    ),
    "circuits": _causal(
        "Circuits",
        _with_titles(
            circuits.circuits_figure, "circuit_findings", "circuit_edges", "circuit_faithfulness"
        ),
        models=lambda settings: settings["circuits"]["models"],
        why_empty=None,
    ),
    "variable_curves": _causal(
        "Variables",
        _variable_curves,
        models=lambda settings: settings["variables"]["models"],
        applies=lambda settings: settings["declared"],
        why_empty=None,
    ),
    "layer_signals": _detection(
        "Layer signals by outcome",
        lambda own: detection.signal_figure(own.results.table("detection_signals"), own.model),
    ),
    "overprocessing_detection": _detection(
        "Detecting Overprocessed",
        lambda own: detection.overprocessing_figure(own.results.table("detection_auc"), own.model),
        [9],
    ),
    "discriminants": _detection(
        "Discriminants and their nulls",
        _of_tables(detection.discriminant_figure, "detection_auc"),
        models=None,
    ),
    "blind_accuracy": _detection(
        "Accuracy without the answer",
        _of_tables(detection.accuracy_figure, "detection_accuracy"),
        [9],
        models=None,
    ),
    "leave_one_lens_out": _detection(
        "Leave one lens out", _of_tables(detection.lens_figure, "detection_lenses"), models=None
    ),
    "brewing_by_model": _across("FJC and brewing duration", _brewing, [3], why_empty=_no_probes),
    "outcomes_by_model": _across(
        "Outcomes by model", _of_tables(across_models.outcomes_by_model, "model_comparison"), [7]
    ),
    "onset_and_resolution": _across(
        "FPCL against Resolved",
        _of_tables(across_models.onset_and_resolution, "model_comparison", "model_correlations"),
        [14],
        why_empty=_no_probes,
    ),
    "resolved_against_base": _across(
        "Model minus base",
        _of_tables(across_models.resolved_against_base, "base_differences"),
        [12],
        applies=_meets("pair"),
    ),
    "resolved_by_size": _by_size(
        "Resolved by size", _of_tables(scaling.resolved_by_size, "model_comparison"), [7]
    ),
    "outcomes_by_size": _by_size(
        "Outcomes by size", _of_tables(scaling.outcomes_by_size, "model_comparison"), [13]
    ),
    "no_brewing_by_size": _by_size(
        "No brewing by size",
        _of_tables(scaling.no_brewing_by_size, "model_comparison", "no_brewing_scaling"),
        why_empty=_no_probes,
    ),
    "beside_published": Picture(Section.PAPER, "Beside the published values", _beside_published),
}


@theme.contained()
def figure(
    results: Results, settings: FigureSettings, name: str, model: str | None = None
) -> Figure:
    """Draw one of FIGURES. `model` is for those that show one."""
    about = FIGURES[name]
    source = _Source(results, settings, model if model and about.models else "")
    if about.why_empty and (reason := about.why_empty(source)):
        return theme.blank(reason)
    return about.draw(source)
