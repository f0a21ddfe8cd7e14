"""Fetch CRUXEval from the hub."""

import shutil

from brewlens.benchmark.cruxeval.download import fetch
from brewlens.core.files import atomic
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    cached = fetch()
    with atomic(job.output("data")) as scratch:
        shutil.copyfile(cached, scratch)


run(main)
