"""Which file of a run answers each figure and results table of the paper."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl


class Item(NamedTuple):
    about: str
    #: Keys of `_NEEDS`, or CUE-Bench tasks.
    needs: tuple[str, ...] = ()


_LOOPS = ("loop", "loop_unrolled")
_FIGURES = {
    1: Item("One trajectory of each outcome"),
    2: Item("Outcomes by task and by difficulty"),
    3: Item("FJC and brewing duration of each model", ("models",)),
    4: Item("Distribution of the answers"),
    5: Item("Training curves of the probes", ("convergence",)),
    6: Item("Probe accuracy by layer and epoch", ("convergence",)),
    7: Item("Outcomes of each model, and Resolved by size", ("series",)),
    8: Item("Patching, skipping and re-injection", ("causal",)),
    9: Item("Detection without the answer"),
    10: Item("Outcomes along each task's main difficulty"),
    11: Item("Loop against Loop-unrolled", _LOOPS),
    12: Item("Resolved of a model minus its base", ("pair",)),
    13: Item("Outcomes by size within a family", ("series",)),
    14: Item("FPCL against Resolved", ("models",)),
}
_SWEEPS = {
    "value_tracking": ("mechanism", "depth", "distractors"),
    "computing": ("structure", "steps", "operators"),
    "conditional": ("branch_type", "condition_type", "depth"),
    "function_call": ("mechanism", "depth", "distractors"),
    **dict.fromkeys(_LOOPS, ("body_type", "iterations", "init_offset")),
}
# Tables 2-5, 26 and 27 define the method and hold no result.
_TABLES = {
    1: Item("The models"),
    6: Item("Onsets and duration, models pooled"),
    7: Item("Threshold sweeps"),
    8: Item("Outcome shares by task"),
    9: Item("Onsets and duration by task"),
    10: Item("Accuracy of samples without an FJC"),
    11: Item("no_brewing by model and task"),
    12: Item("Outcome shares by model"),
    13: Item("Resolved and duration by size", ("series",)),
    14: Item("FPCL by model and task"),
    15: Item("Right outputs without an FJC"),
    16: Item("Right outputs without an FJC, by difficulty"),
    17: Item("Right outputs without an FJC, and answers written in the code"),
    18: Item("Right outputs without an FJC, and what the lenses show"),
    19: Item("Layer skipping", ("causal",)),
    20: Item("Late-layer sparsity", ("causal",)),
    21: Item("Re-injection", ("causal",)),
    22: Item("Patching around FJC", ("causal",)),
    23: Item("Directional ablation of the rewrite", ("rewrite",)),
    24: Item("Attention or MLP as the rewriter, by family", ("rewrite",)),
    25: Item("Transplants between loop twins", ("causal", *_LOOPS)),
    28: Item("AUC of single features"),
    29: Item("AUC of rho by model"),
    30: Item("Variants of rho"),
    31: Item("AUC of the four discriminants"),
    32: Item("The five-class rule"),
    33: Item("Leaving one lens out"),
    **dict(
        enumerate(
            (Item(f"{task} by {by}", (task,)) for task, each in _SWEEPS.items() for by in each), 34
        )
    ),
    52: Item("Ranges over the difficulty levels"),
    53: Item("A model and its base, by task", ("pair",)),
    54: Item("Resolved of a model minus its base", ("pair",)),
    55: Item("Resolved and mean duration by size", ("series",)),
    56: Item("Mean FPCL and outcome shares by size", ("series",)),
    57: Item("Outcomes of other architectures, by task", ("models",)),
    58: Item("Means over tasks, by architecture", ("models",)),
    59: Item("CRUXEval-O", ("cruxeval",)),
    60: Item("The models' layers and widths"),
}
ITEMS = {f"Figure {number}": item for number, item in _FIGURES.items()} | {
    f"Table {number}": item for number, item in _TABLES.items()
}
_NEEDS = {
    "models": "a second model",
    "series": "two models of one `family` that differ in `size`",
    "pair": "a model with a `base`",
    "causal": "a model under `causal.models`",
    "rewrite": "a model under `causal.rewrite.models`",
    "convergence": "`convergence.epochs` above 0",
    "cruxeval": "`cruxeval.enabled: true`",
}


def paper_index(
    claims: Mapping[str, Sequence[str]], present: Collection[str], empty: Collection[str]
) -> pl.DataFrame:
    """A row per item, with its first file in `path` and any others in `also`.

    `claims` maps items to delivered files, `present` holds the needs that this run meets, and
    `empty` the tables that have no rows. Paths are relative to results/.
    """

    def rows() -> Iterator[tuple[Any, ...]]:
        for name, item in ITEMS.items():
            files = claims.get(name, ())
            lacking = [need for need in item.needs if need not in present]
            wanted = [_NEEDS.get(need, f"the task {need}") for need in lacking]
            note = None
            if wanted:
                note = f"This run lacks {' and '.join(wanted)}."
            elif not files:
                note = "No output of this run answers it."
            elif files[0] in empty:
                note = "This run has no samples that qualify, so the table has no rows."
            paths = [_for_programs(file) for file in files]
            yield name, paths[0] if paths else None, note, item.about, " ".join(paths[1:]) or None

    columns = ("item", "path", "note", "about", "also")
    return pl.DataFrame(list(rows()), dict.fromkeys(columns, pl.String), orient="row")


def _for_programs(path: str) -> str:
    return f"{path.removesuffix('.html')}.csv" if path.startswith("tables/") else path
