"""Shares, onsets and durations with their intervals and permutation nulls."""

from brewlens.analysis.outcome_tables import views
from brewlens.analysis.statistics import stored_statistics
from brewlens.analysis.tallies import Resampling
from brewlens.core.settings import OutcomeSettings, Run, StatisticsSettings
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.stage import OR_NO_CSD, Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Run):
    outcomes: OutcomeSettings
    statistics: StatisticsSettings


def outcome_statistics(results: Results, settings: _Settings) -> Frames:
    statistics = stored_statistics(
        results,
        settings["models"],
        settings["tasks"],
        Criteria(**settings["outcomes"]),
        Resampling(**settings["statistics"]),
    )
    return {layout.STATISTICS: statistics, **views(statistics)}


_NO_LEVELS = f"No task has a difficulty dimension with samples that qualify, {OR_NO_CSD}."
OUTCOME_STATISTICS = Stage(
    outcome_statistics,
    _Settings,
    [
        Table("outcome_shares", Section.OUTCOMES, "Outcome shares", [8, 11, 12]),
        Table("onsets", Section.OUTCOMES, "Onsets and brewing duration", [6, 9, 14]),
        Table("stable_onsets", Section.OUTCOMES, "Stable onsets and signed gaps"),
        Table("fjc_null", Section.OUTCOMES, "Correct without an FJC", [10, 15]),
        Table("outcomes_by_overlap", Section.OUTCOMES, "Seen and unseen programs"),
        Table("difficulty", Section.DIFFICULTY, "Outcomes by level", range(34, 52), _NO_LEVELS),
        Table("difficulty_ranges", Section.DIFFICULTY, "Ranges over levels", [52], _NO_LEVELS),
    ],
    [layout.STATISTICS],
)
