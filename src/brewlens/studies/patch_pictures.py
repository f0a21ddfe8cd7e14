"""The usual pictures of patching: layer × token, role or head, and where a head looks."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from brewlens.analysis.patch_effects import mean_effects
from brewlens.core.arrays import Floats
from brewlens.core.chat_setting import ChatSetting
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import view
from brewlens.core.sequences import shared_length
from brewlens.data.roles import role_names
from brewlens.data.rows import Source
from brewlens.engine.edits import FEEDS
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.engine.patching.experiment import (
    Direction,
    Experiment,
    PatchSite,
    Positions,
    Receiver,
)
from brewlens.engine.patching.metrics import METRIC_NAMES, Metric, require_metric
from brewlens.engine.patching.pairs import Pair, require_aligned, token_texts
from brewlens.engine.patching.pattern import head_pattern
from brewlens.engine.patching.run import Patched
from brewlens.engine.text.chats import Prompt
from brewlens.studies.patching import effects_table, encoded_pairs, receiver_list, run_experiment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SITES = {"attention": "attention output", "mlp": "MLP output"}
_POSITIONS = {"last": "at the last token", "each": "at each token", "all": "at all tokens"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PatchMap:
    """What `patch_map` gives. A notebook shows the map and its strongest sites."""

    #: A row for each site: layer, head, position (-1 is the last token), token, n, effect, low
    #: and high, and any role or neuron. Tokens before the first at which any pair differs have no
    #: effect, and no row.
    table: pl.DataFrame
    #: What `patch` returns.
    effects: pl.DataFrame
    #: What was patched, in words.
    title: str
    #: The effect of a site that does nothing: 0 in restoring, 1 in corrupting.
    unpatched: float
    metric: Metric = "logit_diff"

    def strongest(self, count: int = 10) -> pl.DataFrame:
        """The rows of `table` whose sites change most, either way."""
        change = (pl.col("effect") - self.unpatched).abs()
        return self.table.drop_nulls("effect").sort(-change, maintain_order=True).head(count)

    def figure(self, *, width: float | None = None) -> "Figure":
        """The map, beside the strongest sites. `width` is in inches, for print."""
        # Imported here because seaborn takes seconds that the terminal view need not wait.
        from brewlens.figures import patch_maps, theme

        drawn = self.table, self.strongest(), self.title, self.unpatched
        return theme.at_width(width, patch_maps.effect_map, *drawn)

    def _repr_html_(self) -> str:
        strongest = self.strongest()
        return view(self.figure(), strongest.select(own for own in strongest if own.count()))


@dataclass(frozen=True)
class AttentionPattern:
    layer: int
    head: int
    tokens: list[str]
    #: [tokens, tokens]: row i is where token i looks, and sums to 1.
    weights: Floats

    def figure(self, *, width: float | None = None) -> "Figure":
        """The weights as a map. `width` is in inches, for print."""
        from brewlens.figures import patch_maps, theme

        title = f"Head {self.layer}.{self.head}"
        return theme.at_width(width, patch_maps.attention_map, self.weights, self.tokens, title)

    def _repr_html_(self) -> str:
        return view(self.figure())


def patch_map(
    model: Any,
    pairs: Source,
    site: PatchSite = "block",
    positions: Positions | None = None,
    direct: bool = False,
    direction: Direction = "restore",
    receivers: Sequence[Receiver] | None = None,
    chat: ChatSetting = None,
    *,
    roles: Sequence[str] | None = None,
    layers: Sequence[int] | None = None,
    metric: Metric = "logit_diff",
    columns: Mapping[str, str | None] | None = None,
    separate_answers: bool = False,
) -> PatchMap:
    """`patch`, averaged over pairs with 95% intervals: layer × token, role, head or neuron.

    `positions` defaults to "each", or for heads and neurons to "last". Without `roles`, pairs are
    aligned at their ends. Each counts by the size of its shift, so that one that is barely told
    apart cannot dominate.
    """
    require_metric(metric)
    named = [] if roles is None else role_names(roles)
    positions = positions or ("last" if named or site in FEEDS else "each")
    experiment = Experiment(
        site, positions, direct, direction, receiver_list(receivers), layers=layers, roles=named
    )
    if site in FEEDS and (positions == "each" or len(named) > 1):
        raise BrewlensError(
            f"Layers, {site}s and tokens do not fit in one map. Use positions 'last' or 'all', or "
            "one role, or take the rows of `brewlens.patch`."
        )
    model, encoded, _ = encoded_pairs(model, pairs, metric, chat, columns, separate_answers, named)
    if positions == "each":
        require_aligned(model, encoded)
        _warn_of_templates(model, encoded)
    patched = run_experiment(model, encoded, experiment, metric)
    return PatchMap(
        _map_table(model, encoded, experiment, patched),
        effects_table(model, encoded, experiment, patched, metric),
        _title(experiment, metric, int(patched.told_apart.sum()), len(encoded)),
        float(direction == "corrupt"),
        metric,
    )


def _map_table(
    model: Model, pairs: Sequence[Pair], experiment: Experiment, patched: Patched
) -> pl.DataFrame:
    site, roles = experiment.site, experiment.roles
    layers = np.unique(range(model.n_layers) if experiment.layers is None else experiment.layers)
    effect = patched.effect[:, layers]
    if tokens := _tokens(model, pairs) if experiment.positions == "each" else []:
        unaligned, effect = effect, np.full((*effect.shape[:3], len(tokens)), np.nan, np.float32)
        for aligned, own, pair in zip(effect, unaligned, pairs, strict=True):
            ending = own[..., : len(pair.prompt)][..., -len(tokens) :]
            aligned[..., -ending.shape[2] :] = ending
    layer, unit, place = np.indices(effect.shape[1:]).reshape(3, -1)
    blank = pl.repeat(None, len(layer), dtype=pl.Int64, eager=True)
    sites = {
        "layer": layers[layer],
        **({"role": pl.Series(roles).gather(place)} if roles else {}),
        **({"neuron": unit} if site == "neuron" else {}),
        "head": unit if site == "head" else blank,
        "position": place - len(tokens) if tokens else blank,
        "token": pl.Series(tokens).gather(place) if tokens else blank.cast(pl.String),
    }
    return pl.DataFrame(sites).hstack(mean_effects(effect.reshape(len(pairs), -1), patched.shift))


def attention_pattern(model: Any, prompt: Prompt, layer: int, head: int) -> AttentionPattern:
    """The attention weights of one query head on `prompt`."""
    model = load(model)
    (tokens,) = model.encode([prompt], ["for the attention pattern"])
    weights = head_pattern(model, tokens, layer, head)
    return AttentionPattern(layer, head, token_texts(model, tokens), weights)


def _warn_of_templates(model: Model, pairs: Sequence[Pair]) -> None:
    """Warn where a column of the map would hold one pair's changed token and another's wording."""

    def ending(pair: Pair) -> list[int]:
        """The tokens after the last one in which the two prompts differ."""
        shared = shared_length([pair.prompt[::-1], pair.counterfactual[::-1]])
        return pair.prompt[len(pair.prompt) - shared :]

    (first, usual), *others = [
        (pair, ending(pair)) for pair in pairs if pair.prompt != pair.counterfactual
    ] or [(pairs[0], [])]
    for pair, own in others:
        if len(own) != len(usual) or 2 * np.not_equal(own, usual).sum() > max(2, len(own)):
            log.warning(
                f"The pairs follow several templates: after its change, pair {first.name} goes on "
                f"{model.tokens.text(*usual)!r:.60} and pair {pair.name} "
                f"{model.tokens.text(*own)!r:.60}. The map aligns them at their ends, so a column "
                "averages unlike tokens under one pair's label. Name the tokens that correspond "
                "with `roles`, or make one map for each template."
            )
            return


def _tokens(model: Model, pairs: Sequence[Pair]) -> list[str]:
    """A label for each token from the earliest difference on, from the pair that has it."""
    pair = max(pairs, key=lambda pair: len(pair.prompt) - pair.first_difference)
    start = min(pair.first_difference, len(pair.prompt) - 1)
    both = (token_texts(model, tokens[start:]) for tokens in (pair.prompt, pair.counterfactual))
    return [own if own == other else f"{own}|{other}" for own, other in zip(*both, strict=True)]


def _title(experiment: Experiment, metric: Metric, told_apart: int, pairs: int) -> str:
    verb = "restoring" if experiment.direction == "restore" else "corrupting"
    path = ", ".join(f"{layer}.{head} {letter}" for layer, head, letter in experiment.receivers)
    roles = experiment.roles
    where = "at each role" if len(roles) > 1 else f"at {roles[0]}" if roles else ""
    return (
        f"{'Direct effect' if experiment.direct else 'Effect'} of {verb} one "
        f"{_SITES.get(experiment.site, experiment.site)} "
        f"{where or _POSITIONS[experiment.positions]}"
        f"{'' if metric == 'logit_diff' else f', by {METRIC_NAMES[metric]}'}"
        f"{f', through {path}' if path else ''} ({told_apart} of {pairs} pairs told apart)"
    )
