"""How well a label can be guessed without the model, from the text that a token has seen."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from brewlens.analysis.baselines import baseline_predictions, commonest
from brewlens.core.arrays import Bools
from brewlens.core.grouping import codes
from brewlens.lenses.labels import Label

_WORD = re.compile(r"\w+|\S")


def text_hits(label: Label, seen: Sequence[str]) -> dict[str, Bools]:
    """By the name of a control, whether it is right on each scored row.

    N-grams do not know which word is the last, and drop those that one training row has alone. A
    probe can do better at both, so two look-ups give the commonest class of the rows with a word.
    """
    rows = label.rows.with_columns(prompt=pl.Series(seen), config=pl.lit(""))
    predicted = baseline_predictions(label.task, rows.drop("fold"), rows["id", "fold"])
    guesses = {
        "n-grams of the text": predicted["ngram"].to_numpy(),
        "the commonest class": predicted["majority"].to_numpy(),
    }
    words = [_WORD.findall(text) or [""] for text in seen]
    keys = {"that token's word": [own[-1] for own in words], "the rarest word": _rarest(words)}
    for name, own in keys.items():
        if len(set(own)) > 1:
            guess = np.full(rows.height, None)
            for test in label.held_out():
                guess[test] = commonest(label.task, rows, codes(own), ~test, test)
            guesses[f"a look-up of {name}"] = guess[label.scored]
    right = rows["answer"].to_numpy()[label.scored]
    return {name: guess == right for name, guess in guesses.items()}


def _rarest(words: list[list[str]]) -> list[str]:
    """Of each row's words, the rarest that another row has too."""
    rows_with = Counter(word for own in words for word in set(own))
    shared = ([word for word in own if rows_with[word] > 1] for own in words)
    return [min(own, key=lambda word: (rows_with[word], word), default="") for own in shared]
