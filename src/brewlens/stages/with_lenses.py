"""Which of a run's models and tasks can still be analysed."""

import logging
from itertools import product

from brewlens.stages.types import Settings
from brewlens.storage import layout
from brewlens.storage.results import Results

log = logging.getLogger(__name__)


def with_lenses(results: Results, settings: Settings) -> list[tuple[str, str]]:
    """Each model and task, but for those that a partial copy of a run has no lenses of.

    If it has none at all, all are given, and reading the first says what is missing.
    """
    pairs = list(product(settings["models"], settings["tasks"]))
    kept = [(m, t) for m, t in pairs if results.has(layout.PROBE, model=m, task=t)] or pairs
    if lacking := [f"{m} on {t}" for m, t in pairs if (m, t) not in kept]:
        log.warning(f"These results hold no lenses of {', '.join(lacking)}, which are left out.")
    return kept
