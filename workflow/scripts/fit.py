"""Run a stage that fits probes, on the GPU if the job was granted one."""

from brewlens.engine.loading.devices import require_granted_gpu
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    if job.settings.get("device") != "cpu" and job.settings.get("solver") != "sklearn":
        require_granted_gpu()
    job.store(job.function(job.results, **job.wildcards, **job.settings))


run(main)
