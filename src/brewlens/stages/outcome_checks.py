"""Threshold sweeps, the unexpectedly correct samples and the identity check."""

from itertools import product

from brewlens.analysis import unexpected
from brewlens.analysis.outcome_tables import identity_check
from brewlens.analysis.sweeps import threshold_spreads, threshold_sweeps
from brewlens.core.settings import OutcomeSettings, Run
from brewlens.outcomes.shares import WITHOUT_PROBE
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.stage import OR_NO_CSD, Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Run):
    outcomes: OutcomeSettings


def outcome_checks(results: Results, settings: _Settings) -> Frames:
    pairs = list(product(settings["models"], settings["tasks"]))
    traced = (read_trajectories(results, model, task) for model, task in pairs)
    sweeps = threshold_sweeps(traced, Criteria(**settings["outcomes"]))
    outcomes = results.read(layout.OUTCOMES).filter(~WITHOUT_PROBE)
    benchmark = {task: (results.task(task), results.examples(task)) for task in settings["tasks"]}
    decoded = {(m, t): results.file(layout.DECODED, model=m, task=t) for m, t in pairs}
    return {
        "threshold_sweeps": sweeps,
        "threshold_spreads": threshold_spreads(sweeps),
        "unexpected_by_difficulty": unexpected.by_difficulty(outcomes, benchmark),
        "unexpected_by_literal": unexpected.by_literal(outcomes, benchmark),
        "unexpected_by_lenses": unexpected.by_lenses(outcomes),
        "identity_check": identity_check(decoded),
    }


_ALL_JOINT = f"Every sample has an FJC, or probes cannot apply, {OR_NO_CSD}."
OUTCOME_CHECKS = Stage(
    outcome_checks,
    _Settings,
    [
        Table("threshold_sweeps", Section.OUTCOMES, "Threshold sweeps"),
        Table("threshold_spreads", Section.OUTCOMES, "Spread under thresholds", [7]),
        Table(
            "unexpected_by_difficulty",
            Section.OUTCOMES,
            "Correct without an FJC, by difficulty",
            [16],
            f"No task has a difficulty dimension with samples that qualify, {OR_NO_CSD}.",
        ),
        Table(
            "unexpected_by_literal",
            Section.OUTCOMES,
            "Correct without an FJC, by answer literal",
            [17],
            _ALL_JOINT,
        ),
        Table(
            "unexpected_by_lenses",
            Section.OUTCOMES,
            "Correct without an FJC, by lens",
            [18],
            _ALL_JOINT,
        ),
        Table("identity_check", Section.LENSES, "Identity check of CSD"),
    ],
)
