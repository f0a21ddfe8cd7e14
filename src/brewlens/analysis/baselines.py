"""What can be predicted without a model, on the probes' own folds."""

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from brewlens.analysis.intervals import codes
from brewlens.core.arrays import Bools, Ints
from brewlens.core.task import Task
from brewlens.lenses.folds import UNSCORED, scored_folds


def baseline_predictions(
    task: Task, examples: pl.DataFrame, folds: pl.DataFrame, residual_class: bool = False
) -> pl.DataFrame:
    """`task`, `id`, and the answers that `majority` and `ngram` give for each scored sample.

    With `residual_class` the n-grams train on the residual rows, as the probe does. Their answer
    is null where they choose that class, and `classes` says how many they had.
    """
    rows = examples.join(folds, on="id", maintain_order="left")
    if not residual_class:
        rows = rows.filter(~pl.col("residual"))
    labels, fold = task.labels(rows["answer"]), rows["fold"].to_numpy()
    configs, residual = codes(rows["config"]), rows["residual"].to_numpy()
    words = CountVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 3), lowercase=False)
    counts = words.fit_transform(rows["prompt"]).astype(np.float32)
    majority, ngram = np.zeros_like(labels), np.zeros_like(labels)
    for k in scored_folds(fold):
        held = fold == k
        majority[held] = _majority(configs, labels, ~held & ~residual)[configs[held]]
        ngram[held] = _ngram(counts[~held], labels[~held], counts[held])
    answers = pl.Series([*task.answers, None])
    predicted = rows.select(
        task=pl.lit(task.name),
        id="id",
        majority=answers.gather(majority),
        ngram=answers.gather(ngram),
        classes=pl.lit(len(task.answers) + int(residual.any()), pl.Int64),
    )
    return predicted.filter(fold != UNSCORED)


def _majority(configs: Ints, labels: Ints, train: Bools) -> Ints:
    """Each configuration's most common training answer. The task's own counts break ties."""
    counts = np.zeros((configs.max() + 1, labels.max() + 1))
    np.add.at(counts, (configs[train], labels[train]), 1)
    return np.asarray((counts + counts.sum(axis=0) / (counts.sum() + 1)).argmax(axis=1))


def _ngram(train: sparse.csr_matrix, labels: Ints, held: sparse.csr_matrix) -> Ints:
    # Most n-grams occur in one prompt only, and would take most of the time.
    prompts_with = train.getnnz(axis=0)
    common = prompts_with >= min(2, prompts_with.max())
    model = LogisticRegression(solver="newton-cg", tol=1e-3).fit(train[:, common], labels)
    return np.asarray(model.predict(held[:, common]))
