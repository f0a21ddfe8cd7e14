"""A user's Python function as a task generator."""

import inspect
import sys
from collections.abc import Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from brewlens.benchmark.protocol import TaskGenerator
from brewlens.core.errors import BrewlensError
from brewlens.data.own_task import own_task


def load_generator(entry: Mapping[str, Any]) -> TaskGenerator:
    """Import the function of an item of the config's `generators`, with its defaults filled in."""
    location, _, name = entry["function"].rpartition(":")
    file = Path(location).expanduser()
    task = own_task(entry, entry["dimensions"])
    draw = getattr(_import(file), name, None)
    if not callable(draw):
        raise BrewlensError(f"{file} defines no function '{name}'.")
    try:
        inspect.signature(draw).bind(None, False, **dict.fromkeys(task.dimensions))
    except TypeError as error:
        expected = ", ".join(["rng", "residual", *task.dimensions])
        raise BrewlensError(f"{file}: the function must be {name}({expected}): {error}.") from error
    return TaskGenerator(task, draw, residual=entry["residual"])


def _import(file: Path) -> ModuleType:
    # As when Python runs a script, the file can import the modules beside it.
    sys.path.append(str(file.parent))
    spec = spec_from_file_location(f"brewlens_generator_{file.stem}", file)
    if spec is None or spec.loader is None:
        raise BrewlensError(f"{file} is not a Python file.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
