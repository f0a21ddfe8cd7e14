"""Find the few connections that do a task, and test a circuit on pairs that it has not seen."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from brewlens.analysis.circuits import circuit_findings, edge_table, faithfulness_table
from brewlens.causal.circuits import FAITHFULNESS, Numbered, digest, find, numbered, trials
from brewlens.core.arrays import Ints
from brewlens.core.chat_setting import ChatSetting
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import view
from brewlens.data.rows import Source
from brewlens.engine.circuits import mib
from brewlens.engine.circuits.batch import taken_apart
from brewlens.engine.circuits.graph import Graph
from brewlens.engine.model import Model
from brewlens.engine.patching.metrics import Metric, require_metric
from brewlens.studies.patching import encoded_pairs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False, eq=False)
class CheckedCircuit:
    """A circuit's test, as `check_circuit` gives it. docs/circuits.md explains the columns."""

    #: A row for each pair: pair, value, prompt_value, counterfactual_value, error, kl and judges.
    pairs: pl.DataFrame
    #: The claims `sufficient` and `necessary`.
    findings: pl.DataFrame
    #: A row for the circuit and each control: arm, edges, n, faithfulness, low, high, error and kl.
    table: pl.DataFrame
    #: How many pairs were left out, since their two prompts have unequal lengths.
    left_out: int

    @property
    def faithfulness(self) -> float | None:
        """The circuit's mean value, where 0 is the counterfactuals' and 1 is the prompts'."""
        return cast(float | None, self.table.filter(arm="circuit")["faithfulness"].first())

    def figure(self, *, width: float | None = None) -> "Figure":
        """The circuit's faithfulness beside its controls. `width` is in inches, for print."""
        from brewlens.figures import circuits, theme

        return theme.at_width(width, circuits.arms_figure, self.table)

    def __repr__(self) -> str:
        return "\n".join(self.findings["sentence"])

    def _repr_html_(self) -> str:
        return view(self.figure(), *self.findings["sentence"])


@dataclass(frozen=True, repr=False, eq=False)
class Circuit:
    """What `find_circuit` and `load_circuit` give. A notebook shows its graph and its verdicts."""

    _chosen: mib.Chosen
    #: The circuit's test on the pairs that the search kept back. A circuit from a file has none.
    checked: CheckedCircuit | None = None

    @property
    def edges(self) -> pl.DataFrame:
        """A row for each edge, the strongest first: sender, receiver, score and frequency."""
        return edge_table(self._chosen)

    @property
    def nodes(self) -> list[str]:
        """The heads and MLPs that its edges join, in the order in which they run."""
        graph = self._chosen.graph
        names = (graph.nodes[node] for node in np.unique(graph.ends[:, self._chosen.edges]))
        return [name for name in names if name not in ("input", "logits")]

    @property
    def findings(self) -> pl.DataFrame:
        """The verdicts on the pairs that the search kept back."""
        return self._tested().findings

    def figure(self, max_edges: int = 120, *, width: float | None = None) -> "Figure":
        """The strongest edges, with the layers from the bottom up. `width` is in inches."""
        # Imported here because seaborn takes seconds that a script need not wait.
        from brewlens.figures import circuits, theme

        _require_whole("max_edges", max_edges, 1)
        return theme.at_width(width, circuits.graph_figure, self.edges, max_edges)

    def curve_figure(self, *, width: float | None = None) -> "Figure":
        """Faithfulness by size on the pairs that were kept back, beside random circuits."""
        from brewlens.figures import circuits, theme

        return theme.at_width(width, circuits.curve_figure, self._tested().table)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the circuit as MIB's JSON. Only a file that this method wrote is ever replaced."""
        mib.write(self._chosen, Path(path).expanduser())

    def _tested(self) -> CheckedCircuit:
        if self.checked is None:
            raise BrewlensError(
                "A circuit from a file has not been tested. Give it to `brewlens.check_circuit`."
            )
        return self.checked

    def __repr__(self) -> str:
        return self._heading() + (f"\n{self.checked!r}" if self.checked else "")

    def _repr_html_(self) -> str:
        verdicts = list(self.checked.findings["sentence"]) if self.checked else []
        return view(self.figure(), self._heading(), *verdicts)

    def _heading(self) -> str:
        size, total = len(self._chosen.edges), self._chosen.graph.n_edges
        return f"A circuit of {size:,} of {total:,} edges, among {len(self.nodes)} heads and MLPs."


