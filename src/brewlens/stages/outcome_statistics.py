"""Shares, onsets and durations with their intervals and permutation nulls."""

from brewlens.analysis.outcome_tables import views
from brewlens.analysis.statistics import stored_statistics
from brewlens.analysis.tallies import Resampling
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def outcome_statistics(results: Results, settings: Settings) -> Made:
    statistics = stored_statistics(
        results,
        settings["models"],
        settings["tasks"],
        Criteria(**settings["outcomes"]),
        Resampling(**settings["statistics"]),
    )
    return {layout.STATISTICS: statistics, **views(statistics)}
