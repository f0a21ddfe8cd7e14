"""Signals by layer, and scores by sample, that need no ground truth (§3.4, G.1, G.2, G.4.2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

from brewlens.core.arrays import Bools, Doubles, Ints
from brewlens.core.errors import BrewlensError
from brewlens.outcomes.taxonomy import tail_window
from brewlens.outcomes.trajectories import Trajectories

SMOOTHING_WINDOW = 7
SMOOTHING_ORDER = 3
#: With hundreds of answers, the lenses are taken a few samples at a time.
_VALUES_PER_BLOCK = 2_000_000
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
    return _scores(layer_signals(probe, csd, n_answers), n_answers)


def _scores(signals: dict[str, Doubles], n_answers: int | Ints) -> dict[str, Doubles]:
    """`detection_scores`, for a caller that already has the layer signals.

    Entropies are measured against `n_answers`, which may differ from sample to sample.
    """
    n_layers = signals["agreement"].shape[1]
    tail, middle = tail_window(n_layers), _middle_window(n_layers)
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
    return signals, _scores(signals, traced.task.offered(traced.samples).sum(axis=1))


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


def _middle_window(n_layers: int) -> slice:
    """The layers from a quarter of the depth up to the tail window. There is at least one."""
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
    tail, middle = signal[:, tail_window(n_layers)], signal[:, _middle_window(n_layers)]
    return np.asarray(tail.mean(axis=1) - middle.mean(axis=1))


def _z_score(values: Doubles) -> Doubles:
    # Not std() == 0: rounding in the mean would blow a constant up to ±1.
    if not len(values) or np.ptp(values) == 0:
        return np.zeros_like(values)
    return np.asarray((values - values.mean()) / values.std())


def layer_signals(probe: NDArray[Any], csd: NDArray[Any], n_answers: int) -> dict[str, Doubles]:
    """Equations 12-17 and MaxConf, each [n, L], from two lenses' [n, L, classes] probabilities."""
    p, c = _checked(probe, n_answers), _checked(csd, n_answers)
    if p.shape[:2] != c.shape[:2]:
        raise BrewlensError(
            f"The probe has {p.shape[0]} samples of {p.shape[1]} layers, and CSD {c.shape[0]} of "
            f"{c.shape[1]}. Both lenses must come from the same model and prompts."
        )
    count = 1 + c.size // _VALUES_PER_BLOCK
    blocks = [
        _signals(over_answers(ours, n_answers), over_answers(theirs, n_answers))
        for ours, theirs in zip(np.array_split(p, count), np.array_split(c, count), strict=True)
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _signals(p: Doubles, c: Doubles) -> dict[str, Doubles]:
    probe_entropy, csd_entropy = entropy(p), entropy(c)
    # Equation 14, written with entropies. Rounding can take it just out of range.
    divergence = np.clip(entropy((p + c) / 2) - (probe_entropy + csd_entropy) / 2, 0, np.log(2))
    return {
        "csd_entropy": csd_entropy,
        "probe_entropy": probe_entropy,
        "csd_confidence": c.max(axis=-1),
        "probe_confidence": p.max(axis=-1),
        "divergence": divergence,
        "agreement": (p.argmax(axis=-1) == c.argmax(axis=-1)).astype(np.float64),
        "csd_flux": -slope(csd_entropy),
        "probe_flux": -slope(probe_entropy),
        "divergence_velocity": slope(divergence),
    }


def _checked(probs: NDArray[Any], n_answers: int) -> NDArray[Any]:
    probs = np.asarray(probs)
    if probs.ndim != 3 or n_answers < 2 or probs.shape[-1] - n_answers not in (0, 1):
        raise BrewlensError(
            "A lens must be [samples, layers, classes], with two or more answers and at most one "
            f"residual class. Got shape {probs.shape} for {n_answers} answers."
        )
    return probs


def over_answers(probs: NDArray[Any], n_answers: int) -> Doubles:
    """A lens's distribution without its residual class."""
    # The floor makes a row uniform if the residual class took all of its mass.
    answers = np.maximum(probs[..., :n_answers].astype(np.float64), 1e-300)
    answers /= answers.sum(axis=-1, keepdims=True)
    return answers


def entropy(probs: Doubles) -> Doubles:
    """Equations 12-13, in nats, for positive probabilities."""
    return np.asarray(-np.einsum("...k,...k->...", probs, np.log(probs)))


def slope(signal: Doubles) -> Doubles:
    """Central differences of the smoothed signal (Equations 16-17), one-sided at both ends.

    With 5 or 6 layers the window is 5. A cubic passes through fewer points than that, so
    shallower models are not smoothed.
    """
    n_layers = signal.shape[1]
    if n_layers == 1:
        return np.zeros_like(signal)
    window = min(SMOOTHING_WINDOW, n_layers - 1 + n_layers % 2)
    if window > SMOOTHING_ORDER:
        # The filter is linear, so one small matrix serves every sample.
        signal = signal @ savgol_filter(np.eye(n_layers), window, SMOOTHING_ORDER, axis=1)
    return np.asarray(np.gradient(signal, axis=1))
