"""Write the page for browsing single samples."""

from brewlens.explorer.content import content
from brewlens.explorer.page import page
from brewlens.files import write_text
from brewlens.job import RESULTS, Job, run
from brewlens.outcomes.taxonomy import Criteria


def main(job: Job) -> None:
    limit, criteria = job.settings["max_samples"], Criteria(**job.settings["outcomes"])
    shown = content(RESULTS, job.inputs("interventions"), limit, criteria)
    write_text(page(shown), job.output("page"))


run(main)