def find_circuit(
    model: Any,
    pairs: Source,
    size: int | None = None,
    faithfulness: float | None = None,
    *,
    metric: Metric = "logit_diff",
    held_out: float = 0.25,
    tolerance: float = 0.2,
    seed: int = 0,
    chat: ChatSetting = None,
    columns: Mapping[str, str | None] | None = None,
    separate_answers: bool = False,
) -> Circuit:
    """The `size` edges that best carry the pairs' change, or the fewest that reach `faithfulness`.

    With neither, it is the fewest that reach 0.9. `model`, `pairs`, `metric`, `chat`, `columns` and
    `separate_answers` are as for `patch`.

    - `held_out`: the share of the pairs that take no part in the search, and judge its result.
      Pairs with one value in a column `group` stay on one side.
    - `tolerance`: the circuit is `sufficient` if its faithfulness is shown to lie so near to 1.
    """
    if size is not None and faithfulness is not None:
        raise BrewlensError("Give a `size` or a `faithfulness`, not both.")
    if size is None:
        faithfulness = FAITHFULNESS if faithfulness is None else faithfulness
        _require_share("faithfulness", faithfulness, "0.9")
    else:
        _require_whole("size", size, 1)
    if held_out != 0:
        _require_share("held_out", held_out, "0.25, or else 0")
    _require_settings(metric, tolerance, seed)
    model, usable, left_out = _read(model, pairs, metric, chat, columns, separate_answers)
    with taken_apart(model) as network:
        found = find(network, usable, metric, size, faithfulness, held_out, seed)
    return Circuit(found.chosen, _checked(found.trials, [], tolerance, left_out))


def check_circuit(
    model: Any,
    pairs: Source,
    circuit: Circuit | str | PathLike[str] | None = None,
    *,
    edges: Iterable[Sequence[str]] | pl.DataFrame | None = None,
    nodes: Iterable[str] | None = None,
    metric: Metric | None = None,
    tolerance: float = 0.2,
    seed: int = 0,
    chat: ChatSetting = None,
    columns: Mapping[str, str | None] | None = None,
    separate_answers: bool = False,
) -> CheckedCircuit:
    """Run each `prompt` with only a circuit's edges, and all others at the counterfactual's values.

    Give one of these three:

    - `circuit`: what `find_circuit` returned, or the path of a file in MIB's JSON format.
    - `edges`: (sender, receiver), as in [("input", "m0"), ("m0", "a9.h6<v>"), ("a9.h6", "logits")].
    - `nodes`: names such as ["m0", "a9.h6"], for all edges among them, `input` and `logits`.

    `metric` is by default the circuit's own, or else "logit_diff". The other arguments are those
    of `find_circuit`. Pairs that chose the circuit get their rows, and no say in its verdicts.
    """
    if sum(given is not None for given in (circuit, edges, nodes)) != 1:
        raise BrewlensError("Give exactly one of `circuit`, `edges` and `nodes`.")
    if isinstance(circuit, str | PathLike):
        circuit = load_circuit(circuit)
    if not isinstance(circuit, Circuit | None):
        raise BrewlensError(
            f"{circuit!r:.60} is no circuit. Give a list as `edges=[...]` or as `nodes=[...]`."
        )
    chosen = circuit._chosen if circuit else None
    metric = metric or cast(Metric, chosen.metric if chosen else "logit_diff")
    _require_settings(metric, tolerance, seed)
    model, usable, left_out = _read(model, pairs, metric, chat, columns, separate_answers)
    with taken_apart(model) as network:
        own = _edges_in(network.graph, chosen, edges, nodes)
        tried = trials(network, usable, own, metric, seed)
    seen = {each.group for each in usable if chosen and digest(each.pair) in chosen.chosen_by}
    chose = [each.place for each in usable if each.group in seen]
    if chose:
        log.warning(
            "%d of %d pairs chose this circuit, or share a group with one that did, and so do not "
            "judge it.",
            *(len(chose), len(usable)),
        )
    return _checked(tried, chose, tolerance, left_out)


