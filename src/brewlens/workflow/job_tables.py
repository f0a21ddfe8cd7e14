"""A job that delivers tables. It is apart from `job`, so that their look reruns no model."""

from brewlens.report.tables import write_table
from brewlens.stages.types import Made, Stage
from brewlens.workflow.job import Job, run


def run_stage(stage: Stage) -> None:
    run(lambda job: deliver(job, stage(job.results, job.settings)))


def deliver(job: Job, made: Made) -> None:
    tables = {name: frame for name, frame in made.items() if name in job.named_outputs}
    job.store({path: frame for path, frame in made.items() if path not in tables})
    provenance = job.provenance()
    for name, frame in tables.items():
        write_table(frame, job.output(name), provenance)
