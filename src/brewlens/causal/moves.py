"""Does the model use a variable? Move its state to another class, and see if the answer follows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.core.arrays import Floats, Ints
from brewlens.data.labelled import classes_in, control_column
from brewlens.data.roles import twin_column
from brewlens.engine.edits import Arm, Edit
from brewlens.lenses.labels import Label

log = logging.getLogger(__name__)


class Unmovable(Exception):
    """The rows do not say what the model should answer for another class."""


@dataclass(frozen=True)
class Move:
    """Where one row's state goes."""

    towards: int
    #: The answer that goes with that class.
    answer: str
    #: A class that gives another answer than that, if there is one.
    third: int | None


def choose_moves(
    label: Label, rows: pl.DataFrame, token_of: Mapping[str, int], most: int | None, seed: int
) -> dict[int, Move]:
    """The moves of up to `most` scored rows, by row. `token_of` numbers each answer's first token.

    A row moves to its counterfactual twin's class, or, if the label fixes the answer, at random.
    """
    name, answers = label.task.name, rows["answer"].to_list()
    index = {text: k for k, text in enumerate(label.task.answers)}
    twins, thirds = (classes_in(rows, own(name)) for own in (twin_column, control_column))
    by_twin = any(twins) and rows["counterfactual_answer"].is_not_null().any()
    fixed, exception = _answers_of_classes(label, rows, token_of)
    if exception and not by_twin:
        raise Unmovable(f"no twin has a `{twin_column(name)}` and an answer, and {exception}")

    def move(row: int) -> Move | None:
        rng, own = np.random.default_rng([seed, row]), int(label.classes[row])
        others = [k for k in rng.permutation(np.flatnonzero(label.trained[row])) if k != own]
        if by_twin:
            options = [(index.get(twins[row] or ""), rows["counterfactual_answer"][row])]
        else:
            options = [(k, fixed[k]) for k in others]
        for towards, answer in options if label.trained[row, own] else ():
            if towards is None or towards not in others:
                continue
            if answer and token_of[answer] != token_of[answers[row]]:
                alike = {k for k in fixed if token_of[fixed[k]] == token_of[answer]} | {towards}
                preferred = [k for k in others if k == index.get(thirds[row] or "")]
                third = next((k for k in (*preferred, *others) if k not in alike), None)
                return Move(towards, answer, third)
        return None

    # The same order for every label, so that they share their prompts' passes.
    order = np.random.default_rng(seed).permutation(rows.height)
    moves: dict[int, Move] = {}
    left_out = []
    for row in order[np.isin(order, label.scored)].tolist():
        if len(moves) == most:
            break
        if found := move(row):
            moves[row] = found
        else:
            left_out.append(row)
    lacking = "another class that occurs in the other folds and whose answer is another token"
    if not moves:
        raise Unmovable(f"no row has {lacking}")
    if left_out:
        log.warning(
            f"`{name}` is not moved in {len(left_out):,} rows, such as "
            f"{rows['where'][min(left_out)]}, for lack of {lacking}."
        )
    return moves


def _answers_of_classes(
    label: Label, rows: pl.DataFrame, token_of: Mapping[str, int]
) -> tuple[dict[int, str], str | None]:
    """Each class's one answer, or else nothing, and a class that has two."""
    first: dict[int, str] = {}
    for k, answer in zip(label.classes.tolist(), rows["answer"], strict=True):
        if token_of[first.setdefault(k, answer)] != token_of[answer]:
            return {}, (
                f"the label does not fix the answer ({label.task.answers[k]!r:.40} has both "
                f"{first[k]!r:.40} and {answer!r:.40})"
            )
    return first, None


class Mover:
    """The edits of one label. Class means come from the folds other than a row's own."""

    def __init__(self, label: Label, moves: dict[int, Move], states: Floats, seed: int) -> None:
        self.label, self.moves, self._states, self._seed = label, moves, states, seed
        self._means: dict[tuple[int, int], Floats] = {}
        has_third = any(move.third is not None for move in moves.values())
        #: The names of the edits at each role and layer, in the order of `arms`.
        self.names = ["followed", "random", "third_class" if has_third else "opposite"]

    def arms(self, row: int, positions: Ints, layers: Sequence[int]) -> Iterator[Arm]:
        """For each role and layer: the move, a random one as long, and one to a third class.

        Without a third class, the last is the move reversed.
        """
        move, own = self.moves[row], self._mean(row, self.label.classes[row])
        towards = self._mean(row, move.towards) - own
        third = -towards if move.third is None else self._mean(row, move.third) - own
        noise = np.random.default_rng([self._seed, row]).standard_normal(own.shape, np.float32)
        sizes = (np.linalg.norm(vectors, axis=2, keepdims=True) for vectors in (towards, noise))
        noise *= np.divide(*sizes)
        for role, position in enumerate(positions.tolist()):
            for index, layer in enumerate(layers):
                for vectors in (towards, noise, third):
                    yield [Edit(layer, "add", vectors[role, index], position=position)]

    def _mean(self, row: int, k: int) -> Floats:
        """[roles, layers, d]: of class k, outside the row's fold."""
        if (key := (self.label.fold[row], k)) not in self._means:
            members = (self.label.classes == k) & (self.label.fold != key[0])
            self._means[key] = self._states[members].mean(axis=0, dtype=float).astype(np.float32)
        return self._means[key]
