"""A model's own reasoning on each of some prompts."""

import logging
from collections.abc import Sequence

from brewlens.core.reasoning import Reasoning
from brewlens.engine.generation.replies import Reply
from brewlens.engine.model import Model
from brewlens.engine.text.thoughts import thought_of

log = logging.getLogger(__name__)


def reasonings(model: Model, prompts: Sequence[str], settings: Reasoning) -> list[Reply]:
    """Each prompt's reasoning, up to the end of the thinking or of the reply, or up to the cue."""
    by_stops: dict[tuple[str, ...], list[int]] = {}
    for row, prompt in enumerate(prompts):
        thought = thought_of(model.tokenizer, prompt)
        stops = (settings.cue, *settings.stop, *([thought.closing] if thought else []))
        by_stops.setdefault(stops, []).append(row)
    found: dict[int, Reply] = {}
    for stops, rows in by_stops.items():
        written = model.generate(
            [prompts[row] for row in rows],
            max_new_tokens=settings.max_tokens,
            stop=stops,
            temperature=settings.temperature,
            seed=settings.seed,
        )
        found.update(zip(rows, written, strict=True))
    return [found[row] for row in range(len(prompts))]


def warn_of_limit(cut_off: int, total: int, settings: Reasoning, subject: str) -> None:
    if cut_off:
        log.warning(
            f"{subject}: {cut_off:,} of {total:,} reasonings hit the limit of "
            f"{settings.max_tokens:,} tokens, so their answers are read in mid-thought. They are "
            "kept, and flagged as `cut_off`. Raise `max_tokens` to let them finish."
        )
