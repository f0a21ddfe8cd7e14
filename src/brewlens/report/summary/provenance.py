"""The seeds and the installed versions behind a run, as its files recorded them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def seeds(config: Any, key: str = "") -> Iterator[tuple[str, int]]:
    """Every seed in a config, by its key."""
    if isinstance(config, list):
        for entry in config:
            yield from seeds(entry, f"{key}{entry['name']}.") if isinstance(entry, dict) else ()
    elif isinstance(config, Mapping):
        for name, value in config.items():
            if name != "seed":
                yield from seeds(value, f"{key}{name}.")
            elif value is not None:
                yield f"{key}seed", value


def versions(records: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """By package, from files' provenance. Steps that ran at other times or places can differ."""
    found = defaultdict(set)
    for record in records:
        for package, version in record["packages"].items():
            found[package].add(version)
    return {package: sorted(found[package]) for package in sorted(found)}
