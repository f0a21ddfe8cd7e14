"""The explorer as one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import Template

import polars as pl
from matplotlib import colormaps
from matplotlib.colors import to_hex
from plotly.offline import get_plotlyjs

from brewlens.causal.catalogue import INJECTIONS
from brewlens.figures import theme
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.taxonomy import Criteria, tail_window
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.report import glossary
from brewlens.report.explorer import experiments
from brewlens.report.explorer.experiments import Record
from brewlens.report.explorer.samples import sample_records
from brewlens.report.explorer.subset import KEY, subset
from brewlens.report.viewer.assets import packed, scripts
from brewlens.storage import layout
from brewlens.storage.results import Results

_LABELS = [*KEY, "outcome", "config", "answer", "output", "correct"]
_LABELS += ["fpcl", "fjc", "csd_onset", "tail_confidence"]
#: The outcome of a prompt that is its own CSD target, as facts often are. See `always_shown`.
NO_OUTCOME = "no_outcome"
_HERE = Path(__file__).parent
_STOPS = [tenth / 10 for tenth in range(11)]
_SCRIPTS = (
    *("dom.js", "terms.js", "plot.js", "lens_plot.js", "verdict.js", "interventions.js"),
    *("sample.js", "counterfactual.js", "beside.js", "list.js", "main.js"),
)


def content(
    results: Results,
    causal_models: Sequence[str],
    limit: int,
    criteria: Criteria,
    paired_models: Sequence[str] = (),
) -> Record:
    """What the page shows, as plain data. One model and task is in memory at a time.

    The run has interventions for `causal_models`, and counterfactuals for `paired_models`.
    """
    scored = results.read(layout.OUTCOMES, _LABELS)
    shown = pl.col("outcome").is_not_null() | pl.col("task").is_in(always_shown(results))
    labels = scored.filter(shown).with_columns(pl.col("outcome").fill_null(NO_OUTCOME))
    labels = _with_pair(results, labels)
    interventions = {
        (model, name): results.file(layout.TRIALS, model=model, experiment=name)
        for model in causal_models
        for name in (injection.name for injection in INJECTIONS)
    }
    none = labels.select(KEY).clear()
    tried = (experiments.intervened(model, path) for (model, _), path in interventions.items())
    paired = (
        results.read(layout.HANDOVER, ["task", "id"], model=model).with_columns(model=pl.lit(model))
        for model in paired_models
    )
    favoured = [pl.concat([none, *frames], how="diagonal") for frames in (paired, tried)]
    chosen = subset(labels, favoured, limit)
    edits = experiments.trials(interventions, chosen)
    samples, tasks, tails = [], {}, {}
    for (model, task), rows in chosen.group_by("model", "task", maintain_order=True):
        traced = read_trajectories(results, model, task, lenses=LENS_NAMES)
        if task not in tasks:
            ids = chosen.filter(task=task)["id"]
            changed = experiments.counterfactuals(results, task, ids) if paired_models else {}
            tasks[task] = _task(traced) | {"counterfactuals": changed}
        tails[model] = tail_window(traced.n_layers, criteria.tail_fraction).start
        patched = experiments.patched(results, model, task) if model in paired_models else {}
        written = _reasonings(results, traced, rows["id"])
        for sample in sample_records(traced, rows, results, criteria):
            sample |= written.get(sample["id"], {})
            own = edits.get((model, task, sample["id"]), {})
            samples.append(sample | {"trials": own, "patched": patched.get(sample["id"], {})})
    return {
        "samples": samples,
        "tasks": tasks,
        "tail_start": tails,
        "criteria": asdict(criteria),
        "total": labels.height,
        "unlabelled": scored.height - labels.height,
        "causal_models": sorted(causal_models),
    }


def always_shown(results: Results) -> list[str]:
    """The tasks whose samples the page shows even without an outcome."""
    tasks = results.read(layout.OUTCOMES, ["task"])["task"].unique()
    return [task for task in tasks if not results.task(task).fixed]


def score_cuts(thresholds: pl.DataFrame) -> dict[str, list[float]]:
    """The lowest and highest cut of each score over the folds, from `detection_thresholds`."""
    found = thresholds.filter(pl.col("threshold").is_finite()).group_by("score")
    ranges = found.agg(low=pl.min("threshold"), high=pl.max("threshold")).sort("score")
    return {score: [low, high] for score, low, high in ranges.rows()}


def _with_pair(results: Results, labels: pl.DataFrame) -> pl.DataFrame:
    """`labels` with the column `pair`, which a loop shares with its unrolled twin."""
    named = pl.concat(
        results.read(layout.EXAMPLES, ["id", "pair"], task=task).with_columns(task=pl.lit(task))
        for task in labels["task"].unique()
    )
    return labels.join(named, on=["task", "id"], how="left", maintain_order="left")


def _reasonings(results: Results, traced: Trajectories, ids: pl.Series) -> dict[str, Record]:
    """By id, what the model wrote before its answer, and whether that hit the limit."""
    if traced.task.reasoning is None:
        return {}
    stored = results.read(layout.REASONING, model=traced.model, task=traced.task.name)
    shown = stored.filter(pl.col("id").is_in(ids.to_list())).select("id", "reasoning", "cut_off")
    return {row["id"]: row for row in shown.to_dicts()}


def _task(traced: Trajectories) -> Record:
    spec = traced.task
    return {
        "title": spec.title,
        "answers": spec.answers,
        "dimensions": [[name, list(map(str, levels))] for name, levels in spec.dimensions.items()],
        "open": spec.kind.open,
        "chat": spec.chat and asdict(spec.chat),
        "reasoning": spec.reasoning and asdict(spec.reasoning),
    }


def page(shown: Record) -> str:
    """The HTML around what `content` gives."""
    unlabelled = any(sample["outcome"] == NO_OUTCOME for sample in shown["samples"])
    look = {
        "outcome_colours": theme.OUTCOME_COLOURS | ({NO_OUTCOME: "#DDDDDD"} if unlabelled else {}),
        "lens_colours": theme.LENS_COLOURS,
        "lens_names": LENS_NAMES,
        "effect_colours": [[at, to_hex(colormaps[theme.EFFECTS](at))] for at in _STOPS],
        "glossary": glossary.for_scripts(),
        "file_name": layout.EXPLORER,
    }
    return Template((_HERE / "page.html").read_text(encoding="utf-8")).substitute(
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        data=packed(shown | look),
        plotly=get_plotlyjs(),
        script=scripts(_HERE, *_SCRIPTS),
    )
