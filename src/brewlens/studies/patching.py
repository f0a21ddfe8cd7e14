"""`brewlens.patch`: a sweep that patches one site after another in users' pairs."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brewlens.core.chat_setting import ChatSetting, chat_of
from brewlens.core.errors import BrewlensError
from brewlens.data.pairs import read_pairs
from brewlens.data.roles import require_roles, role_names
from brewlens.data.rows import Source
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
from brewlens.engine.patching.pairs import Pair, encode_pairs, token_texts
from brewlens.engine.patching.run import Patched, patch_pairs

log = logging.getLogger(__name__)

#: The most results of one sweep, each a row of its table.
MAX_RESULTS = 20_000_000
#: A sweep that will take longer gets a warning.
_LONG_SECONDS = 1800
#: The tokens of the batch that is timed. A GPU shows its speed only on a large one.
_CPU_TOKENS, _GPU_TOKENS = 256, 4096
#: A sweep is timed only if it is this many times the timed batch, so the estimate costs little.
_WORTH_TIMING = 40


def patch(
    model: Any,
    pairs: Source,
    site: PatchSite = "head",
    positions: Positions = "last",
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
) -> pl.DataFrame:
    """Run each pair's `counterfactual` with one site at a time set to its value on `prompt`.

    `model` is what `load` takes or gives. `pairs` is a path, a frame or a list of dicts with
    `prompt`, `answer`, `counterfactual` and `counterfactual_answer`. An answer may be a list.

    - `site`: a "block"'s output, what "attention" or the "mlp" adds to the stream, a query "head",
      or a "neuron" of the MLP.
    - `positions`: the "last" token, "each" in turn, or "all" at once.
    - `direct`: all later attention and MLP outputs keep their unpatched values.
    - `direction`: "corrupt" runs `prompt` with the counterfactual's value.
    - `receivers`: (layer, head, "q", "k" or "v"), the only inputs that the site's change may reach.
    - `chat`: True, or a dict with a `system` prompt, a started `reply`, a `date` and variables for
      the template, puts plain prompts into the model's chat template. A prompt that is a list of
      messages goes there anyway.
    - `roles`: in place of `positions`, columns that hold a piece of each prompt, or "last". Each
      stands for its piece's last token, so the prompts may differ in length. The piece of the
      counterfactual is in `counterfactual_ROLE`, or else the same.
    - `layers`: the layers to sweep, if not all.
    - `metric`: "logit_diff", the logit of `answer` less that of `counterfactual_answer`;
      "prob_diff", the same for probabilities; or "kl", the divergence from the prompt's next-token
      distribution, which needs no answers.
    - `columns`: your header for any of ours, as for `read_examples`.
    - `separate_answers`: each answer begins a token, even where the tokenizer would join it to the
      prompt, as GPT-2's joins "00" to "17".

    Returns a row for each pair and site. `value` is the metric, at the first token that tells the
    answers apart. `effect` is 0 at the counterfactual's own value and 1 at the prompt's, and null
    for a pair that is not `told_apart`. docs/patching.md has the rest.
    """
    require_metric(metric)
    named = [] if roles is None else role_names(roles)
    experiment = Experiment(
        site, positions, direct, direction, receiver_list(receivers), layers=layers, roles=named
    )
    model, encoded, _ = encoded_pairs(model, pairs, metric, chat, columns, separate_answers, named)
    patched = run_experiment(model, encoded, experiment, metric)
    return effects_table(model, encoded, experiment, patched, metric)


def receiver_list(receivers: Sequence[Receiver] | None) -> list[Receiver]:
    if receivers is None:
        return []
    if not (found := list(receivers)):
        raise BrewlensError(
            "The list of receivers is empty, so no change could reach anything. Name one, such as "
            "[(9, 6, 'q')], or leave receivers out for the total effect."
        )
    return found


def encoded_pairs(
    model: Any,
    pairs: Source,
    metric: Metric = "logit_diff",
    chat: ChatSetting = None,
    columns: Mapping[str, str | None] | None = None,
    separate_answers: bool = False,
    roles: Sequence[str] = (),
) -> tuple[Model, list[Pair], list[str | None]]:
    """The loaded model, the pairs as its tokens, and their groups. Bad pairs stop it loading."""
    setting = chat_of(chat)
    rows = read_pairs(pairs, columns, setting, need_answers=metric != "kl").to_dicts()
    require_roles(rows, roles, ("prompt", "counterfactual"))
    names = [f"{index} ({row['where']})" for index, row in enumerate(rows)]
    model = load(model)
    with model.in_use():
        encoded = encode_pairs(model, rows, names, setting, separate_answers, roles)
    return model, encoded, [row.get("group") for row in rows]


def run_experiment(
    model: Model, encoded: Sequence[Pair], experiment: Experiment, metric: Metric
) -> Patched:
    """Patch the pairs, with a warning if that takes long or the model cannot tell them apart."""
    with model.in_use():
        sites = len(experiment.arms(model.structure).layer)
        if (results := sites * sum(map(experiment.rows_of, encoded))) > MAX_RESULTS:
            raise BrewlensError(
                f"This sweep has {results:,} results, and the limit is {MAX_RESULTS:,}. Give "
                "`layers`, a few `roles`, or fewer pairs."
            )
        warn_of_long_sweep(model, encoded, experiment)
        (patched,) = patch_pairs(model, encoded, experiment, metric=metric)
    if len(alike := np.flatnonzero(~patched.told_apart)):
        log.warning(
            "The model does not tell apart %d of %d pairs, such as pair %s: its %s is the same, "
            "within %.2g, on both prompts. They have no effect and count in no mean.",
            len(alike),
            len(encoded),
            encoded[alike[0]].name,
            METRIC_NAMES[metric],
            patched.rounding[alike[0]],
        )
    return patched


def effects_table(
    model: Model, pairs: Sequence[Pair], experiment: Experiment, patched: Patched, metric: Metric
) -> pl.DataFrame:
    """What `patch` returns. The columns `role` and `neuron` are there only if they were swept."""
    row, layer, unit = np.nonzero(~np.isnan(patched.by_row))
    order = np.lexsort((row, unit, layer, patched.pair[row]))
    cells = row, layer, unit = row[order], layer[order], unit[order]
    pair, place, roles = patched.pair[row], patched.position[row], experiment.roles
    values = pl.Series(patched.by_row[cells].astype(float))
    blank = pl.repeat(None, len(row), dtype=pl.Int64, eager=True)
    position, token = blank, blank.cast(pl.String)
    if roles or experiment.positions == "each":
        at = place
        if roles:
            at = np.array([[own.roles[role][0] for role in roles] for own in pairs])[pair, place]
        texts = pl.Series([text for own in pairs for text in token_texts(model, own.prompt)])
        starts = np.cumsum([0, *(len(own.prompt) for own in pairs)])
        position, token = pl.Series(at), texts.gather(starts[pair] + at)
    return pl.DataFrame(
        {
            "pair": pair,
            "layer": layer,
            **({"role": pl.Series(roles).gather(place)} if roles else {}),
            **({"neuron": unit} if experiment.site == "neuron" else {}),
            "head": unit if experiment.site == "head" else blank,
            "position": position,
            "logit_diff": values if metric == "logit_diff" else blank.cast(pl.Float64),
            "value": values,
            "effect": pl.Series(patched.effect_by_row[cells].astype(float), nan_to_null=True),
            "shift": patched.shift[pair].astype(float),
            "told_apart": patched.told_apart[pair],
            "token": token,
        }
    )


def warn_of_long_sweep(model: Model, pairs: Sequence[Pair], experiment: Experiment) -> None:
    """Estimate the sweep's time from its tokens and one timed batch. The model must be in use."""
    work = _tokens_to_compute(model, pairs, experiment)
    length = max(len(pair.prompt) for pair in pairs)
    budget = _GPU_TOKENS if model.structure.device.type == "cuda" else _CPU_TOKENS
    rows = max(1, budget // length)
    if work < _WORTH_TIMING * rows * length:
        return
    seconds = _seconds_per_token(model, pairs, rows, length)
    if work * seconds < _LONG_SECONDS:
        return
    options = []
    for setting, smaller in (
        ("positions='last'", replace(experiment, positions="last")),
        ("site='block'", replace(experiment, site="block")),
    ):
        cheaper = _tokens_to_compute(model, pairs, smaller)
        if cheaper < work / 2:
            options.append(f"{setting} ({_duration(cheaper * seconds)})")
    options += ["a few `roles`"] * (experiment.positions == "each") + ["fewer `layers`"]
    options += ["fewer pairs"] * (len(pairs) > 1) + ["shorter prompts that differ near their end"]
    log.warning(
        f"This sweep will take {_duration(work * seconds)} here: it is as much work as "
        f"{work:,.0f} tokens through the whole model. For less, use {', or '.join(options)}."
    )


def _tokens_to_compute(model: Model, pairs: Sequence[Pair], experiment: Experiment) -> float:
    """The sweep's work, as a number of tokens that go through every block."""
    spans = [span for pair in pairs for span in experiment.spans(pair)]
    layers = experiment.arms(model.structure).layer[:, 0]
    if model.engine_name != "fast":
        patched = float(len(layers) * sum(span.length for span in spans))
    elif experiment.direct and not experiment.receivers:
        patched = 0
    else:  # A pass joins at its own token, and about half-way through its own layer.
        depths = 1 - (layers + 0.5) / model.n_layers
        patched = float(depths.sum()) * sum(span.length - span.start for span in spans)
    passes = 2 if experiment.receivers else 1
    return 2 * sum(len(pair.prompt) for pair in pairs) + passes * patched


def _seconds_per_token(model: Model, pairs: Sequence[Pair], rows: int, length: int) -> float:
    """Time plain passes over shuffled tokens, which share no beginning that could be reused."""
    tokens = np.random.default_rng(0).choice(pairs[0].prompt, (rows, length)).tolist()
    start = time.perf_counter()
    model.engine.capture(tokens, tokens[0][:1])
    return (time.perf_counter() - start) / (rows * length)


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"about {seconds / size:,.0f} {unit}"
    return "a minute or two"
