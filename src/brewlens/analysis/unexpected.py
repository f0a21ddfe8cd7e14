"""Why are some samples answered correctly with no FJC? The three hypotheses of E.9.

Each function takes the rows of `outcomes.parquet` that have CSD and no FJC, no_brewing included.
Fisher's test and χ² treat samples as independent, so p can be too small where programs repeat.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from scipy import stats

from brewlens.core.arrays import Ints
from brewlens.core.task import POOLED, Task

Benchmark = Mapping[str, tuple[Task, pl.DataFrame]]

_COMMENT_OR_DOCSTRING = re.compile(r'#[^\n]*|""".*?"""|\'\'\'.*?\'\'\'', re.DOTALL)
_INDICATORS = {
    "fpcl_exists": pl.col("fpcl").is_not_null(),
    "csd_last_correct": pl.col("csd_last_correct"),
    "fpcl_exists_and_csd_last_correct": pl.col("fpcl").is_not_null() & pl.col("csd_last_correct"),
    "no_brewing": pl.col("fpcl").is_null(),
}


def by_difficulty(outcomes: pl.DataFrame, benchmark: Benchmark) -> pl.DataFrame:
    """H1, Table 16: accuracy at each level of the primary dimension, and χ² across the levels."""
    rows = []
    for model, name, part in _without_fjc(outcomes):
        task, examples = benchmark[name]
        if (dimension := task.primary_dimension) is None:
            continue
        part = part.select("id", "correct").join(examples.select("id", level=dimension), on="id")
        levels = task.dimensions[dimension]
        correct = [part.filter(pl.col("level") == level)["correct"] for level in levels]
        counts = np.array([[each.sum(), (~each).sum()] for each in correct])
        test = _chi_squared(counts[counts.any(axis=1)])
        for level, (right, wrong) in zip(levels, counts.tolist(), strict=True):
            found = right + wrong, right, _percent(right, right + wrong)
            rows.append((model, name, dimension, str(level), *found, *test))
    return _frame(
        rows,
        texts=["model", "task", "dimension", "level"],
        counts=["n", "n_correct"],
        numbers=["accuracy_pct", "chi_squared", "p", "smallest_expected"],
    )


def by_literal(outcomes: pl.DataFrame, benchmark: Benchmark) -> pl.DataFrame:
    """H2, Table 17: is the answer written in the input more often where the output is correct?"""
    written = pl.concat(
        examples.select("id", task=pl.lit(name), answer_literal=_literals(examples))
        for name, (_, examples) in benchmark.items()
    )
    joined = outcomes.join(written, on=["task", "id"], maintain_order="left")
    return _contrasts(joined, {"answer_literal": pl.col("answer_literal")})


def by_lenses(outcomes: pl.DataFrame) -> pl.DataFrame:
    """H3, Table 18: what the probe and the last layer's CSD see in the two groups."""
    return _contrasts(outcomes, _INDICATORS)


def has_literal(text: str, answer: str) -> bool:
    """Does `answer` stand alone in `text`, and not inside a name or a longer number?

    >>> has_literal("f(x3, 30, 0.3)", "3"), has_literal("f(-3)", "3")
    (False, True)
    """
    return re.search(rf"(?<!\w)(?<!\d\.){re.escape(answer)}(?!\w|\.\d)", text) is not None


def _literals(examples: pl.DataFrame) -> pl.Series:
    found = []
    for code, prompt, question, answer in examples.select(
        "code", "prompt", "question", "answer"
    ).iter_rows():
        text = (
            prompt.removesuffix(question) if code is None else _COMMENT_OR_DOCSTRING.sub("", code)
        )
        found.append(has_literal(text, answer))
    return pl.Series(found, dtype=pl.Boolean)


def _without_fjc(outcomes: pl.DataFrame) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Each model and task with its rows that have CSD and no FJC, even if there are none."""
    wanted = pl.col("fjc").is_null() & pl.col("csd_last_correct").is_not_null()
    for (model, task), part in outcomes.group_by("model", "task", maintain_order=True):
        yield str(model), str(task), part.filter(wanted)


def _contrasts(outcomes: pl.DataFrame, indicators: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """Each indicator's rate among correct and among incorrect samples, with Fisher's exact test."""
    rows = []
    for (_,), one_model in outcomes.group_by("model", maintain_order=True):
        pooled = one_model.with_columns(task=pl.lit(POOLED))
        for model, task, part in _without_fjc(pl.concat([one_model, pooled])):
            groups = [part.filter(correct=correct) for correct in (True, False)]
            sizes = [group.height for group in groups]
            for name, indicator in indicators.items():
                hits = [group.filter(indicator).height for group in groups]
                rates = list(map(_percent, hits, sizes))
                table = [hits, np.subtract(sizes, hits)]
                p = float(stats.fisher_exact(table).pvalue) if all(sizes) else np.nan
                rows.append((model, task, name, *sizes, *rates, rates[0] - rates[1], p))
    return _frame(
        rows,
        texts=["model", "task", "indicator"],
        counts=["n_correct", "n_incorrect"],
        numbers=["correct_pct", "incorrect_pct", "difference_pp", "fisher_p"],
    )


def _chi_squared(counts: Ints) -> tuple[float, float, float]:
    if len(counts) < 2 or not counts.any(axis=0).all():
        return np.nan, np.nan, np.nan
    test = stats.chi2_contingency(counts, correction=False)
    return float(test.statistic), float(test.pvalue), float(test.expected_freq.min())


def _percent(count: int, n: int) -> float:
    return 100 * count / n if n else np.nan


def _frame(
    rows: Sequence[tuple[object, ...]], texts: list[str], counts: list[str], numbers: list[str]
) -> pl.DataFrame:
    kinds = (texts, pl.String), (counts, pl.Int64), (numbers, pl.Float64)
    schema = {name: kind for names, kind in kinds for name in names}
    return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)
