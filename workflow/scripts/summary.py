"""Sum up the run, for the terminal and for the report's opening view."""

from brewlens.core.files import write_text
from brewlens.stages.presenting.summary import summary
from brewlens.storage import layout
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    made = summary(job.results, job.settings)
    write_text(made[layout.SUMMARY_TEXT], job.output("text"))
    write_text(made[layout.SUMMARY_PAGE], job.output("page"))
    write_text(made[layout.VIEWER], job.output("viewer"))


run(main)
