"""From trials to curves over the layers, and to the claims `readable` and `used`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brewlens.analysis.columns import with_ends
from brewlens.analysis.findings.bands import Band, clusters_of
from brewlens.analysis.findings.claims import ALPHA, Beats, Untestable, Wording
from brewlens.analysis.findings.family import beats, findings_of
from brewlens.analysis.findings.tails import LayerSearch
from brewlens.analysis.patch_effects import mean_effects
from brewlens.analysis.variables.trials import Trials, by_role

#: The controls of `used`, by their columns.
MOVE_CONTROLS = {
    "unedited": "no move",
    "random": "a random move as long",
    "third_class": "a move towards a third class",
    "opposite": "the opposite move",
}
_GIVE_TWINS = (
    "Give rows a twin's class and answer, in `counterfactual_LABEL` and `counterfactual_answer`."
)
_LAST_TOKEN = "At the last token, the move may write the answer itself, and not the variable."


def curves(trials: pl.DataFrame) -> pl.DataFrame:
    """A row for each label, role and layer. Bands are 95% ones, and hold at all layers at once."""
    parts = []
    for (label, role), tests in by_role(trials).items():
        read = tests["readable"]
        columns: dict[str, Any] = {"label": label, "role": role, "layer": read.layers}
        columns |= zip(("accuracy", "low", "high"), _band(read, "probe", True), strict=True)
        columns |= {"text": _best_text(read), "shuffled": read.hits["shuffled"].mean(axis=0)}
        if other := tests.get("transfer"):
            columns |= with_ends("transfer", _band(other, "probe"))
            columns["transfer_text"] = _best_text(other)
        if used := tests.get("used"):
            columns |= with_ends("followed", _band(used, "followed"))
            columns |= {k: used.hits[k].mean(axis=0) for k in MOVE_CONTROLS if k in used.hits}
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts, how="diagonal")


def patching_curves(effects: pl.DataFrame) -> pl.DataFrame:
    """`role`, `layer`, and the mean effect of patching there, with its 95% interval over pairs."""
    effects, n = effects.sort("row", maintain_order=True), effects["row"].n_unique()
    effect, shift = (effects[name].to_numpy().reshape(n, -1) for name in ("effect", "shift"))
    means = mean_effects(effect, shift[:, 0])
    means = means.select(patched="effect", patched_low="low", patched_high="high")
    return effects.head(means.height).select("role", "layer").hstack(means)


def variable_findings(
    trials: pl.DataFrame, unmovable: Mapping[str, str], smallest_effect: float = 5
) -> pl.DataFrame:
    """`label`, `role` and the columns of findings, for one family of claims.

    `unmovable` says why a label has no trials of `used`.
    """
    keys, claims = [], list[Beats | Untestable]()
    for (label, role), tests in by_role(trials).items():
        at = "the last token" if role == "last" else f"the token of `{role}`"
        keys.append((label, role))
        claims.append(_readable(tests["readable"], f"`{label}`", at))
        wording = Wording(
            "used",
            f"the model uses `{label}` at {at}",
            f"moving `{label}` at {at} does not carry the answer with it",
        )
        if label in unmovable or "used" in tests:
            keys.append((label, role))
            claims.append(
                _used(tests["used"], wording)
                if "used" in tests
                else Untestable(wording, unmovable[label], _GIVE_TWINS.replace("LABEL", label))
            )
    named = pl.DataFrame(keys, ["label", "role"], orient="row")
    return named.hstack(findings_of(claims, smallest_effect))


def _readable(trials: Trials, label: str, at: str) -> Beats:
    wording = Wording(
        "readable",
        f"a probe reads {label} at {at}, beyond what the text gives away",
        f"a probe reads no more of {label} at {at} than its controls do",
    )
    controls = {"shuffled labels": trials.hits["shuffled"], **_texts(trials)}
    subject = "at layer {layer} it is right on {rate}"
    claim = beats(wording, trials.hits["probe"], controls, trials.groups, subject, trained=True)
    return _at_its_layer(claim, trials)


def _used(trials: Trials, wording: Wording) -> Beats:
    controls = {name: trials.hits[k] for k, name in MOVE_CONTROLS.items() if k in trials.hits}
    subject = "moved at layer {layer}, it gives the other class's answer on {rate}"
    claim = beats(wording, trials.hits["followed"], controls, trials.groups, subject)
    own, other = (f"{100 * trials.hits[arm].mean():.1f}%" for arm in ("correct", "unedited"))
    notes = [f"With no move it gives the row's own answer on {own}, and the other on {other}."]
    notes += [_LAST_TOKEN] * bool(trials.at_end.any())
    return _at_its_layer(replace(claim, notes=notes), trials)


def _at_its_layer(claim: Beats, trials: Trials) -> Beats:
    """A claim counts layers from 0, and the trials may have skipped some."""
    return replace(claim, layer=trials.layers[claim.best_row])


def _texts(trials: Trials) -> dict[str, Any]:
    return {arm: hits for arm, hits in trials.hits.items() if hits.ndim == 1}


def _best_text(trials: Trials) -> float:
    return float(max(hits.mean() for hits in _texts(trials).values()))


def _band(trials: Trials, arm: str, trained: bool = False) -> list[pl.Series]:
    """The arm's rate at each layer, and its bounds. A single group says nothing about spread."""
    rate = clusters_of(trials.groups).mean(trials.hits[arm].astype(float))
    bounds = np.full((2, len(trials.layers)), np.nan)
    if len(set(trials.groups)) > 1:
        band = Band(rate.cross_fitted() if trained else rate)
        critical = LayerSearch(rate.influence).critical(ALPHA / 2)
        bounds = np.clip([band.low(critical), band.high(critical)], 0, 1)
    return [pl.Series(values, nan_to_null=True) for values in (rate.value, *bounds)]
