"""One model on some prompts' variables: probes at each role, and moves that test their use."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from brewlens.analysis.variables.text import text_hits
from brewlens.analysis.variables.trials import EFFECTS, TRIALS, Trials
from brewlens.causal.moves import Move, Mover, Unmovable, choose_moves
from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.settings import RolePatchSettings, SolverSettings
from brewlens.core.task import Chat
from brewlens.data.cells import ANSWER_COLUMNS
from brewlens.engine.edits import Arm
from brewlens.engine.model import Model
from brewlens.engine.patching.experiment import Experiment
from brewlens.engine.patching.pairs import encode_pairs
from brewlens.engine.patching.run import patch_pairs
from brewlens.engine.roles import Located, Telling, best_answers, role_states
from brewlens.lenses.labels import Label
from brewlens.lenses.probe import fit_probe_sets
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

log = logging.getLogger(__name__)

#: Rows whose edits are in memory at once, and that a killed job redoes.
_BATCH = 16


@dataclass(frozen=True)
class Prompts:
    """Rows as `labelled_frame` gives them, read by one model at some roles and layers.

    Answers are as the model would write them.
    """

    model: Model
    rows: pl.DataFrame
    roles: Sequence[str]
    layers: Sequence[int]
    chat: Chat | None = None
    separate_answers: bool = False

    @cached_property
    def located(self) -> Located:
        return Located.of(self.model.tokens, self.rows, self.roles, self.chat)

    @cached_property
    def states(self) -> Floats:
        """The hidden states, as [n, roles, layers, d]."""
        with self.model.in_use():
            return role_states(self.model, self.located, self.layers)

    def seen(self, role: int) -> list[str]:
        """Each prompt's text up to and with that role's token."""
        text = self.model.tokens.text
        return [text(*ids) for ids in self.located.seen(role)]

    def trials(self, rows: Ints, role: int, hits: Mapping[str, Any]) -> Trials:
        at_end = [
            self.located.positions[row, role] + 1 == len(self.located.ids[row]) for row in rows
        ]
        groups = self.rows["group"].gather(rows).to_list()
        return Trials(rows, groups, np.array(at_end), self.layers, hits)


def read_label(label: Label, parts: Sequence[Prompts], seed: int, **options: Any) -> pl.DataFrame:
    """The trials of the label's probes and their controls. Its rows are those of `parts`.

    A second part is the test of transfer. `options` are those of `fit_probe_sets`.
    """
    last, frames = parts[-1], []
    options["device"] = str(last.model.structure.device)
    scored = label.scored - sum(part.rows.height for part in parts[:-1])
    for role, name in enumerate(last.roles):
        states = np.concatenate([part.states[:, role] for part in parts])
        hits = _probe_hits(label, states, seed, **options)
        hits |= text_hits(label, [text for part in parts for text in part.seen(role)])
        test = "transfer" if len(parts) > 1 else "readable"
        frames.append(last.trials(scored, role, hits).frame(label.task.name, name, test))
    return pl.concat(frames)


class Moves:
    """The rows in which each label is moved, in batches that share their unedited passes."""

    def __init__(
        self, prompts: Prompts, labels: Sequence[Label], max_rows: int | None, seed: int
    ) -> None:
        self._prompts, self._seed = prompts, seed
        rows, tokens, separate = prompts.rows, prompts.model.tokens, prompts.separate_answers
        answers = pl.concat(rows.select(ANSWER_COLUMNS)).drop_nulls().unique(maintain_order=True)
        self._telling = Telling.of(tokens, prompts.located, answers.to_list(), separate)
        self._chosen: list[tuple[Label, dict[int, Move]]] = []
        #: By label, why it cannot be moved.
        self.unmovable: dict[str, str] = {}
        for label in labels:
            try:
                moves = choose_moves(label, rows, self._telling.index, max_rows, seed)
            except Unmovable as reason:
                self.unmovable[label.task.name] = str(reason)
                continue
            self._chosen.append((label, moves))
            for row, move in moves.items():
                self._telling.require_same(tokens, prompts.located, row, move.answer, separate)
        moved = sorted({row for _, moves in self._chosen for row in moves})
        self.batches = [moved[start : start + _BATCH] for start in range(0, len(moved), _BATCH)]

    @cached_property
    def _movers(self) -> list[Mover]:
        return [Mover(*chosen, self._prompts.states, self._seed) for chosen in self._chosen]

    def trials(self, batch: list[int]) -> pl.DataFrame:
        prompts, index = self._prompts, self._telling.index
        located, shape = prompts.located, (len(prompts.roles), len(prompts.layers), -1)
        arms: list[list[Arm]] = [[[]] for _ in batch]
        # For each label and row, where its arms are among the row's, after the unedited one.
        spans: list[dict[int, slice]] = [{} for _ in self._movers]
        for mover, own in zip(self._movers, spans, strict=True):
            for row, edits in zip(batch, arms, strict=True):
                if row in mover.moves:
                    start = len(edits)
                    edits += mover.arms(row, located.positions[row], prompts.layers)
                    own[row] = slice(start, len(edits))
        ids = [[*located.ids[row], *self._telling.shared] for row in batch]
        with prompts.model.in_use():
            best = best_answers(prompts.model, ids, arms, self._telling.tokens)
        said = dict(zip(batch, np.split(best, np.cumsum(list(map(len, arms)))[:-1]), strict=True))

        frames = []
        for mover, own in zip(self._movers, spans, strict=True):
            targets = {row: index[mover.moves[row].answer] for row in own}
            hits = np.array([said[row][own[row]].reshape(shape) == targets[row] for row in own])
            unmoved = {
                "unedited": np.array([said[row][0] == targets[row] for row in own]),
                "correct": np.array(
                    [said[row][0] == index[prompts.rows["answer"][row]] for row in own]
                ),
            }
            for role, name in enumerate(prompts.roles if own else ()):
                moved = {arm: hits[:, role, :, i] for i, arm in enumerate(mover.names)}
                found = prompts.trials(np.array(list(own)), role, moved | unmoved)
                frames.append(found.frame(mover.label.task.name, name, "used"))
        return pl.concat(frames)


def patch_roles(
    prompts: Prompts, most: int | None, seed: int, site: Any, metric: Any
) -> pl.DataFrame:
    """The effect of restoring each role and layer in up to `most` rows' counterfactuals."""
    order = np.random.default_rng(seed).permutation(prompts.rows.height)
    rows = prompts.rows.with_row_index("#row")[order].drop_nulls("counterfactual")[:most]
    model, roles, layers = prompts.model, prompts.roles, prompts.layers
    with model.in_use():
        asked = rows["where"].to_list(), prompts.chat, prompts.separate_answers, roles
        pairs = encode_pairs(model, rows.to_dicts(), *asked)
    (patched,) = patch_pairs(
        model, pairs, Experiment(site, layers=layers, roles=roles), metric=metric
    )
    columns = {
        "role": pl.Series(roles).gather(patched.position.repeat(len(layers))),
        "layer": np.tile(layers, len(patched.pair)),
        "row": rows["#row"].gather(patched.pair.repeat(len(layers))),
        "value": patched.by_row[:, layers].ravel(),
        "effect": patched.effect_by_row[:, layers].ravel(),
        "shift": patched.shift[patched.pair].repeat(len(layers)),
    }
    return pl.DataFrame(columns).cast(EFFECTS).fill_nan(None)


