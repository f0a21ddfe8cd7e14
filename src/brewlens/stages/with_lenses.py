"""Which of a run's models and tasks can still be analysed."""

import logging
from collections.abc import Sequence
from itertools import product

from brewlens.storage import layout
from brewlens.storage.results import Results

log = logging.getLogger(__name__)


def with_lenses(
    results: Results, models: Sequence[str], tasks: Sequence[str]
) -> list[tuple[str, str]]:
    """Each model and task whose lenses are stored. A partial copy of a run may lack some.

    If it has no lenses at all, all are given, and reading the first says what is missing.
    """
    pairs = list(product(models, tasks))
    kept = [(m, t) for m, t in pairs if results.has(layout.PROBE, model=m, task=t)] or pairs
    if lacking := [f"{m} on {t}" for m, t in pairs if (m, t) not in kept]:
        log.warning(f"These results hold no lenses of {', '.join(lacking)}, which are left out.")
    return kept
