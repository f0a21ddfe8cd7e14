"""Carry out experiments on any number of pairs, a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from brewlens.core.arrays import Bools, Doubles, Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.model import Model
from brewlens.engine.passes.batching import progress
from brewlens.engine.passes.fast import FastEngine
from brewlens.engine.passes.selection import finite, tolerance
from brewlens.engine.patching.experiment import Arms, Experiment, Passes
from brewlens.engine.patching.fast import FastPatcher
from brewlens.engine.patching.metrics import Metric
from brewlens.engine.patching.pairs import Pair, prompts_of, require_aligned
from brewlens.engine.patching.reference import ReferencePatcher

_TRIAL_TEXT = "x = 3\ny = x + 4"
#: The kinds of experiment in which each engine has agreed.
_AGREED: WeakKeyDictionary[FastEngine, set[object]] = WeakKeyDictionary()
_Patcher = FastPatcher | ReferencePatcher


@dataclass(frozen=True)
class Patched:
    """Values of a metric: by default, the answer's logit less the counterfactual answer's."""

    #: [n]: unpatched.
    prompt: Floats
    counterfactual: Floats
    #: [rows, L, units], or [rows, sets, 1]: patched. A site other than heads and neurons is one
    #: unit, and what was not swept is NaN. A row is a pair, or one of its tokens or roles.
    by_row: Floats
    #: [rows]: each row's pair, and its token's position, its role's index, or else 0.
    pair: Ints
    position: Ints
    #: [n]: a shift of this size or less can come from rounding alone.
    rounding: Doubles

    @property
    def shift(self) -> Floats:
        return self.prompt - self.counterfactual

    @property
    def told_apart(self) -> Bools:
        return np.abs(self.shift) > self.rounding

    @property
    def effect_by_row(self) -> Floats:
        """0 at the counterfactual's own value and 1 at the prompt's; NaN if they are one."""
        shift = np.where(self.told_apart, self.shift, np.nan)
        return np.asarray(((self.by_row.T - self.counterfactual[self.pair]) / shift[self.pair]).T)

    @property
    def effect(self) -> Floats:
        return self.padded(self.effect_by_row)

    def padded(self, rows: Floats) -> Floats:
        """Values by row as [n, L, units, positions or roles]. NaN pads each pair to the longest."""
        shape = len(self.prompt), *rows.shape[1:], self.position.max(initial=0) + 1
        padded = np.full(shape, np.nan, np.float32)
        padded[self.pair, :, :, self.position] = rows
        return padded


def patch_pairs(
    model: Model, pairs: Sequence[Pair], *experiments: Experiment, metric: Metric = "logit_diff"
) -> list[Patched]:
    """A result for each experiment. All of them share one unpatched pass over the pairs."""
    if any(experiment.positions != "last" for experiment in experiments):
        require_aligned(model, pairs)
    unpatched, rounding = np.empty((len(pairs), 2), np.float32), np.empty(len(pairs))

    def blank(experiment: Experiment, arms: Arms) -> Patched:
        counts = np.array([experiment.rows_of(own) for own in pairs], np.int64)
        pair = np.arange(len(pairs)).repeat(counts)
        position = np.arange(len(pair)) - pair.searchsorted(pair)
        found = np.full((len(pair), *arms.shape), np.nan, np.float32)
        return Patched(unpatched[:, 0], unpatched[:, 1], found, pair, position, rounding)

    def work(batch: Ints, patcher: _Patcher) -> None:
        unpatched[batch] = finite(patcher.unpatched, model.dtype).reshape(-1, 2)
        rounding[batch] = patcher.scorer.rounding
        for experiment, arms, result in planned:
            # Passes that cannot matter are not run, and keep the unpatched value.
            rows = np.flatnonzero(np.isin(result.pair, batch))[:, None]
            unchanged = unpatched[:, int(experiment.direction == "restore")]
            result.by_row[rows, *arms.cells] = unchanged[result.pair[rows]]
            passes = Passes.that_matter([pairs[row] for row in batch], experiment, arms)
            rows = result.pair.searchsorted(batch[passes.prompt // 2]) + passes.row
            cells = (axis[passes.arm] for axis in arms.cells)
            result.by_row[rows, *cells] = _run(model, patcher, experiment, arms, passes)

    planned = []
    with model.in_use():
        for experiment in experiments:
            arms = experiment.arms(model.structure)
            planned.append((experiment, arms, blank(experiment, arms)))
            _require_agreement(model, experiment)
        _each_batch(model, pairs, experiments, metric, work)
    return [result for _, _, result in planned]


def mean_heads(model: Model, pairs: Sequence[Pair]) -> Floats:
    """[L, heads, head width]: the last token's mean over both prompts of every pair."""
    if not pairs:
        raise BrewlensError("The mean of the heads needs at least one pair.")
    with model.in_use():
        values = model.last_states(prompts_of(pairs), model.structure.places("head"))
        means = {place: own.double().mean(dim=0, keepdim=True) for place, own in values.items()}
        return model.structure.by_unit("head", means)[0].numpy()


