"""One model's greedy answers to the CRUXEval-O prompts."""

import polars as pl

from brewlens import tables
from brewlens.engine.generation import complete
from brewlens.engine.workflow import load_for_job, model_record
from brewlens.job import Job, run


def main(job: Job) -> None:
    items, model = tables.read(job.input("subset")), load_for_job(job)
    limit = job.settings["max_new_tokens"]
    completions = complete(model, items["prompt"].to_list(), limit, stop="[/ANSWER]")
    frame = items.select(
        model=pl.lit(job.wildcards["model"]),
        id="id",
        expected="output",
        completion=pl.Series([completion.text for completion in completions]),
        ending=pl.Series([completion.ending for completion in completions]),
    )
    tables.write(frame, job.output("completions"), job.provenance(**model_record(job, model)))


run(main)
