"""What the models wrote before their answers, and how often they were cut off."""

from typing import TypedDict

import polars as pl

from brewlens.analysis.columns import labelled
from brewlens.outcomes.priors import first_mention
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(TypedDict):
    models: list[str]
    reasoning: list[str]


def reasoning_table(results: Results, settings: _Settings) -> Frames:
    """A row for each model and each of the tasks under `reasoning`."""
    counted = every_reasoning(results, settings).group_by("model", "task", maintain_order=True)
    table = counted.agg(
        n=pl.len().cast(pl.Int64),
        cut_off=pl.sum("cut_off").cast(pl.Int64),
        cut_off_pct=100 * pl.mean("cut_off"),
        mean_tokens=pl.mean("tokens"),
        has_answer_pct=100 * pl.mean("has_answer"),
    )
    return {"reasoning": table}


def every_reasoning(results: Results, settings: _Settings) -> pl.DataFrame:
    """A row for each model and example. `has_answer` is whether the text has the true answer."""
    frames = []
    for model in settings["models"]:
        for task in settings["reasoning"]:
            written = results.read(layout.REASONING, model=model, task=task)
            pairs = zip(written["reasoning"], results.examples(task)["answer"], strict=True)
            has = pl.Series([first_mention(text, answer) >= 0 for text, answer in pairs])
            frames.append(labelled(written.with_columns(has_answer=has), model=model, task=task))
    return pl.concat(frames)


REASONING_TABLE = Stage(
    reasoning_table,
    _Settings,
    [Table("reasoning", Section.LENSES, "The reasonings, and how many hit their limit")],
    applies=lambda settings: settings["reasoning"],
)
