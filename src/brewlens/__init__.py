"""At which layer does a language model have the answer, and when can it use it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from brewlens.core.errors import BrewlensError

if TYPE_CHECKING:
    from brewlens.benchmark.reader import read_examples
    from brewlens.engine.loading import load
    from brewlens.lenses.probe import fit_probes
    from brewlens.studies.prompt_trace import trace

__version__ = "0.1.0"
__all__ = ["BrewlensError", "fit_probes", "load", "read_examples", "trace"]

# Imported on first use, so that analysis code and `brewlens --help` need no torch.
_HOME = {
    "fit_probes": "brewlens.lenses.probe",
    "load": "brewlens.engine.loading",
    "read_examples": "brewlens.benchmark.reader",
    "trace": "brewlens.studies.prompt_trace",
}


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'brewlens' has no attribute {name!r}")
    return getattr(import_module(_HOME[name]), name)
