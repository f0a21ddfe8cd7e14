"""Loop against unrolled (F.7): where the twins' logits part, and a transplant between them."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from brewlens.causal.attribution import attribute, one_hot
from brewlens.causal.intervention import Intervention
from brewlens.causal.samples import Sample, pick_donor, shuffled
from brewlens.causal.trials import Condition, Trial, layer_at
from brewlens.core.arrays import Floats
from brewlens.core.settings import CausalSettings, Grids, TwinSettings
from brewlens.core.task import Task
from brewlens.engine.edits import Edit, Site
from brewlens.storage.lens_files import list_column

if TYPE_CHECKING:
    from brewlens.engine.model import Model
    from brewlens.engine.passes.components import Components

#: The task whose samples are edited, and the one that lends them its states.
UNROLLED, LOOP = "loop_unrolled", "loop"
#: The lists are loop - unrolled by layer: the answer's logit, and each component's step in it.
SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["task", "id", "twin", "program"], pl.String()),
        **dict.fromkeys(["gap", "attention", "mlp"], pl.List(pl.Float32)),
        "reconstruction_error": pl.Float64(),
    }
)


class LoopPair(NamedTuple):
    loop: Sample
    unrolled: Sample


class Transplant(Intervention):
    """Does a loop's late MLP output put its unrolled twin right?"""

    name = "transplant"
    title = "a loop's MLP output in its unrolled twin"
    decoding = "vocabulary"
    shams = ("none", "random_donor")

    def primary(self, settings: Grids, targets: Collection[str]) -> Condition:
        """All the layers together, which is the target with the longer name."""
        return Condition(max(targets, key=len, default=""), None, "replace")

    def claimed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return originally(rows, right=False)


TRANSPLANT = Transplant()


def originally(rows: pl.DataFrame, right: bool) -> pl.DataFrame:
    """The rows of the twins that were right, or wrong, without an edit."""
    untouched = rows.filter(arm="none", correct_vocabulary=right).select("id")
    return rows.join(untouched, on="id", how="semi", maintain_order="left")


def eligible(
    loop: pl.DataFrame, unrolled: pl.DataFrame, settings: CausalSettings
) -> list[LoopPair]:
    """The twins among the two tasks' examples, in random order."""

    def by_pair(examples: pl.DataFrame) -> dict[str, Sample]:
        wanted = pl.col("body_type").is_in(settings["twins"]["body_types"]) & ~pl.col("residual")
        columns = "pair", "id", "prompt", "answer", "program"
        rows = examples.filter(wanted).select(columns).drop_nulls("pair").iter_rows()
        return {pair: Sample(*fields) for pair, *fields in rows}

    loops = by_pair(loop)
    twin_of = {one: loops[pair] for pair, one in by_pair(unrolled).items() if pair in loops}
    return [LoopPair(twin_of[sample], sample) for sample in shuffled(twin_of, settings["seed"])]


def conditions(settings: TwinSettings, n_layers: int) -> dict[Condition, list[int]]:
    """All the transplant's layers together, and the last of them alone."""
    layers = sorted({layer_at(depth, n_layers) for depth in settings["depths"]})
    return {
        Condition(" + ".join(f"layer {layer}" for layer in span), None, "replace"): span
        for span in (layers, layers[-1:])
    }


def gaps(
    model: "Model",
    task: Task,
    pairs: Sequence[LoopPair],
    loops: "Components",
    unrolled: "Components",
) -> pl.DataFrame:
    """A row for each pair, from the components of its two prompts."""
    answer_ids = model.answer_ids([pair.unrolled.prompt for pair in pairs], task.continuations)
    weights = one_hot([pair.unrolled.answer for pair in pairs], task.answers)
    ahead, behind = (attribute(model, parts, answer_ids, weights) for parts in (loops, unrolled))
    names = [(task.name, own.id, twin.id, own.program) for twin, own in pairs]
    return pl.DataFrame(names, schema=SCHEMA.names()[:4], orient="row").with_columns(
        list_column("gap", ahead.lens - behind.lens),
        list_column("attention", ahead.attention - behind.attention),
        list_column("mlp", ahead.mlp - behind.mlp),
        reconstruction_error=max(loops.error, unrolled.error),
    )


def trials(
    pairs: Sequence[LoopPair], loops: "Components", settings: CausalSettings
) -> Iterator[Trial]:
    """The loop's MLP output replaces the unrolled twin's. Donors are the other pairs' loops."""
    pool = [pair.loop for pair in pairs]
    spans = conditions(settings["twins"], loops.mlp.shape[1])
    for i, (twin, sample) in enumerate(pairs):
        arms: dict[str, tuple[Site, Floats, str]] = {
            "treatment": ("mlp", loops.mlp[i], twin.id),
            "attention": ("attention", loops.attention[i], twin.id),
        }
        if (other := pick_donor(sample, pool, settings["seed"])) is not None:
            arms["random_donor"] = "mlp", loops.mlp[other], pool[other].id
        for condition, layers in spans.items():
            yield Trial(sample, sample.prompt, condition, layers[0], "none", [])
            for arm, (site, outputs, donor) in arms.items():
                edits = [Edit(layer, "replace", outputs[layer], site=site) for layer in layers]
                yield Trial(sample, sample.prompt, condition, layers[0], arm, edits, donor=donor)
