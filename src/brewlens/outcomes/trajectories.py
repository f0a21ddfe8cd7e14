"""Everything stored about one model on one task, aligned sample by sample."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.task import Task
from brewlens.outcomes.details import Details, read_details
from brewlens.storage import layout, parquet
from brewlens.storage.lens_files import has_single_tokens, positions, read_lens
from brewlens.storage.results import Results

#: The fields of `Trajectories` that hold a lens, and what readers call them.
LENSES = {"probe": "Probe", "csd": "CSD", "logit_lens": "Logit lens"}
#: With the one that only some runs have.
LENS_NAMES = LENSES | {"tuned_lens": "Tuned lens"}


@dataclass(frozen=True)
class Trajectories:
    """The samples that a probe scored. Lenses are [n, L, choices], plus any residual class last."""

    model: str
    task: Task
    #: The benchmark's columns, then `output` and `answer_output`.
    samples: pl.DataFrame
    #: NaN if probes cannot apply to the task.
    probe: Floats
    #: NaN for a sample whose prompt is its own CSD target, where CSD says nothing.
    csd: Floats
    logit_lens: Floats
    #: [n, L]: the share of CSD's raw distribution that lies outside the answer set.
    non_answer_mass: Floats
    tuned_lens: Floats | None = None
    #: By lens, for those that have any.
    details: dict[str, Details] = field(default_factory=dict)
    #: Why probes cannot apply, if they cannot.
    no_probe: str | None = None
    #: Are the answers one fixed set, of one token each for this model?
    single_tokens: bool = True

    @property
    def n_layers(self) -> int:
        return int(self.probe.shape[1])

    @cached_property
    def labels(self) -> Ints:
        return self.task.labels_of(self.samples)

    @cached_property
    def outputs(self) -> Ints:
        """The choice that the model gave, or one past the last."""
        return self.task.labels_of(self.samples, "output")

    @property
    def lenses(self) -> dict[str, Floats]:
        """Those that there are, in the order of LENS_NAMES."""
        names = (name for name in LENS_NAMES if name != "probe" or not self.no_probe)
        return {name: probs for name in names if (probs := getattr(self, name)) is not None}

    @property
    def has_csd(self) -> Bools:
        return np.asarray(~np.isnan(self.csd[:, 0, 0]))

    def with_csd(self) -> "Trajectories":
        """Only the samples that have CSD, which may be none."""
        return self.only(self.has_csd)

    def only(self, kept: Bools) -> "Trajectories":
        if kept.all():
            return self
        arrays = {
            name: array[kept]
            for name in (*LENS_NAMES, "non_answer_mass")
            if (array := getattr(self, name)) is not None
        }
        details = {
            lens: {name: array[kept] for name, array in own.items()}
            for lens, own in self.details.items()
        }
        return replace(self, samples=self.samples.filter(kept), details=details, **arrays)


def read_trajectories(
    results: Results | str | Path, model: str, task: str, tuned: bool = False
) -> Trajectories:
    """`tuned` adds the tuned lens, if the run has one. No outcome depends on it."""
    run = results if isinstance(results, Results) else Results(results)
    file = partial(run.file, model=model, task=task)
    ids, (probe,) = read_lens(file(layout.PROBE), ["probs"])
    _, (csd, mass) = read_lens(file(layout.CSD), ["probs", "non_answer_mass"], ids)
    paths = {"logit_lens": layout.LOGIT_LENS}
    if tuned and run.has(layout.TUNED_LENS, model=model, task=task):
        paths["tuned_lens"] = layout.TUNED_LENS
    lenses = {name: read_lens(file(path), ["probs"], ids)[1][0] for name, path in paths.items()}
    lenses["csd"], paths["csd"] = csd, layout.CSD
    spec, examples = run.task(task), run.examples(task)
    outputs = parquet.read(file(layout.OUTPUT), ["id", "output", "answer_output"])
    samples = examples[positions(ids, examples["id"], file(layout.EXAMPLES))].hstack(
        outputs[positions(ids, outputs["id"], file(layout.OUTPUT))].drop("id")
    )
    details = {
        name: found
        for name in LENS_NAMES
        if name in paths and (found := read_details(file(paths[name]), spec, samples, lenses[name]))
    }
    return Trajectories(
        model,
        spec,
        samples,
        probe,
        non_answer_mass=mass,
        details=details,
        no_probe=why_no_probe(run, model, task),
        single_tokens=has_single_tokens(spec, file(layout.OUTPUT)),
        **lenses,
    )


def why_no_probe(results: Results, model: str, task: str) -> str | None:
    path = results.file(layout.PROBE, model=model, task=task)
    return parquet.read(path, ["note"])["note"][0] if "note" in parquet.column_names(path) else None
