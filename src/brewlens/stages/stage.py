"""How a stage is described. The workflow's rules and a study both go by these descriptions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

import polars as pl

from brewlens.core.settings import Settings, sliced
from brewlens.storage.results import Results

S = TypeVar("S")
#: What a stage returns: frames by their path in `layout`, or by their name as a table.
Frames = dict[str, pl.DataFrame]
#: Whether a run with these settings has something. Any true value, such as some models, says yes.
Applies = Callable[[Settings], object]


class Section:
    """The parts of the report."""

    SUMMARY = "0 Summary"
    BENCHMARK = "1 Benchmark"
    LENSES = "2 Lenses"
    OUTCOMES = "3 Outcomes"
    DIFFICULTY = "4 Difficulty"
    CAUSAL = "5 Causal"
    DETECTION = "6 Detection"
    MODELS = "7 Across models"
    PAPER = "8 Against the paper"
    CRUXEVAL = "9 CRUXEval-O"


#: The usual end of a table's `why_empty`.
OR_NO_CSD = "or no sample has CSD, as when each prompt is its own target"


@dataclass(frozen=True)
class Table:
    """A table of the report. Its caption is workflow/report/NAME.rst."""

    name: str
    section: str
    title: str
    #: The numbers of the paper's tables that it answers.
    paper: Sequence[int] = ()
    why_empty: str = (
        f"No sample has the outcomes that it is about, {OR_NO_CSD}. The table outcome_shares "
        "counts each outcome."
    )


def always(_: Settings) -> bool:
    return True


class AnyStage:
    """What the three kinds of stage share. A stage has the name of its function and its rule."""

    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def address(self) -> str:
        """MODULE:FUNCTION, by which a job finds the function."""
        return f"{self.function.__module__}:{self.function.__name__}"


@dataclass(frozen=True)
class Stage(AnyStage, Generic[S]):
    """A stage over all of a run's models and tasks."""

    function: Callable[[Results, S], Frames]
    #: A TypedDict of the keys that it reads. A change to any other does not rerun it.
    settings: type[S]
    tables: Sequence[Table] = ()
    #: Its other results, as paths in `layout`.
    files: Sequence[str] = ()
    applies: Applies = always

    def settings_of(self, settings: Settings) -> S:
        return sliced(settings, self.settings)


@dataclass(frozen=True)
class PartStage(AnyStage):
    """A stage for one model, one task or both: `function(results, model=, task=, **own)`."""

    function: Callable[..., Frames]
    #: Its own settings, from the run's and from the names, by "model" and "task".
    settings_of: Callable[[Settings, Mapping[str, str]], Mapping[str, Any]]
    #: The paths in `layout` for which a study runs it on first use.
    files: Sequence[str] = ()


@dataclass(frozen=True)
class Pass(AnyStage):
    """A `PartStage` that runs a model, and fills a checkpoint with its outputs, shard by shard.

    It is called as `function(loaded, results, checkpoint, model=, task=, **own)`.
    """

    function: Callable[..., None]
    settings_of: Callable[[Settings, Mapping[str, str]], Mapping[str, Any]]
    #: Paths in `layout`, by the name that the checkpoint and the rule give each.
    outputs: Mapping[str, str]


def no_settings(_: Settings, __: Mapping[str, str]) -> dict[str, Any]:
    return {}


def deferred(address: str) -> Callable[..., Any]:
    """The function MODULE:FUNCTION, imported only when it is called, since it may need torch."""
    module, name = address.split(":")

    def call(*args: Any, **options: Any) -> Any:
        return getattr(import_module(module), name)(*args, **options)

    call.__module__, call.__name__ = module, name
    return call
