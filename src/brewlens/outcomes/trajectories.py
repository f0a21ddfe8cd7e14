"""Everything stored about one model on one task, aligned sample by sample."""

from collections.abc import Iterable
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

#: The lenses that every run has, each a field of `Trajectories`.
LENSES = ("probe", "csd", "logit_lens")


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
    #: By name, any other lenses.
    optional: dict[str, Floats] = field(default_factory=dict)
    #: The further arrays of the lenses that have any, by lens.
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
        """Every lens that this model has on this task, by name."""
        names = (name for name in LENSES if name != "probe" or not self.no_probe)
        return {name: getattr(self, name) for name in names} | self.optional

    @property
    def tuned_lens(self) -> Floats | None:
        return self.optional.get("tuned_lens")

    @property
    def has_csd(self) -> Bools:
        return np.asarray(~np.isnan(self.csd[:, 0, 0]))

    def with_csd(self) -> "Trajectories":
        """Only the samples that have CSD, which may be none."""
        return self.only(self.has_csd)

    def only(self, kept: Bools) -> "Trajectories":
        if kept.all():
            return self
        arrays = {name: getattr(self, name)[kept] for name in (*LENSES, "non_answer_mass")}
        arrays["optional"] = {name: probs[kept] for name, probs in self.optional.items()}
        details = {
            lens: {name: array[kept] for name, array in own.items()}
            for lens, own in self.details.items()
        }
        return replace(self, samples=self.samples.filter(kept), details=details, **arrays)


def read_trajectories(
    results: Results | str | Path,
    model: str,
    task: str,
    tuned: bool = False,
    lenses: Iterable[str] = (),
) -> Trajectories:
    """One model on one task. `lenses` names further ones to read, if the run has them.

    `tuned` is short for `lenses=["tuned_lens"]`.
    """
    run = results if isinstance(results, Results) else Results(results)
    file = partial(run.file, model=model, task=task)
    ids, (probe,) = read_lens(file(layout.PROBE), ["probs"])
    _, (csd, mass) = read_lens(file(layout.CSD), ["probs", "non_answer_mass"], ids)
    asked = (name for name in [*lenses, *["tuned_lens"] * tuned] if name not in LENSES)
    optional = [name for name in asked if run.has(layout.LENS, model=model, task=task, lens=name)]
    files = {name: file(layout.LENS, lens=name) for name in ("csd", "logit_lens", *optional)}
    probs = {name: read_lens(files[name], ["probs"], ids)[1][0] for name in list(files)[1:]}
    probs["csd"] = csd
    spec, examples = run.task(task), run.examples(task)
    outputs = parquet.read(file(layout.OUTPUT), ["id", "output", "answer_output"])
    samples = examples[positions(ids, examples["id"], file(layout.EXAMPLES))].hstack(
        outputs[positions(ids, outputs["id"], file(layout.OUTPUT))].drop("id")
    )
    details = {
        name: found
        for name, path in files.items()
        if (found := read_details(path, spec, samples, probs[name]))
    }
    return Trajectories(
        model,
        spec,
        samples,
        probe,
        csd,
        probs["logit_lens"],
        mass,
        {name: probs[name] for name in optional},
        details=details,
        no_probe=why_no_probe(run, model, task),
        single_tokens=has_single_tokens(spec, file(layout.OUTPUT)),
    )


def why_no_probe(results: Results, model: str, task: str) -> str | None:
    path = results.file(layout.PROBE, model=model, task=task)
    return parquet.read(path, ["note"])["note"][0] if "note" in parquet.column_names(path) else None
