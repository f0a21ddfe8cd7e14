"""The paper's numbers beside this run's. Models are matched by their Hugging Face id."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from brewlens.core.task import POOLED

_WHERE = ["task", "dimension", "level", "metric"]
_OURS = ["value", "ci_low", "ci_high", "n", "control", "control_kind"]
#: Metrics that say nothing about another model, or about a run of another size.
_SIZES = r"^(n|op_n|n_layers|n_features)$|_count$|_ci_(low|high)$"
_CRUXEVAL = "Table 59"


class OurRun(NamedTuple):
    #: Name -> id, of the models that went through the lenses and of those that only ran CRUXEval.
    models: Mapping[str, str]
    extra_models: Mapping[str, str]
    #: The CUE-Bench families among the tasks, and all the tasks.
    families: Collection[str]
    tasks: Collection[str]


def read_published(path: Path) -> pl.DataFrame:
    """Columns `table` ("Table 8"), `id`, `task`, `dimension`, `level`, `metric`, `published`."""
    return pl.read_csv(path, infer_schema=False).select(
        pl.format("Table {}", "table").alias("table"),
        pl.col("model").alias("id"),
        *_WHERE,
        published=pl.col("value").cast(pl.Float64),
    )


def against_paper(published: pl.DataFrame, ours: pl.DataFrame, run: OurRun) -> pl.DataFrame:
    """Every published value of a configured model, with ours and `difference` = ours - published.

    Where ours pools other tasks or models than the paper does, a note replaces the difference.
    """
    studied = _studied(published)
    pooled = {POOLED: POOLED} if _keys(run.models) <= studied else {}
    names = {**run.models, **run.extra_models, **pooled}
    matched = pl.DataFrame({"model": list(names), "key": [id_.lower() for id_ in names.values()]})
    is_cruxeval = pl.col("table") == _CRUXEVAL
    rows = (
        matched.join(
            published.with_columns(key=pl.col("id").str.to_lowercase()),
            on="key",
            maintain_order="left_right",
        )
        .filter(is_cruxeval | pl.col("model").is_in([*run.models, POOLED]))
        .filter(pl.col("task").is_in([*run.families, POOLED]))
        .join(ours, on=["model", *_WHERE], how="left", nulls_equal=True, maintain_order="left")
    )
    other_tasks = pl.lit(not _same_tasks(published, run)) & pl.col("task").eq(POOLED)
    other_tasks &= ~is_cruxeval & pl.col("metric").ne("n_layers")
    fewer_models = len(run.models) != len(studied) or _keys(run.models) != studied
    note = (
        pl.when(pl.col("value").is_null())
        .then(pl.lit("This run has no such value."))
        .when(other_tasks)
        .then(pl.lit("Ours pools other tasks than the paper's six."))
        .when(pl.col("model").eq(POOLED) & fewer_models)
        .then(pl.lit(f"Ours pools {len(_keys(run.models))} of the paper's {len(studied)} models."))
    )
    difference = pl.when(note.is_null()).then(pl.col("value") - pl.col("published"))
    return rows.with_columns(difference=difference, note=note).select(
        "table", "model", *_WHERE, "published", *_OURS[:3], "difference", *_OURS[3:], "id", "note"
    )


def published_context(published: pl.DataFrame, ours: pl.DataFrame, run: OurRun) -> pl.DataFrame:
    """For each model that the paper did not study: ours, and what it gives for its own models.

    These are other models' numbers, so no difference is taken.
    """
    studied = _studied(published)
    others = [name for name, id_ in run.models.items() if id_.lower() not in studied]
    # The paper repeats some values in several tables, and pools its models in a few.
    values = published.unique(["id", *_WHERE], keep="first", maintain_order=True).filter(
        ~pl.col("metric").str.contains(_SIZES),
        pl.col("id").ne(POOLED) | pl.col("id").eq(POOLED).all().over(_WHERE),
    )
    whose = pl.col("id").first().replace(POOLED, f"{len(studied)} models pooled")
    ranges = values.group_by(_WHERE, maintain_order=True).agg(
        table=pl.col("table").first(),
        published_for=pl.when(pl.len() > 1).then(pl.format("{} models", pl.len())).otherwise(whose),
        published_min=pl.col("published").min(),
        published_median=pl.col("published").median(),
        published_max=pl.col("published").max(),
    )
    comparable = pl.col("task").is_in([*run.families, *[POOLED] * _same_tasks(published, run)])
    rows = ranges.filter(comparable | pl.col("table").eq(_CRUXEVAL)).join(
        ours.filter(pl.col("model").is_in(others)),
        on=_WHERE,
        nulls_equal=True,
        maintain_order="left",
    )
    return rows.select("table", "model", *_WHERE, *_OURS, "^published_.*$").sort(
        pl.col("model").cast(pl.Enum(others)), maintain_order=True
    )


def _studied(published: pl.DataFrame) -> set[str]:
    """The ids that the paper put through the lenses. The hub ignores letter case."""
    ids = published.filter(pl.col("table") != _CRUXEVAL)["id"].str.to_lowercase()
    return set(ids) - {POOLED}


def _keys(models: Mapping[str, str]) -> set[str]:
    return {id_.lower() for id_ in models.values()}


def _same_tasks(published: pl.DataFrame, run: OurRun) -> bool:
    return set(run.families) == set(run.tasks) == set(published["task"]) - {POOLED}
