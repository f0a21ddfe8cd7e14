"""Each task's data, each model's files, and each tokenizer on each task."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import polars as pl

from brewlens.benchmark.configured import configured_tasks, cruxeval_items
from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Config, ModelEntry
from brewlens.core.task import Task
from brewlens.data.passages import passages
from brewlens.engine.loading.checkpoints import read_config
from brewlens.engine.loading.devices import default_dtype
from brewlens.engine.loading.download import ModelRecord, Size, access, fetch, file_options
from brewlens.engine.loading.load import load_tokens
from brewlens.engine.text.task_texts import check_task
from brewlens.lenses.folds import assign_folds
from brewlens.workflow.check.ledger import Ledger

Examples = list[tuple[Task, pl.DataFrame]]


@dataclass(frozen=True)
class AvailableModel:
    """One whose files can be had."""

    small_files: ModelRecord
    size: Size
    #: Of one example's hidden states. None are stored for CRUXEval's extra models.
    state_bytes: int


def check_tasks(ledger: Ledger, config: Config) -> Examples:
    tasks = []
    for name, make, _ in configured_tasks(config):
        with ledger.check(f"task {name}") as facts:
            task, examples = make()
            tasks.append((task, examples))
            assign_folds(task, examples, **config["evaluation"])
            facts.append(f"{examples.height:,} examples")
    if config["cruxeval"]["enabled"]:
        with ledger.check("CRUXEval"):
            cruxeval_items(config["cruxeval"])
    if text := config["tuned_lens"]["text"]:
        with ledger.check("text for the tuned lens") as facts:
            facts.append(f"{len(passages(Path(text), seed=0)):,} passages")
    return tasks


def check_models(
    ledger: Ledger, config: Config, tasks: Examples, local: bool
) -> dict[str, AvailableModel]:
    extra = config["cruxeval"]["extra_models"] * config["cruxeval"]["enabled"]
    models = {}
    for entry in [*config["models"], *cast(list[ModelEntry], extra)]:
        name, options, tokens = entry["name"], file_options(entry), None
        with ledger.check(f"model {name}") as facts:
            size, files = access(**options), fetch(**options, weights=False)
            tokens = load_tokens(**options, special_tokens=entry["special_tokens"])
            models[name] = AvailableModel(
                files, size, 0 if entry in extra else _states(entry, files, local)
            )
            facts.append(f"{size.total / 1e9:.1f} GB, {size.missing / 1e9:.1f} to download")
            if not local:
                _check_size(entry, size)
        for task, examples in tasks if tokens and entry not in extra else ():
            with ledger.check(f"tokens of {name} on {task.name}"):
                assert tokens
                check_task(tokens, task, examples, config["csd"]["target"])
    return models


def _states(entry: ModelEntry, files: ModelRecord, local: bool) -> int:
    shape = read_config(files, entry["trust_remote_code"]).get_text_config()
    device = entry["device"]
    automatic = default_dtype(device) if local or device == "cpu" else "bfloat16"
    dtype = automatic if entry["dtype"] == "auto" else entry["dtype"]
    return int(shape.num_hidden_layers * shape.hidden_size * (2 if dtype == "bfloat16" else 4))


def _check_size(entry: ModelEntry, size: Size) -> None:
    """A job's memory and GPUs follow `size`. Weights take at most four bytes each."""
    least, declared = size.total / 4e9, entry["size"] or 8
    if least > 1.25 * declared + 0.1:
        raise BrewlensError(
            f"{entry['name']} has at least {least:.1f} billion parameters, and its jobs would be "
            f"given room for {declared}. Set its `size`."
        )
