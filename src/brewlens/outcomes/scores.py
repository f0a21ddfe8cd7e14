"""Per-sample features and discriminants that need no ground truth (§3.4, G.1.2, G.2, G.4.2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from brewlens.core.arrays import Bools, Doubles, Ints
from brewlens.outcomes.signals import layer_signals
from brewlens.outcomes.taxonomy import tail_window
from brewlens.outcomes.trajectories import Trajectories

#: Alpha and beta of Equations 18 and 20.
PATH_ALPHA, PATH_BETA = 0.5, 0.3
#: §3.4 predicts that FJC exists if at some layer CSD is this sure and mostly writes an answer.
MIN_CONFIDENCE, MAX_NON_ANSWER_MASS = 0.5, 0.3
OPEN_UNSCORED = "the scores need a list of choices that is known without the answer"


def detection_scores(probe: NDArray[Any], csd: NDArray[Any], n_answers: int) -> dict[str, Doubles]:
    """Every feature of Tables 26-27 and every discriminant, each [n], from [n, L, classes] lenses.

    A sample's scores depend on that sample alone. The discriminants are `rho`, `rho_path`,
    `rho_geo`, `mu`, `omega` and `s_hat`.
    """
    return scores_from_signals(layer_signals(probe, csd, n_answers), n_answers)


def scores_from_signals(signals: dict[str, Doubles], n_answers: int | Ints) -> dict[str, Doubles]:
    """`detection_scores`, for a caller that already has the layer signals.

    Entropies are measured against `n_answers`, which may differ from sample to sample.
    """
    n_layers = signals["agreement"].shape[1]
    tail, middle = tail_window(n_layers), middle_window(n_layers)
    features = {
        **_lens_features("csd", signals, n_answers),
        **_lens_features("probe", signals, n_answers),
        "divergence": signals["divergence"][:, tail].mean(axis=1) / np.log(2),
        "agreement": signals["agreement"][:, tail].mean(axis=1),
        "entropy_rise": _rise(signals["csd_entropy"]),
        "confidence_drop": signals["csd_confidence"][:, middle].max(axis=1)
        - signals["csd_confidence"][:, -1],
    }
    return features | _discriminants(features)


def why_no_scores(traced: Trajectories) -> str | None:
    """Why no sample of this model and task can be scored without its answer."""
    return OPEN_UNSCORED if traced.task.kind.open else traced.no_probe


def scorable(traced: Trajectories) -> Trajectories:
    """Only the samples that can be scored without their answer, which may be none."""
    return traced.only(traced.has_csd & (why_no_scores(traced) is None))


def signals_and_scores(traced: Trajectories) -> tuple[dict[str, Doubles], dict[str, Doubles]]:
    """`layer_signals` and `detection_scores` of `scorable` samples, over their own choices."""
    signals = layer_signals(traced.probe, traced.csd, traced.task.n_choices)
    return signals, scores_from_signals(signals, traced.task.offered(traced.samples).sum(axis=1))


def overprocessing_scores(
    scores: dict[str, Doubles], non_answer_mass: NDArray[Any]
) -> dict[str, Doubles]:
    """§3.4's detector and its two other terms. The z-scores are over the samples given."""
    mass = np.asarray(non_answer_mass, dtype=np.float64)
    terms = {
        "non_answer_rise": _rise(mass),
        "non_answer_tail": mass[:, tail_window(mass.shape[1])].mean(axis=1),
    }
    summed = [scores["entropy_rise"], scores["confidence_drop"], *terms.values()]
    return terms | {"overprocessing": np.sum([_z_score(term) for term in summed], axis=0)}


def predicts_fjc(csd_confidence: Doubles, non_answer_mass: NDArray[Any]) -> Bools:
    """§3.4's guess, from two [n, L] signals, of whether a joint-correct layer exists."""
    decodes = (csd_confidence > MIN_CONFIDENCE) & (non_answer_mass < MAX_NON_ANSWER_MASS)
    return np.asarray(decodes.any(axis=1))


def middle_window(n_layers: int) -> slice:
    """From a quarter of the depth up to the tail window, and never empty."""
    return slice(n_layers // 4, max(tail_window(n_layers).start, 1))


def _lens_features(
    lens: str, signals: dict[str, Doubles], n_answers: int | Ints
) -> dict[str, Doubles]:
    """What one lens gives alone: its entry of Table 26, Table 27, and its tail MaxConf."""
    flux, most = signals[f"{lens}_flux"], np.log(n_answers)
    n_layers = flux.shape[1]
    tail = tail_window(n_layers)
    entropy = signals[f"{lens}_entropy"][:, tail]
    return {
        f"{lens}_entropy": np.clip(entropy.mean(axis=1) / most, 0, 1),
        f"{lens}_confidence": signals[f"{lens}_confidence"][:, tail].mean(axis=1),
        f"{lens}_flux_peak": flux.max(axis=1) / (most / n_layers),
        f"{lens}_flux_integral": np.maximum(flux, 0).sum(axis=1) / most,
        f"{lens}_fluctuation": entropy.std(axis=1) / most,
        f"{lens}_stability": np.exp(-entropy.var(axis=1) / (most / (4 * n_layers)) ** 2),
    }


def _discriminants(features: dict[str, Doubles]) -> dict[str, Doubles]:
    """Equations 18-24, and the Boltzmann variant of Table 30."""
    h, delta, a = features["csd_entropy"], features["divergence"], features["agreement"]
    flux = features["csd_flux_integral"]
    rho = (1 - h) * (1 - delta) * a
    path = flux**PATH_ALPHA * features["csd_stability"] ** (1 - PATH_ALPHA)
    return {
        "rho": rho,
        "rho_path": rho * (1 + PATH_BETA * path),
        "rho_geo": np.exp(-(h + features["probe_entropy"] + delta) / 2),
        "mu": (1 - h) * delta * (1 - a),
        "omega": flux * a,
        "s_hat": np.maximum(features["csd_flux_peak"], 0),
    }


def _rise(signal: Doubles) -> Doubles:
    n_layers = signal.shape[1]
    tail, middle = signal[:, tail_window(n_layers)], signal[:, middle_window(n_layers)]
    return np.asarray(tail.mean(axis=1) - middle.mean(axis=1))


def _z_score(values: Doubles) -> Doubles:
    # Not std() == 0: rounding in the mean would blow a constant up to ±1.
    if not len(values) or np.ptp(values) == 0:
        return np.zeros_like(values)
    return np.asarray((values - values.mean()) / values.std())
