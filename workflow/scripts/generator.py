"""Generate a task with the user's own function."""

from brewlens.benchmark.own_generator import load_generator
from brewlens.benchmark.sampling import generate
from brewlens.workflow.fingerprint import generator_digest, generator_file
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    entry = job.settings
    generator = load_generator(entry | {"dimensions": dict(entry["levels"])})
    job.require_as_planned(generator_file(entry), generator_digest(generator_file(entry)))
    task, examples = generate(generator, entry["samples_per_config"], entry["seed"])
    job.store_examples(task, examples)


run(main)
