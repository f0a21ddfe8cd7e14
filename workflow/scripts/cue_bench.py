"""Generate one CUE-Bench task."""

from dataclasses import asdict

from brewlens.benchmark.cue_bench import cue_generator
from brewlens.benchmark.sampling import generate
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    generator = cue_generator(job.wildcards["task"], job.settings["max_answer"])
    task, examples = generate(generator, job.settings["samples_per_config"], job.settings["seed"])
    provenance = job.provenance(task=asdict(task), seed=job.settings["seed"])
    parquet.write(examples, job.output("examples"), provenance)


run(main)
