"""The experiments of one model on one task, run together a chunk of samples at a time."""

import logging
from collections.abc import Collection, Iterator, Sequence

import polars as pl
from tqdm import tqdm

from brewlens.causal import (
    ablation,
    patching,
    reinjection,
    rewrite,
    scoring,
    selection,
    skipping,
    twins,
)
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

    `samples` may hold a sample twice: as it is, and with a false answer (`selection`). Each
    experiment chooses among both kinds in the same way. All of a sample's arms, whichever
    experiment and answer they belong to, share one pass of its prompt.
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
        true = [sample for sample in samples if sample.original is None]
        self._false = {sample.id: sample for sample in samples if sample.original is not None}
        rewriting = "rewrite" in names and bool(true)
        #: Why there are no rewrite and ablation rows, if the architecture is the reason.
        self.note = decomposition_problem(model, true[0].prompt) if rewriting else None
        self._ablations = ablation.Ablations(model, task, true, settings["seed"])

        self._chosen: dict[str, set[Sample]] = {name: set() for name in _INJECTIONS}
        self._rewritten: set[Sample] = set()
        # Resolved controls show an edit's harm and claim no effect, so they need no false answer.
        kinds = (true, settings), (list(self._false.values()), {**settings, "max_controls": 0})
        for kind, caps in kinds:
            for name in _INJECTIONS.keys() & set(names):
                self._chosen[name].update(_INJECTIONS[name].choose(kind, caps))
            if rewriting and self.note is None:
                self._rewritten.update(rewrite.choose(kind, task, caps))
        self._injected: set[Sample] = set().union(*self._chosen.values())
        self._pool = donor_pool(true, settings["seed"]) if self._injected else []
        self._donors = list(self._with_states(self._pool))
        if len({donor.answer for donor in self._pool}) == 1:
            log.warning("Every sample of %s has the same answer, so there is no donor.", task.name)

        wanted = {sample.id for sample in self._injected | self._rewritten}
        #: The samples that some experiment takes, in the order in which their states are stored.
        self.pending = [sample for sample in true if sample.id in wanted]

    def run(self, samples: Sequence[Sample]) -> dict[str, pl.DataFrame]:
        parts = {name: [rows] for name, rows in self._run_chunk([]).items()}
        with tqdm(total=len(samples), desc=self.task.name, unit="sample") as progress:
            for chunk in chunks(samples):
                false = [self._false[sample.id] for sample in chunk if sample.id in self._false]
                for name, rows in self._run_chunk([*chunk, *false]).items():
                    parts[name].append(rows)
                progress.update(len(chunk))
        return {name: pl.concat(rows) for name, rows in parts.items()}

    def _run_chunk(self, chunk: Sequence[Sample]) -> dict[str, pl.DataFrame]:
        rewritten = [sample for sample in chunk if sample in self._rewritten]
        localised = rewrite.localise(self.model, self.task, rewritten)
        trials = self._injections([sample for sample in chunk if sample in self._injected])
        trials["ablation"] = list(self._ablations.trials(rewritten, list(localised["crossover"])))
        trials = {name: list(selection.as_run(listed)) for name, listed in trials.items()}
        rows = scoring.score(self.model, self.task, trials, _DECODINGS)
        culprits = localised.select("id", "culprit", scored_answer="answer")
        rows["ablation"] = rows["ablation"].join(
            culprits, on=["id", "scored_answer"], maintain_order="left"
        )
        true = pl.Series([sample.original is None for sample in rewritten], dtype=pl.Boolean)
        return rows | {"rewrite": localised.filter(true)}

    def _injections(self, samples: Sequence[Sample]) -> dict[str, list[Trial]]:
        trials: dict[str, list[Trial]] = {name: [] for name in self._chosen}
        for own in self._with_states(samples):
            position = pick_donor(own.sample, self._pool, self.settings["seed"])
            donor = None if position is None else self._donors[position]
            for name, chosen in self._chosen.items():
                if own.sample in chosen:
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
