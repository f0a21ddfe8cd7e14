"""The table of `make bench`: our time beside a baseline's, once their results agree."""

import argparse
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.measure import Measured, machine
from benchmarks.subjects import add_model_arguments, chosen_model
from brewlens.engine.model import Model

_COLUMNS = ["Stage", "Baseline", "Ours, ms", "First run, ms", "Baseline, ms", "Ratio", "Checks"]
HEADER = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"


def row(stage: str, baseline: str, ours: ArrayLike, theirs: float | None, *notes: str) -> None:
    """Times are seconds per sample, or per fit. `ours` may hold several runs, in order."""
    runs = np.atleast_1d(ours)
    first = f"{runs[0] * 1e3:,.2f}" if len(runs) > 1 else ""
    against = (
        ["", ""] if theirs is None else [f"{theirs * 1e3:,.2f}", f"{theirs / runs.min():.1f}×"]
    )
    cells = [stage, baseline, f"{runs.min() * 1e3:,.2f}", first, *against, "; ".join(notes)]
    print("|", " | ".join(cells), "|", flush=True)


def agreement(ours: np.ndarray, theirs: np.ndarray, allowed: float) -> str:
    difference = float(np.abs(ours - theirs).max())
    if not difference <= allowed:
        raise AssertionError(f"The results differ by {difference:.2g}; {allowed:.2g} is allowed.")
    return f"differ by {difference:.1e}"


def memory(ours: Measured, theirs: Measured) -> str:
    return f"peak {ours.peak_gb:.1f} against {theirs.peak_gb:.1f} GB"


def print_rows(
    description: str,
    add_arguments: Callable[[argparse.ArgumentParser], None],
    compare: Callable[[Model, argparse.Namespace], None],
) -> None:
    """The command of a benchmark that is a part of `make bench`."""
    parser = argparse.ArgumentParser(description=description)
    add_model_arguments(parser)
    add_arguments(parser)
    given = parser.parse_args()
    model = chosen_model(given)
    print(f"{model.record['id']}, {model.record['dtype']}; {machine()}\n\n{HEADER}")
    compare(model, given)
