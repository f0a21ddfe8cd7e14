"""Everything stored about one model on one task, aligned sample by sample."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.task import Task
from brewlens.storage import layout, parquet
from brewlens.storage.lens_files import positions, read_lens
from brewlens.storage.results import Results

#: The fields of `Trajectories` that hold a lens, and what readers call them.
LENSES = {"probe": "Probe", "csd": "CSD", "logit_lens": "Logit lens"}


@dataclass(frozen=True)
class Trajectories:
    """The samples that a probe scored. Lenses are [n, L, answers], plus any residual class last."""

    model: str
    task: Task
    #: The benchmark's columns, then `output` and `answer_output`.
    samples: pl.DataFrame
    probe: Floats
    #: NaN for a sample whose prompt is its own CSD target, where CSD says nothing.
    csd: Floats
    logit_lens: Floats
    #: [n, L]: the share of CSD's raw distribution that lies outside the answer set.
    non_answer_mass: Floats

    @property
    def n_layers(self) -> int:
        return int(self.probe.shape[1])

    @property
    def labels(self) -> Ints:
        return self.task.labels(self.samples["answer"])

    @property
    def has_csd(self) -> Bools:
        return np.asarray(~np.isnan(self.csd[:, 0, 0]))

    def with_csd(self) -> "Trajectories":
        """Only the samples that have CSD, which may be none."""
        kept = self.has_csd
        if kept.all():
            return self
        arrays = {name: getattr(self, name)[kept] for name in (*LENSES, "non_answer_mass")}
        return replace(self, samples=self.samples.filter(kept), **arrays)


def read_trajectories(results: Results | str | Path, model: str, task: str) -> Trajectories:
    run = results if isinstance(results, Results) else Results(results)
    file = partial(run.file, model=model, task=task)
    ids, (probe,) = read_lens(file(layout.PROBE), ["probs"])
    _, (csd, mass) = read_lens(file(layout.CSD), ["probs", "non_answer_mass"], ids)
    _, (logit_lens,) = read_lens(file(layout.LOGIT_LENS), ["probs"], ids)
    examples = run.examples(task)
    outputs = parquet.read(file(layout.OUTPUT), ["id", "output", "answer_output"])
    samples = examples[positions(ids, examples["id"], file(layout.EXAMPLES))].hstack(
        outputs[positions(ids, outputs["id"], file(layout.OUTPUT))].drop("id")
    )
    return Trajectories(model, run.task(task), samples, probe, csd, logit_lens, mass)
