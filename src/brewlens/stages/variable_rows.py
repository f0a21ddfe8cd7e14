"""A task's rows with the labels and roles that it declares, checked before any model runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from brewlens.core.chats import MESSAGES
from brewlens.data.cells import ANSWER_COLUMNS
from brewlens.data.dataset import own_cells
from brewlens.data.labelled import labelled_frame
from brewlens.data.roles import role_names
from brewlens.lenses.labels import Label
from brewlens.stages.settings import variables_of
from brewlens.stages.stage import Frames, PartStage
from brewlens.storage import layout
from brewlens.storage.results import Results


def variable_rows(
    results: Results,
    task: str,
    *,
    labels: Sequence[str],
    roles: Sequence[str],
    folds: int,
    dataset: Mapping[str, Any] | None,
) -> Frames:
    """`dataset` is the task's entry in `datasets`, if it has one.

    Its file is read again for the columns that examples do not keep, so that declaring a variable
    reruns no other stage.
    """
    spec = results.task(task)
    examples = results.examples(task).filter(~pl.col("residual"))
    examples = examples.cast(dict.fromkeys(spec.dimensions, pl.String))
    given = {} if dataset is None else own_cells(dataset)
    cells = []
    for row in examples.iter_rows(named=True):
        for name in ANSWER_COLUMNS:
            row[name] = row.get(name) and spec.written(row[name])
        own = given.get(row["id"], {"where": f"sample {row['id']}"})
        # A column of that name holds chats only if the examples kept it.
        own = {name: cell for name, cell in own.items() if name not in MESSAGES.values()}
        cells.append(own | row | {"group": row["program"]})
    rows = labelled_frame(cells, labels, role_names(roles))
    for name in labels:
        Label.in_folds(name, rows, folds, seed=0)
    return {layout.VARIABLE_ROWS: rows}


VARIABLE_ROWS = PartStage(
    variable_rows,
    lambda settings, names: {
        **variables_of(settings, names["task"]),
        "folds": settings["evaluation"]["folds"],
    },
)
