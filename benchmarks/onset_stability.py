"""How far onsets move when a finished run's folds are redrawn and its probes fitted again.

python -m benchmarks.onset_stability results value_tracking conditional [--draws 5]
"""

import argparse

import polars as pl

import brewlens
from brewlens.stages.findings import findings
from brewlens.stages.folds import folds
from brewlens.stages.outcomes import label_outcomes
from brewlens.stages.passes.probes import probes
from brewlens.storage import layout


def redrawn(folder: str, tasks: list[str], seed: int) -> pl.DataFrame:
    """The anchor's onsets with these tasks' folds from `seed`. The folder is only read."""
    results = brewlens.open_study(folder)._results
    settings, moved = results.settings, {}
    model, options = settings["anchor"], settings["probe"] | {"shuffled_control": False}
    for task in tasks:
        names = {"model": model, "task": task}
        results.store(
            "folds", folds(results, task, **settings["evaluation"] | {"seed": seed}), {}, task=task
        )
        results.store("probes", probes(results, **names, **options, seed=seed), {}, **names)
        labels = label_outcomes(results, **names, **settings["outcomes"])[layout.LABELS]
        moved[task] = labels["fpcl"].ne_missing(results.read(layout.LABELS, **names)["fpcl"]).mean()
    onsets = findings(results, settings | {"models": [model]})["lens_onsets"]
    return onsets.filter(pl.col("task").is_in(tasks)).select(
        "task", "lens", "^onset.*$", seed=seed, fpcl_moved=pl.col("task").replace_strict(moved)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--draws", type=int, default=5)
    given = parser.parse_args()
    found = pl.concat(redrawn(given.folder, given.tasks, seed) for seed in range(given.draws))
    print(found.sort("task", "lens", "seed").write_csv(float_precision=2))


if __name__ == "__main__":
    main()
