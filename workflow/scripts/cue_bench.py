"""Generate one CUE-Bench task."""

from brewlens.benchmark.cue_bench import cue_generator
from brewlens.benchmark.sampling import generate
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    generator = cue_generator(job.wildcards["task"], job.settings["max_answer"])
    task, examples = generate(generator, job.settings["samples_per_config"], job.settings["seed"])
    job.store_examples(task, examples)


run(main)
