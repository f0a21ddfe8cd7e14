"""Which finished results were not made from today's settings, data and code."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brewlens.storage import layout
from brewlens.storage.records import Recipe

MISSING = "outputs are missing"
UNRECORDED = "nothing records what they were made from"
#: Snakemake's names for the triggers that compare a part of the record.
_COMPARED = {"code": ("code", "the code changed"), "params": ("settings", "the settings changed")}
TRIGGERS = frozenset(_COMPARED)
#: If the code of one of these has changed, the target `upgrade` has not run since.
_FIRST_RULES = {"download", "cue_bench", "dataset", "generator"}


@dataclass
class Audit:
    """A recipe in neither set follows a stale one, or is left to modification times."""

    stale: dict[Recipe, str] = field(default_factory=dict)
    current: set[Recipe] = field(default_factory=set)


def missing_outputs(recipe: Recipe) -> list[Path]:
    """Hidden states may be deleted for the space. They come back when a job needs them."""
    states = Path(layout.HIDDEN).name
    return [path for path in recipe.outputs if path.name != states and not path.exists()]


def audit(recipes: Iterable[Recipe], triggers: Collection[str] = TRIGGERS) -> Audit:
    """Each recipe comes after those that make its inputs."""
    found, made = Audit(), dict[str, str]()
    outdated: set[Path] = set()
    for recipe in recipes:
        if not outdated.isdisjoint(recipe.inputs):
            outdated.update(recipe.outputs)
            continue
        record = recipe.read_record()
        if reason := _reason(recipe, record, made, triggers):
            found.stale[recipe] = reason
            outdated.update(recipe.outputs)
        elif record:
            found.current.add(recipe)
            made |= record["outputs"]
    return found


def accept(recipes: Iterable[Recipe]) -> None:
    """Record that the outputs which exist are today's, as `--touch` declares."""
    made: dict[str, str] = {}
    for recipe in recipes:
        if not missing_outputs(recipe):
            earlier = (recipe.read_record() or {}).get("outputs", {})
            names = map(recipe.name, recipe.outputs)
            outputs = {name: earlier.get(name, "deleted") for name in names}
            outputs |= recipe.fingerprints(recipe.outputs)
            recipe.write_record(_inputs(recipe, made), outputs)
            made |= outputs


def describe(stale: Sequence[tuple[str, str]]) -> str:
    """From a rule and a reason for each job."""
    rules: dict[str, Counter[str]] = {}
    for rule, reason in stale:
        rules.setdefault(reason, Counter())[rule] += 1
    lines = ["brewlens: these results are out of date, with all that follows from them."]
    for reason, counts in rules.items():
        named = (rule if n == 1 else f"{rule} ({n} jobs)" for rule, n in sorted(counts.items()))
        lines.append(f"  {', '.join(named)}: {reason}.")
    if rules.get(_COMPARED["code"][1], Counter()).keys() & _FIRST_RULES:
        lines.append("After an upgrade, first run the target `upgrade` to keep the models' passes.")
    if UNRECORDED in rules:
        lines.append("If an earlier release made them with this config, --touch accepts them.")
    return "\n".join(lines)


def _reason(
    recipe: Recipe, record: dict[str, Any] | None, made: dict[str, str], triggers: Collection[str]
) -> str | None:
    if missing_outputs(recipe):
        return MISSING
    compared = [part for trigger, part in _COMPARED.items() if trigger in triggers]
    if record is None:
        return UNRECORDED if compared else None
    if not recipe.fingerprints(recipe.outputs).items() <= record["outputs"].items():
        return "an output was replaced or damaged"
    for key, reason in compared:
        if record[key] != getattr(recipe, key):
            return reason
    return "the inputs changed" if record["inputs"] != _inputs(recipe, made) else None


def _inputs(recipe: Recipe, made: dict[str, str]) -> dict[str, str]:
    """Fingerprints as their makers recorded them, since hidden states may be gone."""
    known = {name: made[name] for name in map(recipe.name, recipe.inputs) if name in made}
    return known | recipe.fingerprints(p for p in recipe.inputs if recipe.name(p) not in known)
