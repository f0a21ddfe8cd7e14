"""Every figure by its name, and the results that it is drawn from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import polars as pl
from matplotlib.figure import Figure

from brewlens.core.task import Task
from brewlens.figures import (
    across_models,
    answers,
    circuits,
    controls,
    detection,
    difficulty,
    flows,
    lens_accuracy,
    probe_training,
    published,
    scaling,
    theme,
    trajectories,
    variables,
)
from brewlens.figures.causal import handover, interventions, rewrite, sparsity, twins
from brewlens.lenses.classes import Classes
from brewlens.outcomes.labels import why_no_probes, why_unlabelled
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.typical import outcome_means, typical_samples
from brewlens.stages.types import Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


@dataclass(frozen=True)
class _Model:
    """One model's part of a run."""

    results: Results
    settings: Settings
    name: str

    def table(self, name: str) -> pl.DataFrame:
        return self.results.table(name).filter(model=self.name)

    def tables(self, *names: str) -> list[pl.DataFrame]:
        return list(map(self.table, names))

    @property
    def statistics(self) -> pl.DataFrame:
        return self.results.read(layout.STATISTICS).filter(model=self.name)

    @property
    def tasks(self) -> list[Task]:
        return [self.results.task(name) for name in self.settings["tasks"]]

    @property
    def titles(self) -> dict[str, str]:
        return {task.name: task.title for task in self.tasks}


_RunFigure = Callable[[Results, Settings], Figure]


def _of_tables(draw: Callable[..., Figure], *names: str) -> _RunFigure:
    return lambda results, _: draw(*map(results.table, names))


def _of_own_tables(draw: Callable[..., Figure], *names: str) -> Callable[[_Model], Figure]:
    return lambda model: draw(model.name, *model.tables(*names))


def _of_statistics(draw: Callable[..., Figure]) -> Callable[[_Model], Figure]:
    return lambda model: draw(model.name, model.statistics, model.tasks)


def _of_training(draw: Callable[..., Figure]) -> Callable[[_Model], Figure]:
    def drawn(model: _Model) -> Figure:
        task = model.results.task(model.settings["convergence"]["task"])
        curves = model.results.read(layout.PROBE_TRAINING, model=model.name, task=task.name)
        if "note" in curves.columns:
            return theme.blank(f"{task.title}: {curves['note'][0]}.")
        classes = Classes.of(task, model.results.examples(task.name)).texts
        return draw(curves, 1 / len(classes), f"{model.name}, {task.title}")

    return drawn


def _lens_accuracy(model: _Model) -> Figure:
    accuracy, *nulls = model.tables(*lens_accuracy.TABLES)
    return lens_accuracy.accuracy_figure(accuracy, model.titles, *nulls)


def _trajectories(model: _Model) -> Figure:
    labels = model.results.read(layout.OUTCOMES).filter(model=model.name)
    criteria = Criteria(**model.settings["outcomes"])
    typical, means = typical_samples(model.results, labels), outcome_means(model.results, labels)
    return trajectories.outcome_trajectories(model.name, typical, means, criteria)


def _beside_published(model: _Model) -> Figure:
    """Beside its own published values or, if the paper has none, beside other models'."""
    own, context = model.tables("against_paper", "published_context")
    if context.is_empty():
        return published.against_paper(own, model.name)
    return published.published_context(context, model.name)


def variable_figure(results: Results, model: str) -> Figure:
    """Where one model's variables are readable, and where it uses them."""
    table, findings = (
        results.table(name).filter(model=model) for name in ("variables", "variable_findings")
    )
    tasks = {
        f"{model}, {results.task(task).title}": (
            table.filter(task=task),
            findings.filter(task=task),
        )
        for task in table["task"].unique(maintain_order=True)
    }
    return variables.variable_curves(tasks)


