"""Fill a task's configurations from its generator, by rejection sampling (Appendix C.4)."""

import logging
from collections.abc import Mapping
from itertools import count, product
from random import Random
from typing import Any

import polars as pl

from brewlens.benchmark.execution import verify
from brewlens.benchmark.protocol import Program, Prompt, TaskGenerator
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.data.cells import COUNTERFACTUAL_COLUMNS
from brewlens.data.doubts import warn_of_unfair_answers
from brewlens.data.examples import (
    config_name,
    example_frame,
    last_line,
    warn_of_whole_prompt_targets,
)
from brewlens.data.own_task import RESERVED
from brewlens.data.program_key import program_key, text_key
from brewlens.data.records import column_name
from brewlens.data.spelling import shown

ATTEMPTS = 200

log = logging.getLogger(__name__)
_Levels = dict[str, str | int]
_Row = dict[str, Any]


def generate(
    generator: TaskGenerator, samples_per_config: int, seed: int
) -> tuple[Task, pl.DataFrame]:
    """The task and its examples. Each slot has its own seed, so a smaller run is a subset."""
    task = generator.task
    configs = [
        dict(zip(task.dimensions, levels, strict=True))
        for levels in product(*task.dimensions.values())
    ]
    rows = []
    for levels in configs:
        slots = (_fill(generator, seed, levels, i, False) for i in range(samples_per_config))
        filled = [row for row in slots if row]
        rows += filled
        if len(filled) < samples_per_config:
            log.warning(
                f"{task.name}: {samples_per_config - len(filled)} of {samples_per_config} slots of "
                f"{config_name(levels.values())} are empty after {ATTEMPTS} attempts each."
            )
    if not rows:
        raise BrewlensError(
            f"The generator of {task.name} gave no sample with an answer among "
            f"{shown(task.answers)}. Fix the generator, or its `answers` in the config."
        )
    if generator.residual:
        rows += _residual_rows(generator, seed, configs, round(len(rows) / len(task.answers)))
    examples = _with_own_columns(task, example_frame(task, rows), [row["#own"] for row in rows])
    warn_of_whole_prompt_targets(task, examples)
    warn_of_unfair_answers(task, examples)
    return task, examples


def _residual_rows(
    generator: TaskGenerator, seed: int, configs: list[_Levels], wanted: int
) -> list[_Row]:
    """Go round the configurations that can give an answer outside the set."""
    name = generator.task.name
    order = Random(f"{seed}/{generator.twins or name}").sample(configs, len(configs))
    first = [(levels, _fill(generator, seed, levels, 0, True)) for levels in order]
    able = [levels for levels, row in first if row]
    if unable := [config_name(levels.values()) for levels in configs if levels not in able]:
        log.info(f"{name}: no residual-class samples from {', '.join(unable)}.")
    rows = [row for _, row in first if row]
    for index in count(1):
        if len(rows) >= wanted:
            break
        more = [row for levels in able if (row := _fill(generator, seed, levels, index, True))]
        if not more:
            log.warning(f"{name}: only {len(rows)} of {wanted} residual-class slots were filled.")
            break
        rows += more
    return rows[:wanted]


def _fill(
    generator: TaskGenerator, seed: int, levels: _Levels, index: int, residual: bool
) -> _Row | None:
    task, config = generator.task, config_name(levels.values())
    slot = f"{config}/{'residual-' if residual else ''}{index:03d}"
    stream = f"{generator.twins or task.name}/{slot}"
    rng = Random(f"{seed}/{stream}")
    for _ in range(ATTEMPTS):
        sample = generator.draw(rng, residual, **levels)
        if sample is None:
            continue
        if not isinstance(sample, Program | Prompt):
            raise BrewlensError(
                f"The generator of {task.name} returned a {type(sample).__name__}. It must return "
                "a Program, a Prompt (both in brewlens.benchmark.protocol) or None."
            )
        if not isinstance(sample.prompt, str) or not sample.prompt.strip():
            raise BrewlensError(f"The generator of {task.name}: a prompt needs some text: {sample}")
        if (str(sample.answer) not in task.answers) == residual:
            return {
                "id": f"{task.name}/{slot}",
                "answer": str(sample.answer),
                "residual": residual,
                "config": config,
                "pair": stream if generator.twins else None,
                **_text_columns(sample),
                **levels,
                "#own": sample.columns,
            }
    return None


def _with_own_columns(
    task: Task, examples: pl.DataFrame, given: list[Mapping[str, object]]
) -> pl.DataFrame:
    """Add the samples' `columns`, as text. Residual samples, in no class, lose counterfactuals."""
    columns = []
    for name in dict.fromkeys(name for own in given for name in own):
        taken = name in {*RESERVED, *examples.columns, "choices", "messages"} - set(
            COUNTERFACTUAL_COLUMNS
        )
        if taken or name != column_name(str(name)):
            raise BrewlensError(
                f"The generator of {task.name} gives a column {name!r}. Use a name in lower case, "
                "without spaces, that is no dimension and none of brewlens's own columns."
            )
        cells = [None if own.get(name) is None else str(own[name]) for own in given]
        columns.append(pl.Series(name, cells, pl.String))
    examples = examples.hstack(columns)
    if paired := [name for name in COUNTERFACTUAL_COLUMNS if name in examples]:
        examples = examples.with_columns(pl.when(~pl.col("residual")).then(name) for name in paired)
        _require_counterfactuals(task, examples)
    return examples


def _require_counterfactuals(task: Task, examples: pl.DataFrame) -> None:
    for row in examples.iter_rows(named=True):
        prompt, answer = (row.get(name) for name in COUNTERFACTUAL_COLUMNS)
        usable = prompt and answer in task.answers and answer != row["answer"]
        if (prompt or answer) and not usable:
            raise BrewlensError(
                f"The generator of {task.name}, sample {row['id']}: a twin needs a "
                f"`counterfactual`, and a `counterfactual_answer` that is another of "
                f"{shown(task.answers)}. Give both, or neither."
            )


def _text_columns(sample: Program | Prompt) -> _Row:
    row = {"prompt": sample.prompt, "question": sample.question or last_line(sample.prompt)}
    if isinstance(sample, Prompt):
        return row | {
            "program": text_key(sample.prompt) if sample.group is None else str(sample.group)
        }
    verify(sample)
    key = program_key(sample.code)
    return row | {"code": sample.code, "result_var": sample.result_var, "program": key}
