"""Which samples an experiment takes, and who lends a state to its sham arm."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

T = TypeVar("T")

#: Samples whose states and edits are in memory at once.
CHUNK = 64


@dataclass(frozen=True)
class Sample:
    """An example as one model read it, with the outcome and onsets of its `answer`."""

    id: str
    prompt: str
    answer: str
    program: str
    output: str | None = None
    outcome: str | None = None
    fpcl: int | None = None
    fjc: int | None = None
    #: The prompt without code that patching writes into.
    neutral_prompt: str | None = None
    #: Where `answer` is false, and the outcome and onsets are that answer's: the sample as it is.
    original: "Sample | None" = None


def labelled_samples(
    examples: pl.DataFrame,
    labels: pl.DataFrame,
    prompts: Sequence[str],
    neutral_prompts: Sequence[str],
) -> list[Sample]:
    """The examples that have an outcome, in the order in which their states are stored.

    The two lists have each example's texts as the model reads them.
    """
    text = examples.select("id", "answer", "program").with_row_index()
    traced = labels.select("id", "output", "outcome", "fpcl", "fjc").drop_nulls("outcome")
    rows = text.join(traced, on="id", maintain_order="left").to_dicts()
    samples = []
    for row in rows:
        at = row.pop("index")
        samples.append(Sample(**row, prompt=prompts[at], neutral_prompt=neutral_prompts[at]))
    return samples


def shuffled(samples: Iterable[Sample], seed: int) -> list[Sample]:
    """The samples in a random order that depends only on their ids.

    Caps take from its start, so a larger one keeps what a smaller one took, and experiments
    overlap.
    """
    return sorted(samples, key=lambda sample: _digest(seed, "order", sample.id))


def generator(seed: int, purpose: str, sample: Sample) -> np.random.Generator:
    """Randomness that depends on the sample alone, not on what else is run."""
    return np.random.default_rng(_digest(seed, purpose, sample.id))


def donor_pool(samples: Sequence[Sample], seed: int, size: int = 256) -> list[Sample]:
    """A random pool whose states fit in memory, with every answer that occurs among `samples`."""
    ordered = shuffled(samples, seed)
    pool = ordered[:size]
    present = {sample.answer for sample in pool}
    missing = {sample.answer: sample for sample in ordered if sample.answer not in present}
    return [*pool, *missing.values()]


def pick_donor(sample: Sample, pool: Sequence[Sample], seed: int) -> int | None:
    """The position in `pool` of another sample with another answer, if there is one."""
    others = [
        i for i, other in enumerate(pool) if other.answer != sample.answer and other.id != sample.id
    ]
    return int(generator(seed, "donor", sample).choice(others)) if others else None


def chunks(items: Sequence[T], size: int = CHUNK) -> Iterator[Sequence[T]]:
    """Runs of nearly equal length, none longer than `size`."""
    count = math.ceil(len(items) / size)
    for i in range(count):
        yield items[i * len(items) // count : (i + 1) * len(items) // count]


def _digest(seed: int, purpose: str, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}/{name}".encode()).digest()[:8])
