"""Score every sample with a probe that never saw it, a few layers at a time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tqdm import tqdm

from brewlens.core.arrays import Floats, Ints
from brewlens.engine.loading.devices import pick_device
from brewlens.lenses.classes import Classes, why_unlearnable
from brewlens.lenses.fitted import Probes
from brewlens.lenses.folds import UNSCORED, scored_folds
from brewlens.lenses.probe import fit_probe_sets, layers_per_batch
from brewlens.lenses.probe_weights import WEIGHTS, weights_frame
from brewlens.storage import layout
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import has_single_tokens, lens_frame, positions
from brewlens.storage.results import Results

log = logging.getLogger(__name__)

_FITS = {
    **dict.fromkeys(["fold", "layer", "n_train", "n_scored"], pl.Int32),
    "iterations": pl.Int64,
    "converged": pl.Boolean,
    "shuffled_correct": pl.Int64,
    "shuffled_converged": pl.Boolean,
}


@dataclass(frozen=True)
class ProbeRows:
    """The examples that probes train on or score."""

    #: `id`, `answer`, `residual`, `fold`, and any `choices`.
    frame: pl.DataFrame
    classes: Classes

    @property
    def ids(self) -> pl.Series:
        return self.frame["id"]

    @cached_property
    def labels(self) -> Ints:
        return self.classes.labels(self.frame["answer"])

    @property
    def fold(self) -> NDArray[np.int32]:
        return self.frame["fold"].to_numpy()

    @property
    def n_classes(self) -> int:
        return len(self.classes.texts) + self.frame["residual"].any()

    def why_not(self, states: HiddenStates) -> str | None:
        """Why probes cannot apply. To one fixed set of single tokens they always do."""
        if has_single_tokens(self.classes.task, states.path):
            return None
        return why_unlearnable(self.frame)

    def batches(self, states: HiddenStates, device: str) -> Iterator[Floats]:
        """These rows' states, [n, a few layers, d], from the first layer to the last."""
        rows = positions(self.ids, states.ids, states.path)
        step = layers_per_batch(len(rows), states.layer(0).shape[1], pick_device(device))
        with tqdm(total=states.n_layers, desc="probes", unit="layer", delay=3) as progress:
            for start in range(0, states.n_layers, step):
                layers = range(start, min(start + step, states.n_layers))
                yield np.stack([states.layer(layer)[rows] for layer in layers], axis=1)
                progress.update(len(layers))


@dataclass(frozen=True)
class CrossFit:
    lens: pl.DataFrame
    weights: pl.DataFrame
    #: Per fold and layer: sizes, convergence and the shuffled-label control.
    fits: pl.DataFrame


def read_probe_rows(results: Results, name: str, residual_class: bool) -> ProbeRows:
    task, used = results.task(name), results.examples(name)
    used = used.select("id", "answer", "residual", "^choices$")
    used = used.join(results.read(layout.FOLDS, task=name), on="id", maintain_order="left")
    if not residual_class:
        used = used.filter(~pl.col("residual"))
    return ProbeRows(used, Classes.of(task, used))


def cross_fit(
    states: HiddenStates, rows: ProbeRows, shuffled_control: bool, seed: int, **options: Any
) -> CrossFit:
    """Fit each fold's probes and score its rows. `options` are those of `fit_probe_sets`."""
    if reason := rows.why_not(states):
        return _not_fitted(states, rows, reason)
    folds, rng = scored_folds(rows.fold), np.random.default_rng(seed)
    label_sets = {k: [rows.labels[rows.fold != k]] for k in folds}
    if shuffled_control:
        for labellings in label_sets.values():
            labellings.append(rng.permutation(labellings[0]))
    fitted: dict[int, list[Probes]] = {k: [] for k in folds}
    lens, fits = [], []
    for hidden in rows.batches(states, options.get("device", "auto")):
        probs = np.zeros((*hidden.shape[:2], rows.n_classes), np.float32)
        for k in folds:
            test = rows.fold == k
            probes, *control = fit_probe_sets(
                hidden[~test], label_sets[k], n_classes=rows.n_classes, **options
            )
            probs[test] = probes.predict_proba(hidden[test])
            fitted[k].append(probes)
            record = _record(probes, control, hidden[test], rows.frame.filter(test), rows.classes)
            fits.append(record.with_columns(fold=k, n_train=(~test).sum(), n_scored=test.sum()))
        lens.append(rows.classes.among_choices(probs, rows.frame))
    scored = rows.fold != UNSCORED
    records = pl.concat(fits).with_columns(layer=pl.int_range(pl.len()).over("fold"))
    typed = (pl.col(name).cast(dtype) for name, dtype in _FITS.items())
    records = records.select(typed).sort("fold", "layer")
    _report(records)
    return CrossFit(
        lens_frame(rows.ids.filter(scored), probs=np.concatenate(lens, axis=1)[scored]),
        pl.concat(weights_frame(Probes.joined(fitted[k]), k) for k in folds),
        records,
    )


def _not_fitted(states: HiddenStates, rows: ProbeRows, reason: str) -> CrossFit:
    """The lens still names the scored samples, and its `note` says why it is blank."""
    task, ids = rows.classes.task, rows.ids.filter(rows.fold != UNSCORED)
    log.warning(f"{task.name}: {reason}. The outcomes rest on CSD alone.")
    blank = np.full((len(ids), states.n_layers, task.n_choices), np.nan, np.float32)
    lens = lens_frame(ids, probs=blank).with_columns(note=pl.lit(reason))
    return CrossFit(lens, pl.DataFrame(schema=WEIGHTS), pl.DataFrame(schema=_FITS))


def _record(
    probes: Probes, control: list[Probes], hidden: Floats, rows: pl.DataFrame, classes: Classes
) -> pl.DataFrame:
    hits = converged = None
    if control:
        said = classes.among_choices(control[0].predict_proba(hidden), rows).argmax(axis=2)
        hits = (said == classes.task.labels_of(rows)[:, None]).sum(axis=0)
        converged = control[0].converged
    return pl.DataFrame(
        {
            "iterations": probes.iterations,
            "converged": probes.converged,
            "shuffled_correct": hits,
            "shuffled_converged": converged,
        }
    )


def _report(fits: pl.DataFrame) -> None:
    for column, kind in (("converged", "probes"), ("shuffled_converged", "shuffled-label probes")):
        failed = fits.filter(~pl.col(column))
        if failed.height:
            log.warning(
                "%d of %d %s did not converge, at layers %s. Raise probe.max_iterations.",
                failed.height,
                fits.height,
                kind,
                sorted(set(failed["layer"])),
            )
