"""Check a workflow config against its schemas and fill in the defaults."""

import copy
import difflib
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, cast

import jsonschema
import yaml

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Config

CRUXEVAL_TASK = "cruxeval"


def load_schema(folder: Path) -> dict[str, Any]:
    """`folder/KEY.yaml` is the schema of the top-level key KEY."""
    sections = {path.stem: yaml.safe_load(path.read_bytes()) for path in folder.glob("*.yaml")}
    schema = {
        "type": "object",
        "additionalProperties": False,
        "required": ["models"],
        "properties": dict(sorted(sections.items())),
    }
    return dict(_inlined(schema, schema))


def _inlined(part: Any, schema: Mapping[str, Any]) -> Any:
    """`part` with each `$ref` replaced by what it points at, so that its defaults can be found."""
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return reduce(getitem, part["$ref"].split("/")[1:], schema)
    return {key: _inlined(item, schema) for key, item in part.items()}


def validated(config: Mapping[str, Any], schema_folder: Path) -> Config:
    """The config with its defaults, or an error that names every bad key."""
    schema = load_schema(schema_folder)
    complete: Config = _completed(dict(config), schema)
    errors = jsonschema.Draft202012Validator(schema).iter_errors(cast(Any, complete))
    problems = [_explain(error) for error in errors] or list(_conflicts(complete))
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise BrewlensError(f"The config is not valid (config/README.md lists every key):{listed}")
    return complete


def task_names(config: Config) -> list[str]:
    own = [*config["generators"], *config["datasets"]]
    cruxeval = [CRUXEVAL_TASK] * config["cruxeval"]["lenses"]
    return [*config["tasks"], *(entry["name"] for entry in own), *cruxeval]


def _completed(value: Any, schema: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        known = schema.get("properties", {})
        defaults = {key: part["default"] for key, part in known.items() if "default" in part}
        merged = copy.deepcopy(defaults) | value
        return {key: _completed(item, known.get(key, {})) for key, item in merged.items()}
    if isinstance(value, list):
        return [_completed(item, schema.get("items", {})) for item in value]
    if isinstance(value, date):  # As YAML reads one without quotes.
        return value.isoformat()
    declared = schema.get("type", "string")
    types = [declared] if isinstance(declared, str) else declared
    # A setting with a minimum is a number, even if it may also be a word such as "auto".
    if isinstance(value, str) and ("string" not in types or "minimum" in schema):
        return _scalar(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # No bound rejects NaN, but the type check rejects its name.
    if isinstance(value, float) and "integer" in types and value.is_integer():
        return int(value)
    return value


def _scalar(text: str) -> Any:
    """Nested `--config` values arrive as text, and YAML reads 1e-3 as text."""
    words = {"true": True, "false": False, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    try:
        number = float(text)
    except ValueError:
        return text  # The schema check then names the key.
    if not math.isfinite(number):
        return text
    return int(text) if text.lstrip("-").isdigit() else number


def _explain(error: jsonschema.ValidationError) -> str:
    where = error.json_path.removeprefix("$").removeprefix(".")
    if error.validator != "additionalProperties":
        return f"{where or 'top level'}: {error.message}"
    assert isinstance(error.schema, Mapping)
    assert isinstance(error.instance, Mapping)
    known = list(error.schema["properties"])
    notes = []
    for key in error.instance:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(known)}"
            notes.append(f"unknown key '{where + '.' if where else ''}{key}'; {hint}")
    return "\n  ".join(notes)


def _conflicts(config: Config) -> Iterator[str]:
    """What a schema cannot say: names are unique, and references point at something."""
    models = [model["name"] for model in config["models"]]
    tasks = task_names(config)
    if not tasks:
        yield "tasks: nothing to run; name a task, a generator or a data set"
    extra_models = [model["name"] for model in config["cruxeval"]["extra_models"]]
    for kind, names in (("model", models + extra_models), ("task", tasks)):
        if "all" in names:
            yield f"the {kind} name 'all' marks pooled rows in tables; choose another"
        # Names become folders, and some file systems ignore letter case.
        for name, count in Counter(name.lower() for name in names).items():
            if count > 1:
                yield f"the {kind} name '{name}' is used {count} times; names must differ"
    references = [("anchor", config["anchor"])]
    references += [(f"models[{i}].base", model["base"]) for i, model in enumerate(config["models"])]
    for key, name in references:
        if name is not None and name not in models:
            yield f"{key}: '{name}' is not among the models ({', '.join(models)})"
