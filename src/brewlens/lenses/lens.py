"""What other code knows about a lens: its name, its look, and when a run has it."""

from collections.abc import Callable
from dataclasses import dataclass

from brewlens.core.settings import Settings
from brewlens.storage import layout


@dataclass(frozen=True)
class Lens:
    """A way to read the answer off each layer."""

    #: In file names and in tables.
    name: str
    title: str
    colour: str

    @property
    def path(self) -> str:
        return layout.LENS.replace("{lens}", self.name)


@dataclass(frozen=True)
class OptionalLens(Lens):
    """A lens that joins the tables, findings and figures, and on which no outcome depends."""

    #: The module that has its pass: a function named like the lens, as `stages.stage.Pass` calls.
    module: str
    applies: Callable[[Settings], object]
