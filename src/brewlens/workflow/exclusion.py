"""Apply `exclude_models`, so that no rule has to know about it."""

from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Config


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
