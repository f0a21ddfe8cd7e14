"""Studies whose truth is known, as the evidence that the findings are computed from.

Answers are skewed, each configuration in its own way, and the lenses know that skew. Programs
repeat, and copies agree in everything. Where the probe and the text baseline have nothing planted
they are classifiers fitted to noise on the other folds, which learn copies by heart.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import ndtri

from brewlens.analysis.findings.evidence import Evidence
from brewlens.causal.injections.paper import PATCHING
from brewlens.core.arrays import Doubles, Floats, Ints
from brewlens.core.task import Task
from brewlens.outcomes.trajectories import Trajectories
from brewlens.storage.lens_files import list_column

LAYERS, FOLDS, CONFIGS, WIDTH = 16, 5, 6, 24
#: The layer from which a lost answer is gone.
LOST_AT = 14


@dataclass(frozen=True)
class Plan:
    """The share of programs on which each thing knows the answer. On the rest it guesses."""

    n: int = 300
    #: A study has one of these numbers of answers.
    answers: tuple[int, ...] = (2, 4, 10)
    #: None makes the output exactly as accurate as the best guess, plus `lead`.
    output: float | None = 0.0
    lead: float = 0.0
    #: A prompt holds its answer and another, and all that the model knows is the last of them.
    copies: bool = False
    text: float = 0.0
    probe: float = 0.0
    csd: float = 0.0
    #: Of CSD's share, this much is lost at LOST_AT.
    lost: float = 0.0
    probe_onset: int = 4
    csd_onset: int = 10
    #: Over how many layers a lens rises to its share.
    rise: int = 1
    #: Patching's gain over its donor, and the same for false answers.
    patching: tuple[float, float] | None = None
    #: How the model answers a changed literal: "follows", "copies" any digit, "random", or
    #: "barely", which follows 55%.
    pairs: str | None = None
    #: The `output` of a base model, which is otherwise planned alike.
    base: float | None = None


class Study:
    """One task, with up to two thirds of its samples repeats."""

    def __init__(self, plan: Plan, seed: int | list[int]) -> None:
        self.plan, self.rng = plan, (rng := np.random.default_rng(seed))
        k, self.size = rng.choice(plan.answers), int(plan.n * rng.choice([1, 0.7, 1 / 3]))
        self.task = Task("task", "Task", tuple(map(str, range(k))))
        # The commonest answer is up to six times the rarest, overall.
        skew = np.geomspace(rng.uniform(2 if plan.output is None else 1, 6), 1, k)
        self.by_config = rng.dirichlet(20 * skew / skew.sum(), CONFIGS)
        self.overall = self.by_config.mean(axis=0)
        self.config = rng.integers(CONFIGS, size=self.size)
        self.answer = self._draw(self.by_config[self.config])
        extra = rng.choice(self.size, plan.n - self.size, p=rng.dirichlet(np.ones(self.size)))
        #: Each sample's program.
        self.program = np.concatenate([np.arange(self.size), extra])
        self.fold = rng.permutation(plan.n) % FOLDS
        self.known, self.prompts = self.answer, ["The answer is"] * self.size
        if plan.copies:
            other = (self.answer + rng.integers(1, k, self.size)) % k
            first, self.known = rng.permuted([self.answer, other], axis=0)
            self.prompts = [f"a = {a}; b = {b}" for a, b in zip(first, self.known, strict=True)]
        self.controls = self._controls()
        self.evidence = [self._model("model", plan)]
        if plan.base is not None:
            based = replace(self.evidence[0], base="base")
            self.evidence = [based, self._model("base", replace(plan, output=plan.base))]

    def _model(self, name: str, plan: Plan) -> Evidence:
        # The same programs are easy for the probe, for CSD and for the output.
        ease, layers = self.rng.random((self.size, 1)), np.arange(LAYERS)

        def share(peak: float, onset: int) -> Doubles:
            return peak * np.clip((layers - onset + 1) / plan.rise, 0, 1)

        def lens(known: Doubles, guesses: Ints) -> Floats:
            said = np.where((ease < known)[self.program], self.known[self.program, None], guesses)
            return np.eye(len(self.overall), dtype=np.float32)[said]

        probe = lens(share(plan.probe, plan.probe_onset), self._fitted(LAYERS))
        csd = lens(share(plan.csd, plan.csd_onset) - plan.lost * (layers >= LOST_AT), self._drift())
        blind = (self.overall**2).sum()
        as_guessing = (self.overall.max() + plan.lead - blind) / (1 - blind)
        known = as_guessing if plan.output is None else plan.output
        guess = self._draw(np.tile(self.overall, (self.size, 1)))
        columns = {
            "program": np.arange(self.size),
            "config": self.config,
            "prompt": self.prompts,
            "answer": self.answer,
            "output": np.where(ease[:, 0] < known, self.known, guess),
        }
        samples = pl.DataFrame(columns)[self.program].cast(pl.String)
        traced = Trajectories(name, self.task, samples, probe, csd, csd, csd[..., 0])
        trials = {"patching": self._trials(*plan.patching)} if plan.patching else {}
        sizes = np.bincount(self.answer[self.program])
        pairs = self._pairs(plan.pairs) if plan.pairs else None
        return Evidence(traced, self.controls, sizes[sizes > 0], interventions=trials, pairs=pairs)

    def _controls(self) -> pl.DataFrame:
        labels, configs = self.answer[self.program], self.config[self.program]
        known = (self.rng.random(self.size) < self.plan.text)[self.program]
        majority, seen = np.empty_like(labels), np.empty(len(labels), bool)
        for held in self.fold == np.arange(FOLDS)[:, None]:
            counts = np.zeros_like(self.by_config)
            np.add.at(counts, (configs[~held], labels[~held]), 1)
            majority[held] = counts.argmax(axis=1)[configs[held]]
            seen[held] = np.isin(self.program[held], self.program[~held])
        ngram = np.where(known, labels, self._fitted(1)[:, 0])
        answers = pl.DataFrame({"ngram": ngram, "majority": majority}).cast(pl.String)
        return answers.with_columns(fold=self.fold, seen=seen)

    def _fitted(self, layers: int) -> Ints:
        """[n, layers]: the held-out answers of ridge classifiers on states without signal."""
        states = self.rng.standard_normal((layers, self.size, WIDTH))
        states = (states + self.rng.standard_normal((self.size, WIDTH)))[:, self.program]
        states[..., 0] = 1
        true = np.eye(len(self.overall))[self.answer[self.program]]
        said = np.empty((layers, self.plan.n), np.int64)
        for held in self.fold == np.arange(FOLDS)[:, None]:
            train = states[:, ~held]
            weights = np.linalg.solve(train.mT @ train + np.eye(WIDTH), train.mT @ true[~held])
            said[:, held] = (states[:, held] @ weights).argmax(axis=2)
        return said.T

    def _drift(self) -> Ints:
        """[n, layers]: guesses from the configuration's answers, each kept for a few layers."""
        drawn = self._draw(np.repeat(self.by_config[self.config, None], LAYERS, axis=1))
        changes = np.arange(LAYERS) * (self.rng.random(drawn.shape) < 0.4)
        return np.take_along_axis(drawn, np.maximum.accumulate(changes, axis=1), 1)[self.program]

    def _trials(self, gain: float, false_gain: float) -> pl.DataFrame:
        """The rows of `contrasts`. An arm without any gain is right a tenth of the time."""

        def right(more: float = 0) -> Doubles:
            return (self.rng.random(self.size) < 0.1 + more).astype(float)

        treated, donor = right(gain), right()
        sides = [(sham, False, treated - donor) for sham in PATCHING.shams if sham != "none"]
        sides += [
            ("none", False, treated - right()),
            ("selection", True, right(false_gain) - right()),
        ]
        return pl.concat(
            pl.DataFrame({"value": value[self.program], "program": self.program.astype(str)})
            .with_columns(right=treated[self.program])
            .with_columns(sham=pl.lit(sham), false_answer=false, condition=pl.lit("FJC+0"))
            .sample(fraction=0.5, seed=int(false))
            for sham, false, value in sides
        )

    def _pairs(self, behaviour: str) -> pl.DataFrame:
        """The rows of handover.parquet. Any network moves each logit in a fixed way by digit."""
        k, own = len(self.overall), self.answer[:100]
        other = (own + self.rng.integers(1, k, len(own))) % k
        fixed = self.rng.standard_normal((k, k))
        frames = []
        for kind, helped in (("literal", behaviour != "random"), ("swap", behaviour == "follows")):
            by_digit = fixed + 5 * np.eye(k) * helped
            if behaviour == "barely":
                by_digit = np.eye(k) * ndtri(0.55) / 2**0.5
            moved = by_digit[own] - by_digit[other] + self.rng.standard_normal((len(own), k))
            rows = np.arange(len(own))
            text = pl.DataFrame({"program": rows, "answer": own, "counterfactual_answer": other})
            frames.append(
                text.cast(pl.String).with_columns(
                    list_column("answer_shifts", moved),
                    shift=moved[rows, own] - moved[rows, other],
                    kind=pl.lit(kind),
                    handover=self.plan.csd_onset,
                )
            )
        return pl.concat(frames)

    def _draw(self, probabilities: Doubles) -> Ints:
        below = probabilities.cumsum(axis=-1)[..., :-1]
        return (self.rng.random((*below.shape[:-1], 1)) > below).sum(axis=-1)
