"""CRUXEval-O as a task with open answers, for the lenses."""

import polars as pl

from brewlens.core.config import CRUXEVAL_TASK
from brewlens.core.task import Kind, Task
from brewlens.data.choices import with_other_answers
from brewlens.data.examples import example_frame
from brewlens.data.literals import parse_literal
from brewlens.data.program_key import text_key

#: It asks for a value, and holds neither the function nor its input.
QUESTION = "assert f(x) =="
_SUFFIX = "\n"


def cruxeval_task(items: pl.DataFrame, seed: int) -> tuple[Task, pl.DataFrame]:
    """Each of `select_items`' prompts goes on to the `==` of the model's own assertion."""
    rows = pl.DataFrame(
        {
            "id": item["id"],
            "prompt": f"{item['prompt']}assert f({item['input']}) ==",
            "question": QUESTION,
            "answer": item["output"].strip(),
            "residual": False,
            "program": text_key(item["code"]),
            "returns": type(parse_literal(item["output"])).__name__,
        }
        for item in items.iter_rows(named=True)
    ).with_columns(config="returns")
    rows = with_other_answers(rows, CRUXEVAL_TASK, _SUFFIX, seed)
    task = Task(
        CRUXEVAL_TASK,
        "CRUXEval-O",
        answers=(),
        answer_prefix=" ",
        answer_suffix=_SUFFIX,
        dimensions={"returns": sorted(set(rows["returns"]))},
        primary_dimension="returns",
        neutral_target=QUESTION,
        kind=Kind.OPEN,
        most_choices=max(rows["choices"].list.len()),
    )
    return task, example_frame(task, rows.iter_rows(named=True))
