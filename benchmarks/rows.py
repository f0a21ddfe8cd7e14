"""The table of `make bench`: our time beside a baseline's, once their results agree."""

import argparse
from collections.abc import Callable

import numpy as np

from benchmarks.measure import Measured, machine
from benchmarks.subjects import add_model_arguments, chosen_model
from brewlens.engine.model import Model

HEADER = "| Stage | Baseline | Ours, ms | Baseline, ms | Ratio | Checks |\n" + "|---" * 6 + "|"


def row(stage: str, baseline: str, ours: float, theirs: float, *notes: str) -> None:
    """Times are seconds per sample, or per fit."""
    cells = [stage, baseline, f"{ours * 1e3:,.2f}", f"{theirs * 1e3:,.2f}", f"{theirs / ours:.1f}×"]
    print("|", " | ".join([*cells, "; ".join(notes)]), "|", flush=True)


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
