"""Count the labels that differ between two runs on the same samples, such as two dtypes."""

import argparse
from pathlib import Path

import polars as pl

from brewlens import BrewlensError
from brewlens.storage import parquet

LABELS = ("output", "fpcl", "fjc", "outcome")


def label_changes(first: Path, second: Path) -> pl.DataFrame:
    """A row for each task of `second`: its samples, and how many have each label changed."""
    rows = []
    for path in sorted(second.glob("*.parquet")):
        one, other = (parquet.read(folder / path.name).sort("id") for folder in (first, second))
        if not one["id"].equals(other["id"]):
            raise BrewlensError(f"The runs scored other samples of {path.stem}. Use one benchmark.")
        changed = {name: one[name].ne_missing(other[name]).sum() for name in LABELS}
        rows.append({"task": path.stem, "n": one.height, **changed})
    if not rows:
        raise BrewlensError(f"{second} holds no labels. Give a run's results/outcomes/MODEL.")
    return pl.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs=2, type=Path, metavar="results/outcomes/MODEL")
    print(label_changes(*parser.parse_args().folders).write_csv(), end="")