def load_circuit(path: str | PathLike[str]) -> Circuit:
    """The circuit in a file of MIB's JSON format, as `Circuit.save` and other tools write it."""
    return Circuit(mib.read(Path(path).expanduser()))


def _read(
    model: Any,
    pairs: Source,
    metric: Metric,
    chat: ChatSetting,
    columns: Mapping[str, str | None] | None,
    separate_answers: bool,
) -> tuple[Model, list[Numbered], int]:
    """The loaded model, the pairs of equal length, and how many others there were."""
    model, encoded, groups = encoded_pairs(model, pairs, metric, chat, columns, separate_answers)
    usable = numbered(encoded, groups)
    if unequal := [pair for pair in encoded if not pair.aligned]:
        first = unequal[0]
        example = (
            f"pair {first.name} has {len(first.prompt)} and {len(first.counterfactual)} tokens"
        )
        if not usable:
            raise BrewlensError(
                "A circuit needs prompts as long as their counterfactuals, and none is: "
                f"{example}. Reword them so that both have as many tokens."
            )
        counts = len(unequal), len(encoded)
        log.warning("Leaving out %d of %d pairs for their unequal lengths: %s.", *counts, example)
    if all(each.pair.prompt == each.pair.counterfactual for each in usable):
        raise BrewlensError(
            "Every prompt is the same as its counterfactual, so no edge carries a change. Let the "
            "two differ in what the answer depends on."
        )
    return model, usable, len(unequal)


def _edges_in(graph: Graph, chosen: mib.Chosen | None, edges: Any, nodes: Any) -> Ints:
    if chosen is not None:
        own = chosen.graph
        if (own.n_layers, own.n_heads, own.width) != (graph.n_layers, graph.n_heads, graph.width):
            raise BrewlensError(
                f"The circuit is from a model with {own}, and this one has {graph}. Use the model "
                "that it was found in."
            )
        edges = own.names(chosen.edges)
    if isinstance(edges, pl.DataFrame) and {"sender", "receiver"} <= set(edges.columns):
        edges = edges.select("sender", "receiver").rows()
    name, given = ("nodes", nodes) if edges is None else ("edges", edges)
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise BrewlensError(f"`{name}` is {given!r:.40}. Give a list, even of one.")
    return np.unique(graph.edges_among(given) if edges is None else graph.edges_named(given))


def _checked(
    tried: pl.DataFrame, chose: Sequence[int], tolerance: float, left_out: int
) -> CheckedCircuit:
    judges = ~pl.col("pair").is_in(chose)
    pairs = tried.filter(arm="circuit").select(
        *("pair", "value", "prompt_value"),
        counterfactual_value="baseline_value",
        error=pl.col("value") - pl.col("prompt_value"),
        kl="kl",
        judges=judges,
    )
    judging = tried.filter(judges) if pairs["judges"].any() else tried
    findings = circuit_findings(judging, tolerance, left_out, chose=not pairs["judges"].any())
    return CheckedCircuit(pairs, findings, faithfulness_table(judging), left_out)


def _require_settings(metric: Any, tolerance: Any, seed: Any) -> None:
    require_metric(metric)
    _require_share("tolerance", tolerance, "0.2")
    _require_whole("seed", seed, 0)


def _require_whole(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BrewlensError(f"`{name}` is {value!r:.40}. Give a whole number from {least} on.")


def _require_share(name: str, value: Any, example: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise BrewlensError(
            f"`{name}` is {value!r:.40}. Give a number between 0 and 1, such as {example}."
        )
