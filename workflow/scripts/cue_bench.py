"""Generate one CUE-Bench task."""

from dataclasses import asdict

from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.sampling import generate
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    task, examples = generate(CUE_BENCH[job.wildcards["task"]], **job.settings)
    provenance = job.provenance(task=asdict(task), seed=job.settings["seed"])
    parquet.write(examples, job.output("examples"), provenance)


run(main)
