"""The experiments of one model on one task, run together a chunk of samples at a time."""

import logging
from collections.abc import Collection, Iterator, Sequence

import polars as pl
from tqdm import tqdm

from brewlens.causal import ablation, patching, reinjection, rewrite, scoring, skipping, twins
from brewlens.causal.decomposable import decomposition_problem
from brewlens.causal.samples import Sample, chunks, donor_pool, pick_donor
from brewlens.causal.trials import Settings, States, Trial
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.storage.hidden import HiddenStates

log = logging.getLogger(__name__)

_INJECTIONS = {"patching": patching, "skipping": skipping, "reinjection": reinjection}
_DECODINGS: dict[str, str] = {
    name: module.DECODING for name, module in (_INJECTIONS | {"ablation": ablation}).items()
}


class Experiments:
    """`run(pending)` gives the rows of patching, skipping, reinjection, rewrite and ablation.

    All of a sample's arms, whichever experiment they belong to, share one pass of its prompt.
    """

    def __init__(
        self,
        model: Model,
        task: Task,
        samples: Sequence[Sample],
        states: HiddenStates,
        settings: Settings,
        names: Collection[str] = (*_INJECTIONS, "rewrite"),
    ) -> None:
        self.model, self.task, self.states, self.settings = model, task, states, settings
        #: Why there are no rewrite and ablation rows, if the architecture is the reason.
        self.note = decomposition_problem(model, samples[0].prompt) if "rewrite" in names else None
        attributable = samples if "rewrite" in names and self.note is None else []
        self._rewritten = {sample.id for sample in rewrite.choose(attributable, task, settings)}
        self._ablations = ablation.Ablations(model, task, attributable, settings["seed"])

        self._chosen = {
            name: {sample.id for sample in module.choose(samples, settings)}
            for name, module in _INJECTIONS.items()
            if name in names
        }
        self._injected: set[str] = set().union(*self._chosen.values())
        self._pool = donor_pool(samples, settings["seed"]) if self._injected else []
        self._donors = list(self._with_states(self._pool))
        if len({donor.answer for donor in self._pool}) == 1:
            log.warning("Every sample of %s has the same answer, so there is no donor.", task.name)

        wanted = self._injected | self._rewritten
        #: The samples that some experiment takes, in the order in which their states are stored.
        self.pending = [sample for sample in samples if sample.id in wanted]

    def run(self, samples: Sequence[Sample]) -> dict[str, pl.DataFrame]:
        parts = {name: [scoring.SCHEMA.to_frame()] for name in _DECODINGS}
        parts["rewrite"] = [rewrite.SCHEMA.to_frame()]
        with tqdm(total=len(samples), desc=self.task.name, unit="sample") as progress:
            for chunk in chunks(samples):
                for name, rows in self._run_chunk(chunk).items():
                    parts[name].append(rows)
                progress.update(len(chunk))
        return {name: pl.concat(rows) for name, rows in parts.items()}

    def _run_chunk(self, chunk: Sequence[Sample]) -> dict[str, pl.DataFrame]:
        rewritten = [sample for sample in chunk if sample.id in self._rewritten]
        localised = rewrite.localise(self.model, self.task, rewritten)
        crossovers = dict(localised.select("id", "crossover").drop_nulls().iter_rows())
        trials = self._injections([sample for sample in chunk if sample.id in self._injected])
        trials["ablation"] = list(self._ablations.trials(chunk, crossovers))
        return scoring.score(self.model, self.task, trials, _DECODINGS) | {"rewrite": localised}

    def _injections(self, samples: Sequence[Sample]) -> dict[str, list[Trial]]:
        trials: dict[str, list[Trial]] = {name: [] for name in self._chosen}
        for own in self._with_states(samples):
            position = pick_donor(own.sample, self._pool, self.settings["seed"])
            donor = None if position is None else self._donors[position]
            for name, ids in self._chosen.items():
                if own.sample.id in ids:
                    trials[name] += _INJECTIONS[name].trials(own, donor, self.settings)
        return trials

    def _with_states(self, samples: Sequence[Sample]) -> Iterator[States]:
        return map(States, samples, self.states.take([sample.id for sample in samples]))


def compare_twins(
    model: Model, task: Task, pairs: Sequence[twins.Pair], settings: Settings
) -> dict[str, pl.DataFrame]:
    """`gaps` has a row per pair, `transplant` a row per trial. `task` is the unrolled one."""
    gaps, transplants = [twins.SCHEMA.to_frame()], [scoring.SCHEMA.to_frame()]
    with tqdm(total=len(pairs), desc="twins", unit="pair") as progress:
        for chunk in chunks(pairs):
            loops = model.components([pair.loop.prompt for pair in chunk])
            gaps.append(twins.gaps(model, task, chunk, loops))
            trials = {"twins": list(twins.trials(chunk, loops, settings))}
            transplants += scoring.score(model, task, trials, {"twins": twins.DECODING}).values()
            progress.update(len(chunk))
    return {"gaps": pl.concat(gaps), "transplant": pl.concat(transplants)}
