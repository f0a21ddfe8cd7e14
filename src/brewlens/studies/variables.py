"""Probe any label at any token, and test whether the model uses what is read."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import polars as pl

from brewlens.analysis.variables.tables import curves, variable_findings
from brewlens.core.chat_setting import ChatSetting, chat_of
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import view
from brewlens.data.cells import ANSWER_COLUMNS
from brewlens.data.doubts import joined_answer
from brewlens.data.labelled_reader import read_labelled
from brewlens.data.roles import LAST, role_names
from brewlens.data.rows import Source
from brewlens.engine.loading.load import load
from brewlens.engine.passes.batching import progress
from brewlens.engine.patching.experiment import require_layers
from brewlens.lenses.labels import Label
from brewlens.stages.passes.variables import Moves, Prompts, read_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)


class Probed:
    """Where one label is readable, and after `intervene` where it is used. `probe` makes it."""

    def __init__(self, prompts: Prompts, label: Label, read: pl.DataFrame, seed: int) -> None:
        self._prompts, self._label, self._read, self._seed = prompts, label, read, seed
        self._unmovable: dict[str, str] = {}
        #: Whether each probe, move and control hit its target, for each row, role and layer.
        self.trials = read

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each role and layer: the probe's accuracy and band, beside its controls."""
        return curves(self.trials).drop("label")

    @cached_property
    def findings(self) -> pl.DataFrame:
        """For each role, a verdict on `readable`, and after `intervene` one on `used`."""
        return variable_findings(self.trials, self._unmovable).drop("label")

    def intervene(self, max_rows: int | None = 200) -> "Probed":
        """Move the state to another class at each role and layer, and see if the answer follows.

        That is tried on up to `max_rows` random rows, or on all with None. It adds to `table` and
        `findings`, and returns this object.
        """
        if max_rows is not None:
            _require_count("max_rows", max_rows, 2)
        _require_answers(self._prompts)
        moves = Moves(self._prompts, [self._label], max_rows, self._seed)
        for name, reason in moves.unmovable.items():
            log.warning(f"Cannot test whether `{name}` is used: {reason}.")
        parts = [self._read]
        with progress("moves", sum(map(len, moves.batches)), "row") as bar:
            for batch in moves.batches:
                parts.append(moves.trials(batch))
                bar.update(len(batch))
        self.trials, self._unmovable = pl.concat(parts), moves.unmovable
        for name in ("table", "findings"):
            vars(self).pop(name, None)
        return self

    def figure(self, *, width: float | None = None) -> "Figure":
        """The curves and their controls, in a panel for each role. `width` is in inches."""
        from brewlens.figures import theme, variables  # seaborn takes seconds to import.

        label = pl.lit(self._label.task.name).alias("label")
        tables = self.table.with_columns(label), self.findings.with_columns(label)
        return theme.at_width(width, variables.variable_curves, {"": tables})

    def _repr_html_(self) -> str:
        return view(self.figure(), *self.findings["sentence"])

    def __repr__(self) -> str:
        return "\n".join(self.findings["sentence"])


def probe(
    model: Any,
    examples: Source,
    label: str = "answer",
    roles: Sequence[str] = (LAST,),
    test: Source | None = None,
    *,
    layers: Sequence[int] | None = None,
    folds: int = 5,
    seed: int = 0,
    C: float = 1.0,
    max_iterations: int = 1000,
    chat: ChatSetting = None,
    columns: Mapping[str, str | None] | None = None,
    answer_prefix: str = "",
    separate_answers: bool = False,
) -> Probed:
    """Where linear probes read the column `label` from the model's states, layer by layer.

    `model` is what `load` takes or gives. `examples` is a path, a frame or a list of dicts with a
    `prompt`, the label and the roles. Each row is scored by probes that saw no row of its `group`.

    - `roles`: columns that hold a piece of each prompt, and stand for its last token; or "last".
    - `test`: other examples, which are read by probes that were fitted on all of `examples`.
    - `layers`: the layers to read, if not all.
    - `C`, `max_iterations`: as for `fit_probes`.
    - `chat`, `columns`, `separate_answers`: as for `patch`.
    - `answer_prefix`: goes before each `answer`, which only `intervene` needs; usually "" or " ".

    docs/variables.md has the rest.
    """
    names, setting = role_names(roles), chat_of(chat)
    require_layers(layers)
    _require_count("folds", folds, 2)
    _require_count("seed", seed, 0)
    rows = read_labelled(examples, label, names, columns)
    if answer_prefix:
        rows = rows.with_columns(
            (answer_prefix + pl.col(name).str.strip_chars()).alias(name) for name in ANSWER_COLUMNS
        )
    in_folds = Label.in_folds(label, rows, folds, seed)
    others = None if test is None else read_labelled(test, label, names, columns)
    if others is not None:
        across = Label.across(label, rows, others)
        _warn_of_overlap(rows, others)

    model = load(model)
    chosen = sorted(set(map(int, range(model.n_layers) if layers is None else layers)))
    for layer in chosen:
        model.structure.require(layer, "block")
    prompts = Prompts(model, rows, names, chosen, setting, separate_answers)
    options = {"C": C, "max_iterations": max_iterations}
    trials = [read_label(in_folds, [prompts], seed, **options)]
    if others is not None:
        trials.append(read_label(across, [prompts, replace(prompts, rows=others)], seed, **options))
    return Probed(prompts, in_folds, pl.concat(trials), seed)


def _require_count(name: str, given: object, least: int) -> None:
    if not isinstance(given, Integral) or int(given) < least:
        raise BrewlensError(f"{name} is {given!r:.40}. Give a whole number from {least}.")


def _require_answers(prompts: Prompts) -> None:
    rows = prompts.rows
    if (missing := rows.filter(pl.col("answer").is_null())).height:
        raise BrewlensError(
            f"{missing['where'][0]}: `answer` is missing, and `intervene` needs it to see whether "
            "the answer follows. Give each row the answer that the model should write."
        )
    for row in rows.iter_rows(named=True):
        if joined := joined_answer(row, [row["answer"]], prompts.chat):
            log.warning(
                f"{row['where']}: the answer is joined to the prompt, as in {joined!r}. If a space "
                "belongs there, pass answer_prefix=' ' to `probe`."
            )
            return


def _warn_of_overlap(rows: pl.DataFrame, others: pl.DataFrame) -> None:
    if (both := others.join(rows, on="prompt", how="semi", maintain_order="left")).height:
        log.warning(
            f"{both.height:,} of the {others.height:,} prompts of `test`, such as "
            f"{both['where'][0]}, are also among the examples, so `transfer` is too high."
        )