MODEL_FIGURES: dict[str, Callable[[_Model], Figure]] = {
    "lens_accuracy": _lens_accuracy,
    "probe_reliability": lambda m: lens_accuracy.reliability_figure(
        m.table("lens_accuracy"), m.table("probe_summary"), m.titles
    ),
    "probe_training": _of_training(probe_training.curves_figure),
    "probe_training_heatmap": _of_training(probe_training.heatmap_figure),
    "trajectories": _trajectories,
    "outcome_flows": _of_statistics(flows.outcome_flows),
    "outcome_controls": _of_statistics(controls.outcome_controls),
    "difficulty_scaling": _of_statistics(difficulty.difficulty_scaling),
    "loop_syntax": lambda m: difficulty.loop_syntax(
        m.name, m.statistics, m.results.task("loop"), m.results.task("loop_unrolled")
    ),
    "layer_signals": lambda m: detection.signal_figure(
        m.results.table("detection_signals"), m.name
    ),
    "overprocessing_detection": lambda m: detection.overprocessing_figure(
        m.results.table("detection_auc"), m.name
    ),
    "interventions": _of_own_tables(
        interventions.interventions_figure,
        *("patching_flips", "skipping_rescue", "reinjection_rescue"),
    ),
    "sparsity": _of_own_tables(sparsity.sparsity_figure, "sparsity_by_layer", "sparsity_summary"),
    "twins": _of_own_tables(twins.twins_figure, "twin_by_layer", "twin_transplant"),
    "rewrite": _of_own_tables(rewrite.rewrite_figure, "rewrite_by_layer", "rewrite_ablation"),
    "handover": lambda m: handover.handover_figure(
        m.name,
        *m.tables("handover_summary", "handover_samples", "handover_map", "handover_heads"),
        titles=m.titles,
    ),
    "circuits": lambda m: circuits.circuits_figure(
        m.name,
        *m.tables("circuit_findings", "circuit_edges", "circuit_faithfulness"),
        titles=m.titles,
    ),
    "variable_curves": lambda m: variable_figure(m.results, m.name),
    "beside_published": _beside_published,
}
RUN_FIGURES: dict[str, _RunFigure] = {
    "answer_heatmap": _of_tables(
        answers.answer_heatmaps, "answer_distribution", "benchmark_summary"
    ),
    "threshold_curves": _of_tables(
        controls.threshold_curves, "threshold_sweeps", "threshold_spreads"
    ),
    "discriminants": _of_tables(detection.discriminant_figure, "detection_auc"),
    "blind_accuracy": _of_tables(detection.accuracy_figure, "detection_accuracy"),
    "leave_one_lens_out": _of_tables(detection.lens_figure, "detection_lenses"),
    "rewrite_culprits": lambda results, settings: rewrite.families_figure(
        results.table("rewrite_summary"),
        settings["family_of"],
        settings["causal"]["rewrite"]["gate"],
    ),
    "brewing_by_model": lambda results, _: across_models.brewing_by_model(
        results.table("model_comparison"),
        results.read(layout.OUTCOMES, ["model", "fjc", "n_layers"]),
    ),
    "outcomes_by_model": _of_tables(across_models.outcomes_by_model, "model_comparison"),
    "onset_and_resolution": _of_tables(
        across_models.onset_and_resolution, "model_comparison", "model_correlations"
    ),
    "resolved_against_base": _of_tables(across_models.resolved_against_base, "base_differences"),
    "resolved_by_size": _of_tables(scaling.resolved_by_size, "model_comparison"),
    "outcomes_by_size": _of_tables(scaling.outcomes_by_size, "model_comparison"),
    "no_brewing_by_size": _of_tables(
        scaling.no_brewing_by_size, "model_comparison", "no_brewing_scaling"
    ),
}
#: What a run must have for a figure, of `stages.settings.met_needs` or "variables".
NEEDS = {
    **dict.fromkeys(("probe_training", "probe_training_heatmap"), ("convergence",)),
    **dict.fromkeys(("interventions", "sparsity"), ("causal",)),
    **dict.fromkeys(("rewrite", "rewrite_culprits"), ("rewrite",)),
    **dict.fromkeys(("resolved_by_size", "outcomes_by_size", "no_brewing_by_size"), ("series",)),
    "resolved_against_base": ("pair",),
    "loop_syntax": ("twins",),
    "twins": ("causal", "twins"),
    "handover": ("handover",),
    "circuits": ("circuits",),
    "variable_curves": ("variables",),
}
#: The figures that have something to show where no sample has CSD.
WITHOUT_CSD = {
    *("answer_heatmap", "lens_accuracy", "probe_reliability", "probe_training"),
    *("probe_training_heatmap", "twins", "handover", "circuits", "variable_curves"),
}
_OF_PROBE_ONSETS = {"brewing_by_model", "onset_and_resolution", "no_brewing_by_size"}
#: The figures of the scores that need no answer.
_OF_SCORES = {
    *("layer_signals", "overprocessing_detection"),
    *("discriminants", "blind_accuracy", "leave_one_lens_out"),
}


def figure_names(met: Collection[str]) -> list[str]:
    """Those that a run can draw, if it meets these needs."""
    return sorted(name for name in MODEL_FIGURES | RUN_FIGURES if {*NEEDS.get(name, ())} <= {*met})


def models_shown(name: str, settings: Settings) -> list[str]:
    causal = settings["causal"]
    fewer = {
        "convergence": [settings["anchor"]],
        "causal": causal["models"],
        "rewrite": causal["rewrite"]["models"],
        "handover": settings["counterfactuals"]["models"],
        "circuits": settings["circuits"]["models"],
        "variables": settings["variables"]["models"],
    }
    return list(next((fewer[n] for n in NEEDS.get(name, ()) if n in fewer), settings["models"]))


def _why_no_scores(results: Results, model: str | None) -> str | None:
    """Why none of the tasks has them, for this model or for any."""
    rows = results.table("detection_auc")
    rows = rows if model is None else rows.filter(model=model)
    if rows["score"].count() or rows.is_empty():
        return None
    return " ".join(f"{task}: {note}." for task, note in rows["task", "note"].head(3).rows())


@theme.contained()
def figure(results: Results, settings: Settings, name: str, model: str | None = None) -> Figure:
    """`model` is for the figures that show one."""
    if name not in WITHOUT_CSD and (reason := why_unlabelled(results)):
        return theme.blank(reason)
    if name in _OF_SCORES and (
        reason := _why_no_scores(results, None if name in RUN_FIGURES else model)
    ):
        return theme.blank(reason)
    if name in _OF_PROBE_ONSETS and (reason := why_no_probes(results)):
        return theme.blank(theme.sentence(reason))
    if name in RUN_FIGURES:
        return RUN_FIGURES[name](results, settings)
    assert model is not None
    return MODEL_FIGURES[name](_Model(results, settings, model))