def variables(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    task: str,
    labels: Sequence[str],
    roles: Sequence[str],
    layer_step: int,
    max_rows: int | None,
    folds: int,
    seed: int,
    patch: RolePatchSettings,
    probe: SolverSettings,
) -> None:
    """Fill the checkpoint's `trials` and `effects`: probes, patching, and batches of moves."""
    spec, rows = results.task(task), results.read(layout.VARIABLE_ROWS, task=task)
    layers = list(range(0, loaded.n_layers, layer_step))
    prompts = Prompts(loaded, rows, roles, layers, spec.chat, spec.separate_answers)
    in_folds = [Label.in_folds(name, rows, folds, seed) for name in labels]
    moves = Moves(prompts, in_folds, max_rows, seed)
    for shard in checkpoint.pending(2 + len(moves.batches)):
        made = {"trials": TRIALS.to_frame(), "effects": EFFECTS.to_frame()}
        if shard == 0:
            made["trials"] = pl.concat(
                read_label(own, [prompts], seed, **probe) for own in in_folds
            )
        elif shard > 1:
            made["trials"] = moves.trials(moves.batches[shard - 2])
        elif patch["site"] and rows["counterfactual"].count():
            made["effects"] = patch_roles(prompts, max_rows, seed, **patch)
        for name, frame in made.items():
            checkpoint.save(name, shard, parquet.arrow(frame))
    checkpoint.finish(unmovable=moves.unmovable)


def _probe_hits(label: Label, states: Floats, seed: int, **options: Any) -> dict[str, Bools]:
    """Whether the probes are right, and those of shuffled labels, each as [scored rows, layers].

    `states` is [n, layers, d], and `options` are those of `fit_probe_sets`.
    """
    hits, rng = np.zeros((2, *states.shape[:2]), bool), np.random.default_rng(seed)
    for held_out in label.held_out():
        classes = label.classes[~held_out]
        fitted = fit_probe_sets(states[~held_out], [classes, rng.permutation(classes)], **options)
        for own, probes in zip(hits, fitted, strict=True):
            predicted = probes.predict_proba(states[held_out]).argmax(2)
            own[held_out] = predicted == label.classes[held_out, None]
        if not fitted[0].converged.all():
            log.warning(
                f"Some probes of `{label.task.name}` did not converge. Raise max_iterations."
            )
    return {"probe": hits[0, label.scored], "shuffled": hits[1, label.scored]}
