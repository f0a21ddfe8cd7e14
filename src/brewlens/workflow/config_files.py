"""A config before any rule sees it: faults in its files' text, and its excluded models."""

from pathlib import Path
from typing import Any

import yaml

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Config


def check_config_file(path: Path) -> None:
    text = _text(path)
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        begun = f" ({error.context}, from line {marks[-1].line + 1})" if error.context else ""
        raise BrewlensError(
            f"{path}, line {marks[0].line + 1}: this is not valid YAML: {error.problem}{begun}."
        ) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BrewlensError(
            f"{path}, line {line}: YAML allows no control characters. Save it again as UTF-8."
        ) from error
    if not isinstance(root, yaml.MappingNode):
        raise BrewlensError(f"{path}, line 1: a config is made of `key: value` lines.")
    if repeats := _repeats(root, set()):
        raise BrewlensError("\n".join(f"{path}, {repeat}" for repeat in repeats))


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise BrewlensError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BrewlensError(
            f"{path}, line {line}: this is not UTF-8. Save the file again as UTF-8."
        ) from error


def _repeats(node: yaml.Node, seen: set[yaml.Node]) -> list[str]:
    """`seen` is for aliases, which lead to one node many times."""
    if node in seen or isinstance(node, yaml.ScalarNode):
        return []
    seen.add(node)
    if isinstance(node, yaml.SequenceNode):
        return [repeat for item in node.value for repeat in _repeats(item, seen)]
    found, first = [], dict[tuple[str, str], int]()
    for key, value in node.value:
        name, line = (key.tag, key.value), key.start_mark.line + 1
        if name in first and key.value != "<<":
            found.append(
                f"line {line}: the key '{key.value}' is already set on line {first[name]}. "
                "Merge the two, or remove one."
            )
        first.setdefault(name, line)
        found += _repeats(value, seen)
    return found


def without_excluded(config: Config) -> Config:
    """The config as if the excluded models had never been in it."""
    excluded = set(config["exclude_models"])
    known: set[str] = set()

    def pruned(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: pruned(inner, item) for inner, item in value.items()}
        if key.endswith("models") and isinstance(value, list):
            names = [item["name"] if isinstance(item, dict) else item for item in value]
            known.update(names)
            kept = (item for item, name in zip(value, names, strict=True) if name not in excluded)
            return [pruned("", item) for item in kept]
        return None if key == "base" and value in excluded else value

    left: Config = pruned("", {**config, "exclude_models": []})
    if unknown := ", ".join(sorted(excluded - known)):
        raise BrewlensError(
            f"exclude_models: {unknown} is not among the models ({', '.join(sorted(known))})."
        )
    if not left["models"]:
        raise BrewlensError("exclude_models leaves no model to run.")
    if left["anchor"] in excluded:
        raise BrewlensError(
            f"exclude_models names the anchor, {left['anchor']}. Set `anchor` to another model."
        )
    return left
