"""Write the page for browsing single samples."""

from brewlens.core.files import write_text
from brewlens.outcomes.taxonomy import Criteria
from brewlens.report.explorer.content import content
from brewlens.report.explorer.page import page
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    limit, criteria = job.settings["max_samples"], Criteria(**job.settings["outcomes"])
    shown = content(RESULTS, job.inputs("interventions"), limit, criteria)
    write_text(page(shown), job.output("page"))


run(main)
