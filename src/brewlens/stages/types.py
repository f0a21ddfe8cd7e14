"""What stages take and give."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from brewlens.storage.results import Results

#: The sections of the config that a stage reads, with `models` and `tasks` as lists of names.
Settings = Mapping[str, Any]
#: Frames by their path in `layout`, or by their name as a table.
Made = dict[str, pl.DataFrame]
#: A stage over all of a run's models and tasks.
Stage = Callable[[Results, Settings], Made]
