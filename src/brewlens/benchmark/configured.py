"""Every task that a config names, without the workflow's rules."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from brewlens.benchmark.cruxeval.items import BUILT_IN_TEMPLATE, select_items
from brewlens.benchmark.cruxeval.task import cruxeval_task
from brewlens.benchmark.cue_bench import cue_generator
from brewlens.benchmark.own_generator import load_generator
from brewlens.benchmark.sampling import generate
from brewlens.core.config import CRUXEVAL_TASK
from brewlens.core.settings import Config, CruxevalSettings
from brewlens.core.task import Task
from brewlens.data.dataset import load_dataset


class Configured(NamedTuple):
    name: str
    make: Callable[[], tuple[Task, pl.DataFrame]]
    #: The seed that draws the task's examples.
    seed: int


def configured_tasks(config: Config) -> Iterator[Configured]:
    size, seed, largest = (
        config["benchmark"][key] for key in ("samples_per_config", "seed", "max_answer")
    )

    def generated(entry: Mapping[str, Any]) -> tuple[Task, pl.DataFrame]:
        return generate(load_generator(entry), size, seed)

    for name in config["tasks"]:
        yield Configured(name, partial(generate, cue_generator(name, largest), size, seed), seed)
    for entry in config["generators"]:
        yield Configured(entry["name"], partial(generated, entry), seed)
    for entry in config["datasets"]:
        yield Configured(entry["name"], partial(load_dataset, entry), entry["seed"])
    if (own := config["cruxeval"])["lenses"]:
        yield Configured(
            CRUXEVAL_TASK, lambda: cruxeval_task(cruxeval_items(own), own["seed"]), own["seed"]
        )


def cruxeval_items(settings: CruxevalSettings) -> pl.DataFrame:
    from brewlens.benchmark.cruxeval.download import fetch  # The hub's client is slow to import.

    data, template = settings["data"], settings["template"]
    return select_items(
        Path(data).expanduser() if data else fetch(),
        Path(template).expanduser() if template else BUILT_IN_TEMPLATE,
        settings["items"],
        settings["seed"],
    )
