"""Threshold sweeps, the unexpectedly correct samples and the identity check."""

from itertools import product

from brewlens.analysis import unexpected
from brewlens.analysis.outcome_tables import identity_check
from brewlens.analysis.sweeps import threshold_spreads, threshold_sweeps
from brewlens.outcomes.shares import WITHOUT_PROBE
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def outcome_checks(results: Results, settings: Settings) -> Made:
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
