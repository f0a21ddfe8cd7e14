"""What the examples look like before any model sees them (Appendix C.5)."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats

from brewlens.core.grouping import row_codes
from brewlens.core.task import Task

#: A task, and its examples joined with the `fold` and `seen` columns of its folds.
Benchmark = tuple[Task, pl.DataFrame]

_EVALUATED = ~pl.col("residual") & pl.col("split").ne_missing("train")
_DISTRIBUTION = dict.fromkeys(["task", "title", "answer"], pl.String()) | {
    "n": pl.Int64(),
    "share": pl.Float64(),
}
_SEEN_SHARE = pl.col("seen").filter(pl.col("fold") >= 0).mean()


def answer_distribution(benchmarks: Sequence[Benchmark]) -> pl.DataFrame:
    """Figure 4, over the evaluated examples: neither residual nor in a training split.

    Where rows have their own choices, it counts the answer's place in the list. Open answers
    have no such classes, and no rows here.
    """
    frames = [pl.DataFrame(schema=_DISTRIBUTION)]
    for task, examples in benchmarks:
        if task.kind.open:
            continue
        counts = _answer_counts(task, examples)
        names = task.answers or [f"#{place + 1}" for place in range(task.n_choices)]
        columns = {"answer": names, "n": counts, "share": counts / counts.sum()}
        frames.append(pl.DataFrame({"task": task.name, "title": task.title, **columns}))
    return pl.concat(frames)


def benchmark_summary(benchmarks: Sequence[Benchmark]) -> pl.DataFrame:
    """Per task: sizes, χ² of the answers against uniform, and how often programs repeat."""
    frames = []
    for task, examples in benchmarks:
        chi2, p = _against_uniform(task, examples)
        frames.append(
            examples.select(
                pl.lit(task.name).alias("task"),
                *_counts(),
                configs=pl.col("config").n_unique().cast(pl.Int64),
                chi2=pl.lit(chi2, pl.Float64),
                chi2_p=pl.lit(p, pl.Float64),
            )
        )
    return pl.concat(frames)


def benchmark_configs(benchmarks: Sequence[Benchmark]) -> pl.DataFrame:
    """The counts of `benchmark_summary`, for each configuration."""
    return pl.concat(
        examples.group_by(pl.lit(task.name).alias("task"), "config", maintain_order=True).agg(
            _counts()
        )
        for task, examples in benchmarks
    )


def answer_association(benchmarks: Sequence[Benchmark]) -> pl.DataFrame:
    """How far each difficulty dimension gives the answer away."""
    rows = [
        {"task": task.name, "dimension": name} | _association(task, examples, name)
        for task, examples in benchmarks
        for name in task.dimensions
    ]
    measures = ("cramers_v", "independence_p", "pearson_r", "eta", "anova_p")
    schema = {"task": pl.String, "dimension": pl.String, "n": pl.Int64}
    return pl.DataFrame(rows, schema=schema | dict.fromkeys(measures, pl.Float64))


def _counts() -> list[pl.Expr]:
    counts = {
        "n": _EVALUATED.sum(),
        "n_train_split": (~pl.col("residual") & ~_EVALUATED).sum(),
        "n_residual": pl.col("residual").sum(),
        "programs": pl.col("program").filter(_EVALUATED).n_unique(),
    }
    named = [count.cast(pl.Int64).alias(name) for name, count in counts.items()]
    return [*named, _SEEN_SHARE.alias("seen_share")]


def _answer_counts(task: Task, examples: pl.DataFrame) -> NDArray[np.intp]:
    return np.bincount(task.labels_of(examples.filter(_EVALUATED)), minlength=task.n_choices)


def _against_uniform(task: Task, examples: pl.DataFrame) -> tuple[float | None, float | None]:
    if task.kind.open:
        return None, None
    offered = task.offered(examples.filter(_EVALUATED))
    expected = None if task.fixed else (offered / offered.sum(axis=1, keepdims=True)).sum(axis=0)
    used = offered.any(axis=0)
    counts = _answer_counts(task, examples)[used]
    test = stats.chisquare(counts, None if expected is None else expected[used])
    return float(test.statistic), float(test.pvalue)


def _association(task: Task, examples: pl.DataFrame, dimension: str) -> dict[str, float]:
    """The measures of association between answers and a dimension that these examples define."""
    evaluated = examples.filter(_EVALUATED)
    order = task.dimensions[dimension]
    ranks = np.array([order.index(level) for level in evaluated[dimension]])
    found: dict[str, float] = {"n": evaluated.height}
    classes = task.labels_of(evaluated)
    if task.kind.open:  # Its lists are in random order.
        classes = row_codes(evaluated, "answer")
    table = stats.contingency.crosstab(ranks, classes).count
    if min(table.shape) < 2:
        return found
    found["cramers_v"] = stats.contingency.association(table)
    found["independence_p"] = stats.chi2_contingency(table, correction=False).pvalue

    numbers = evaluated["answer"].cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return found
    values = numbers.to_numpy()
    levels = evaluated[dimension].to_numpy() if isinstance(order[0], int) else ranks
    found["pearson_r"] = stats.pearsonr(levels, values).statistic
    groups = [values[ranks == rank] for rank in np.unique(ranks)]
    within = sum(len(group) * group.var() for group in groups)
    found["eta"] = np.sqrt(max(0.0, 1 - within / (len(values) * values.var())))
    if within > 0:
        found["anova_p"] = stats.f_oneway(*groups).pvalue
    return found
