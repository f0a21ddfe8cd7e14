"""The seeds behind a run."""

from collections.abc import Iterator, Mapping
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