def _require_agreement(model: Model, experiment: Experiment) -> None:
    """Check on first use that fast patching agrees with its definition on this very model.

    It tries an experiment of this kind on a short pair, at three depths.
    """
    engine = model.engine
    by_role, by_path = bool(experiment.roles), bool(experiment.receivers)
    kind = experiment.site, experiment.positions, experiment.direct, by_path, by_role
    if not isinstance(engine, FastEngine) or kind in _AGREED.setdefault(engine, set()):
        return
    tokens = model.encode([_TRIAL_TEXT])[0]
    answers = sorted(set(tokens))[-2:]
    roles = {"moved": (3, 2), "last": (4, 4)} if by_role else {}
    pairs = [Pair(tokens[:5], tokens[:3] + tokens[-2:], answers[0], answers[1], roles=roles)]
    receivers = [(model.n_layers - 1, 0, letter) for letter in "qkv" if experiment.receivers]
    trial = replace(
        experiment, receivers=receivers, sets=None, values=None, layers=None, roles=list(roles)
    )
    arms = trial.arms(model.structure)
    passes, count = Passes.that_matter(pairs, trial, arms), len(arms.layer)
    passes = passes[np.isin(passes.arm, [0, count // 2, count - 1])]
    fast, plain = (
        FastPatcher(engine, pairs, [trial]),
        ReferencePatcher(model.reference, pairs, [trial]),
    )
    errors = [fast.unpatched - plain.unpatched]
    if len(passes):
        errors.append(fast.run(trial, arms, passes) - plain.run(trial, arms, passes))
    difference = np.abs(np.concatenate(errors)).max()
    logits = engine.lens(fast.final(np.arange(2)), answers).cpu().numpy()
    # Each number is a difference of two logits.
    if not difference <= 2 * tolerance(model.dtype, logits):
        raise BrewlensError(
            f"The fast engine's patching differs from nnsight's by {difference:.2g} on this model. "
            "Load it with engine 'nnsight'."
        )
    _AGREED[engine].add(kind)


def _each_batch(
    model: Model,
    pairs: Sequence[Pair],
    experiments: Sequence[Experiment],
    metric: Metric,
    work: Callable[[Ints, _Patcher], None],
) -> None:
    lengths = np.array([(len(p.prompt), len(p.counterfactual)) for p in pairs], np.int64)
    lengths, engine, regime = lengths.reshape(-1, 2), model.engine, model.structure.regime
    # With LongRoPE, prompts on either side of a switch in length cannot share their beginning.
    fast = np.array([regime(a) == regime(b) for a, b in lengths], bool)
    fast &= isinstance(engine, FastEngine)

    def batch(rows: Ints) -> None:
        own = [pairs[row] for row in rows]
        if isinstance(engine, FastEngine) and fast[rows[0]]:
            work(rows, FastPatcher(engine, own, experiments, metric))
        else:
            work(rows, ReferencePatcher(model.reference, own, experiments, metric))
        bar.update(len(rows))

    with progress("patch", len(pairs), "pair") as bar:
        costs, groups = 2 * lengths.max(axis=1), np.where(fast, 0, 1)
        model.batcher.each(costs, batch, lambda cost: regime(cost // 2), groups)


def _run(
    model: Model, patcher: _Patcher, experiment: Experiment, arms: Arms, passes: Passes
) -> Floats:
    found = np.empty(len(passes), np.float32)

    def work(rows: Ints) -> None:
        found[rows] = patcher.run(experiment, arms, passes[rows])
        bar.update(len(rows))

    # One cost for all keeps their order, so that a batch's passes join at about the same layer.
    costs = np.full(len(passes), patcher.cost(passes))
    with progress(experiment.site, len(passes), "pass") as bar:
        model.batcher.each(costs, work)
    return finite(found, model.dtype)
