"""Fetch CRUXEval from the hub."""

import shutil

from brewlens.cruxeval.download import fetch
from brewlens.files import atomic
from brewlens.job import Job, run


def main(job: Job) -> None:
    cached = fetch()
    with atomic(job.output("data")) as scratch:
        shutil.copyfile(cached, scratch)


run(main)
