"""Where does a language model have the answer, when can it use it, and how does it lose it?

    model = brewlens.load(hf_model, tokenizer=tokenizer)
    study = brewlens.study(model, frame, answers=["True", "False"], answer_prefix=" ")
    study.outcomes

docs/library.md is the guide, and docs/api.md lists what stays stable between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from brewlens.core.errors import BrewlensError

if TYPE_CHECKING:
    from brewlens.data.reader import read_examples
    from brewlens.engine.edits import ALL, Edit
    from brewlens.engine.loading.load import load
    from brewlens.lenses.probe import fit_probes
    from brewlens.lenses.tuned_fit import fit_tuned_lens
    from brewlens.studies.answer_reader import fit_readout
    from brewlens.studies.circuits import check_circuit, find_circuit, load_circuit
    from brewlens.studies.latex import to_latex
    from brewlens.studies.opening import open_study
    from brewlens.studies.patch_pictures import attention_pattern, patch_map
    from brewlens.studies.patching import patch
    from brewlens.studies.prompt_trace import trace
    from brewlens.studies.running import study
    from brewlens.studies.steps import trace_steps
    from brewlens.studies.variables import probe
    from brewlens.studies.view import Study

__version__ = "0.1.0"
__all__ = [
    "ALL",
    "BrewlensError",
    "Edit",
    "Study",
    "attention_pattern",
    "check_circuit",
    "find_circuit",
    "fit_probes",
    "fit_readout",
    "fit_tuned_lens",
    "load",
    "load_circuit",
    "open_study",
    "patch",
    "patch_map",
    "probe",
    "read_examples",
    "study",
    "to_latex",
    "trace",
    "trace_steps",
]

# Imported on first use, so that analysis code and `brewlens --help` need no torch.
_HOME = {
    "ALL": "brewlens.engine.edits",
    "Edit": "brewlens.engine.edits",
    "Study": "brewlens.studies.view",
    "open_study": "brewlens.studies.opening",
    "study": "brewlens.studies.running",
    "check_circuit": "brewlens.studies.circuits",
    "find_circuit": "brewlens.studies.circuits",
    "load_circuit": "brewlens.studies.circuits",
    "fit_probes": "brewlens.lenses.probe",
    "fit_readout": "brewlens.studies.answer_reader",
    "fit_tuned_lens": "brewlens.lenses.tuned_fit",
    "load": "brewlens.engine.loading.load",
    "patch": "brewlens.studies.patching",
    "patch_map": "brewlens.studies.patch_pictures",
    "attention_pattern": "brewlens.studies.patch_pictures",
    "probe": "brewlens.studies.variables",
    "read_examples": "brewlens.data.reader",
    "to_latex": "brewlens.studies.latex",
    "trace": "brewlens.studies.prompt_trace",
    "trace_steps": "brewlens.studies.steps",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'brewlens' has no attribute {name!r}")
    return getattr(import_module(_HOME[name]), name)
