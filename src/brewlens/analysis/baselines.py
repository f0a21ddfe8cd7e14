"""What can be predicted without a model, on the probes' own folds."""

import warnings
import zlib
from collections import Counter

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from brewlens.core.arrays import Bools, Ints
from brewlens.core.grouping import codes
from brewlens.core.task import Task
from brewlens.lenses.classes import Classes, why_unlearnable
from brewlens.lenses.folds import UNSCORED, scored_folds

Texts = list[str | None]


def baseline_predictions(
    task: Task, examples: pl.DataFrame, folds: pl.DataFrame, residual_class: bool = False
) -> pl.DataFrame:
    """`task`, `id`, and the answers that `majority` and `ngram` give for each scored sample.

    With `residual_class` the n-grams train on the residual rows, as the probe does. Their answer
    is null where they choose that class, and `classes` says how many they had: none where the
    answers are too rare to learn.
    """
    rows = examples.join(folds, on="id", maintain_order="left")
    if not residual_class:
        rows = rows.filter(~pl.col("residual"))
    classes, fold = Classes.of(task, rows), rows["fold"].to_numpy()
    configs, residual = codes(rows["config"]), rows["residual"].to_numpy()
    majority, ngram = np.full((2, rows.height), None)
    for k in scored_folds(fold):
        test = fold == k
        majority[test] = commonest(task, rows, configs, ~test & ~residual, test)
    if learnable := task.fixed or not why_unlearnable(rows):
        words = CountVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 3), lowercase=False)
        counts = words.fit_transform(rows["prompt"]).astype(np.float32)
        for k in scored_folds(fold):
            ngram[fold == k] = _ngram(classes, rows, counts, fold == k)
    predicted = rows.select(
        task=pl.lit(task.name),
        id="id",
        majority=pl.Series(majority.tolist(), dtype=pl.String),
        ngram=pl.Series(ngram.tolist(), dtype=pl.String),
        classes=pl.lit(learnable * (len(classes.texts) + int(residual.any())), pl.Int64),
    )
    return predicted.filter(fold != UNSCORED)


def commonest(task: Task, rows: pl.DataFrame, groups: Ints, train: Bools, asked: Bools) -> Texts:
    """For each `asked` row, its group's most common training answer among the row's choices.

    The counts of all groups break ties. An open answer's choices give it away, so they are unused.
    """
    if not task.kind.picks_choice:
        classes = Classes.of(task, rows)
        counts = np.zeros((groups.max() + 1, len(classes.texts)))
        np.add.at(counts, (groups[train], classes.labels(rows["answer"].filter(train))), 1)
        best = (counts + counts.sum(axis=0) / (counts.sum() + 1)).argmax(axis=1)
        return [classes.texts[label] for label in best[groups[asked]]]
    answers = rows["answer"].filter(train).to_list()
    within, overall = Counter(zip(groups[train].tolist(), answers, strict=True)), Counter(answers)
    # The last resort must not be the order of the list, which may put the answer first.
    return [
        max(own, key=lambda text: (within[group, text], overall[text], zlib.crc32(text.encode())))
        for group, own in zip(groups[asked].tolist(), task.choices(rows.filter(asked)), strict=True)
    ]


def _ngram(classes: Classes, rows: pl.DataFrame, counts: sparse.csr_matrix, test: Bools) -> Texts:
    # Most n-grams occur in one prompt only, and would take most of the time.
    prompts_with = counts[~test].getnnz(axis=0)
    common = counts[:, prompts_with >= min(2, prompts_with.max())]
    model = LogisticRegression(solver="newton-cg", tol=1e-3)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # It is no regression.
        model.fit(common[~test], classes.labels(rows["answer"].filter(~test)))
    task, asked = classes.task, rows.filter(test)
    if task.fixed:
        return task.texts_of(asked, model.predict(common[test]))
    probs = np.zeros((asked.height, 1, len(classes.texts)), np.float32)
    probs[:, 0, model.classes_] = model.predict_proba(common[test])
    return task.texts_of(asked, classes.among_choices(probs, asked)[:, 0].argmax(axis=1))
