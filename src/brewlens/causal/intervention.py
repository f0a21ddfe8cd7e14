"""What other code knows about an intervention: its name, its shams and what its claim rests on."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl

from brewlens.causal.budget import SAMPLES, Cap
from brewlens.causal.samples import Sample
from brewlens.causal.trials import Condition, SampleStates, Trial
from brewlens.core.arrays import Floats
from brewlens.core.settings import Grids
from brewlens.engine.edits import Edit

#: The sham that holds other samples than the treatment: the experiment for a false answer.
SELECTION = "selection"
#: Each sham's arm, and what a sentence calls it.
SHAM_TITLES = {
    "none": "no edit",
    "random_donor": "a random donor",
    "scale_only": "scaling alone",
    "random_direction": "a random direction",
    SELECTION: "the same choice of layer for a false answer",
}


class Intervention(ABC):
    """An edit, with the claim that it makes more answers right than each of its shams does."""

    #: The name of its claim in the findings.
    name: str
    #: The subject of a sentence about it.
    title: str
    #: Whether an output is the top token among the answers or of the whole vocabulary.
    decoding: Literal["answers", "vocabulary"]
    shams: tuple[str, ...]
    cap: Cap = SAMPLES

    @property
    def experiment(self) -> str:
        """The name of the stored file that holds its rows."""
        return self.name

    @abstractmethod
    def primary(self, settings: Grids, targets: Collection[str]) -> Condition:
        """The condition that the claim rests on, given the targets that could be run.

        It is the paper's own, and never depends on a result.
        """

    def claimed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of the experiment's stored rows that the claim is about."""
        return rows


class Injection(Intervention):
    """An intervention that puts one of a sample's stored states into one layer.

    By default it tries to rescue the samples of one outcome, beside Resolved controls.
    """

    decoding: Literal["answers", "vocabulary"] = "answers"
    shams: tuple[str, ...] = ("none", "random_donor", SELECTION, "scale_only")
    #: Its table of rates: the name, the title, the paper's tables that it answers, and why it may
    #: have no rows.
    table: str
    table_title: str
    paper: tuple[int, ...] = ()
    why_empty = "No sample has the outcome that it starts from"
    #: The outcomes that this table has rows for. The first is the claim's, and may be "all".
    outcomes: tuple[str, ...]

    @abstractmethod
    def conditions(self, settings: Grids) -> list[Condition]:
        """The whole grid, in the order of the table's rows."""

    @abstractmethod
    def layers(self, sample: Sample, condition: Condition, n_layers: int) -> tuple[int, int]:
        """The layer that the state comes from, and the one that it goes into."""

    def eligible(self, sample: Sample) -> bool:
        return sample.outcome == self.outcomes[0]

    def is_control(self, sample: Sample) -> bool:
        """Controls show an edit's harm and claim no effect, so they need no false answer."""
        return sample.outcome == "resolved" and sample.original is None

    def prompt(self, sample: Sample) -> str:
        return sample.prompt

    def primary(self, settings: Grids, targets: Collection[str]) -> Condition:
        """The first blend whose layer the model has."""
        blends = [each for each in self.conditions(settings) if each.mode == "blend"]
        return next((each for each in blends if each.target in targets), blends[0])

    def claimed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(with_outcome(rows, self.outcomes[0]))

    def fits(self, sample: Sample, condition: Condition, n_layers: int) -> bool:
        """Whether the model has the layer that this condition edits in this sample."""
        return 0 <= self.layers(sample, condition, n_layers)[1] < n_layers

    def trials(
        self, own: SampleStates, donor: SampleStates | None, conditions: Iterable[Condition]
    ) -> Iterator[Trial]:
        """The treatment and its shams, in each of the conditions that fit."""
        sample, n_layers = own.sample, len(own.hidden)
        for condition in (each for each in conditions if self.fits(sample, each, n_layers)):
            source, layer = self.layers(sample, condition, n_layers)
            arms: dict[str, tuple[Floats | None, str | None]] = {
                "treatment": (own.hidden[source], None),
                "none": (None, None),
            }
            if donor is not None:
                arms["random_donor"] = donor.hidden[source], donor.sample.id
            if condition.mode == "blend":
                arms["scale_only"] = np.zeros_like(own.hidden[source]), None
            mode, alpha = condition.mode, condition.alpha
            for arm, (vector, lender) in arms.items():
                edits = [] if vector is None else [Edit(layer, mode, vector, alpha)]
                yield Trial(
                    sample, self.prompt(sample), condition, layer, arm, edits, source, lender
                )


def injection_modes(target: str, offset: int, alphas: Sequence[float]) -> list[Condition]:
    """Appendix F's ways to put a state into another layer."""
    return [
        Condition(target, offset, "replace"),
        Condition(target, offset, "norm_match"),
        *(Condition(target, offset, "blend", float(alpha)) for alpha in alphas),
    ]


def with_outcome(rows: pl.DataFrame, outcome: str) -> pl.Expr:
    """Whether the answer that a row is scored against has this outcome, even in older rows."""
    if outcome == "all":
        return pl.lit(True)
    return pl.coalesce(rows.select("^scored_outcome$", "outcome").columns) == outcome
