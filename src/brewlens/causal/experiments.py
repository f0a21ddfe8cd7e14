"""The experiments of one model on one task, run together a chunk of samples at a time."""

import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl
from tqdm import tqdm

from brewlens.causal import rewrite, scoring, selection, twins
from brewlens.causal.ablation import ATTENTION_ABLATION, AblationTrials
from brewlens.causal.budget import CONTROLS, Budget, Coverage
from brewlens.causal.catalogue import ABLATIONS, INJECTIONS
from brewlens.causal.intervention import Injection, Intervention
from brewlens.causal.requirements import decomposition_problem
from brewlens.causal.samples import Sample, chunks, donor_pool, pick_donor, shuffled
from brewlens.causal.trials import Condition, SampleStates, Trial
from brewlens.core.settings import CausalSettings
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.storage.hidden import HiddenStates

log = logging.getLogger(__name__)

_NAMES = (*(injection.name for injection in INJECTIONS), "rewrite")


class _Chosen(NamedTuple):
    """The samples of one experiment. Those outside `grid` get only its primary condition."""

    taken: set[Sample]
    grid: set[Sample]


class Experiments:
    """`run(pending)` gives the rows of each injection, of the ablations and of the rewrite.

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
        settings: CausalSettings,
        budget: Budget,
        names: Collection[str] = _NAMES,
    ) -> None:
        self.model, self.task, self.states, self.settings = model, task, states, settings
        self._budget, seed = budget, settings["seed"]
        true = [sample for sample in samples if sample.original is None]
        self._false = {sample.id: sample for sample in samples if sample.original is not None}
        rewriting = "rewrite" in names and bool(true)
        #: Why there are no rewrite and ablation rows, if the architecture is the reason.
        self.note = decomposition_problem(model, true[0].prompt) if rewriting else None
        #: For each claim, how many samples with a true answer it could use and how many it gets.
        self.coverage: dict[str, Coverage] = {}

        ordered = shuffled(samples, seed)
        self._chosen: dict[Intervention, _Chosen] = {
            each: _Chosen(set(), set()) for each in (*INJECTIONS, ATTENTION_ABLATION)
        }
        self._primary: dict[Injection, list[Condition]] = {}
        for injection in (each for each in INJECTIONS if each.name in names):
            self._plan(injection, ordered)
        if rewriting and self.note is None:
            covered = self._choose(ATTENTION_ABLATION, rewrite.eligible(ordered, task))
            self.coverage |= {each.name: covered for each in ABLATIONS}
        self._ablations = AblationTrials(model, task, true, seed)

        injected = any(self._chosen[injection].taken for injection in INJECTIONS)
        self._pool = donor_pool(true, seed) if injected else []
        self._donors = self._with_states(self._pool)
        if len({donor.answer for donor in self._pool}) == 1:
            log.warning("Every sample of %s has the same answer, so there is no donor.", task.name)

        wanted = {sample.id for chosen in self._chosen.values() for sample in chosen.taken}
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

    def _choose(self, intervention: Intervention, eligible: Sequence[Sample]) -> Coverage:
        """Take true and false answers alike, each up to the cap. The coverage is the true ones'."""
        true, false = (
            self._budget.choose(
                intervention.cap, [one for one in eligible if (one.original is None) == kind]
            )
            for kind in (True, False)
        )
        self._chosen[intervention].taken.update(true.taken, false.taken)
        self._chosen[intervention].grid.update(true.grid, false.grid)
        return true.coverage

    def _plan(self, injection: Injection, ordered: Sequence[Sample]) -> None:
        eligible = list(filter(injection.eligible, ordered))
        self.coverage[injection.name] = self._choose(injection, eligible)
        controls = self._budget.choose(CONTROLS, list(filter(injection.is_control, ordered))).grid
        taken, grid = self._chosen[injection]
        taken.update(controls)
        grid.update(controls)
        conditions = injection.conditions(self.settings)
        targets = {
            each.target
            for each in conditions
            if any(injection.fits(sample, each, self.states.n_layers) for sample in taken)
        }
        primary = injection.primary(self.settings, targets)
        self._primary[injection] = [each for each in conditions if each == primary]

    def _run_chunk(self, chunk: Sequence[Sample]) -> dict[str, pl.DataFrame]:
        states, ablated = self._with_states(chunk), self._chosen[ATTENTION_ABLATION]
        trials = self._injections(states)
        trials[ATTENTION_ABLATION] = list(
            self._ablations.of([own for own in states if own.sample in ablated.taken], ablated.grid)
        )
        trials = {each: list(selection.as_run(listed)) for each, listed in trials.items()}
        traced = [sample for sample in chunk if sample in ablated.grid]
        scored, parts = scoring.score(self.model, self.task, trials, traced)
        rows = {
            each.name: frame.with_columns(
                grid=pl.Series(
                    [t.sample in self._chosen[each].grid for t in trials[each]], dtype=pl.Boolean
                )
            )
            for each, frame in scored.items()
        }
        localised = rewrite.SCHEMA.to_frame()
        if parts is not None:
            localised = rewrite.localise(self.model, self.task, traced, parts)
        culprits = localised.select("id", "culprit", scored_answer="answer")
        rows["ablation"] = rows["ablation"].join(
            culprits, on=["id", "scored_answer"], how="left", maintain_order="left"
        )
        true = pl.Series([sample.original is None for sample in traced], dtype=pl.Boolean)
        return rows | {"rewrite": localised.filter(true)}

    def _injections(self, states: Sequence[SampleStates]) -> dict[Intervention, list[Trial]]:
        trials: dict[Intervention, list[Trial]] = {injection: [] for injection in INJECTIONS}
        for own in states:
            position = pick_donor(own.sample, self._pool, self.settings["seed"])
            donor = None if position is None else self._donors[position]
            for injection, primary in self._primary.items():
                taken, grid = self._chosen[injection]
                if own.sample in taken:
                    wanted = injection.conditions(self.settings) if own.sample in grid else primary
                    trials[injection] += injection.trials(own, donor, wanted)
        return trials

    def _with_states(self, samples: Sequence[Sample]) -> list[SampleStates]:
        return list(map(SampleStates, samples, self.states.take([one.id for one in samples])))


def compare_twins(
    model: Model, task: Task, pairs: Sequence[twins.LoopPair], settings: CausalSettings
) -> dict[str, pl.DataFrame]:
    """The twins' `gaps`, a row per pair, and their `transplant`, a row per trial.

    `task` is the unrolled one.
    """
    gaps, transplants = [twins.SCHEMA.to_frame()], [scoring.SCHEMA.to_frame()]
    with tqdm(total=len(pairs), desc="twins", unit="pair") as progress:
        for chunk in chunks(pairs):
            loops = model.components([pair.loop.prompt for pair in chunk])
            trials = list(twins.trials(chunk, loops, settings))
            traced = [pair.unrolled for pair in chunk]
            scored, unrolled = scoring.score(model, task, {twins.TRANSPLANT: trials}, traced)
            assert unrolled is not None
            gaps.append(twins.gaps(model, task, chunk, loops, unrolled))
            transplants += scored.values()
            progress.update(len(chunk))
    return {"gaps": pl.concat(gaps), "transplant": pl.concat(transplants)}
