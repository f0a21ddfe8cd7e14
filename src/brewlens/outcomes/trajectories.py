"""Everything stored about one model on one task, aligned sample by sample."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from brewlens.core.arrays import Floats, Ints
from brewlens.core.task import Task
from brewlens.storage import parquet
from brewlens.storage.lens_files import positions, read_lens
from brewlens.storage.tasks import read_task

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


def read_trajectories(results: Path, model: str, task: str) -> Trajectories:
    lenses = results / "lenses" / model / task
    ids, (probe,) = read_lens(lenses / "probe.parquet", ["probs"])
    _, (csd, mass) = read_lens(lenses / "csd.parquet", ["probs", "non_answer_mass"], ids)
    _, (logit_lens,) = read_lens(lenses / "logit_lens.parquet", ["probs"], ids)
    examples_path, outputs_path = (
        results / "benchmark" / f"{task}.parquet",
        lenses / "output.parquet",
    )
    spec, examples = read_task(examples_path)
    outputs = parquet.read(outputs_path, ["id", "output", "answer_output"])
    samples = examples[positions(ids, examples["id"], examples_path)].hstack(
        outputs[positions(ids, outputs["id"], outputs_path)].drop("id")
    )
    return Trajectories(model, spec, samples, probe, csd, logit_lens, mass)
