"""Sum up the run, for the terminal and for the report's opening view."""

from brewlens.core.files import write_text
from brewlens.report.summary.headline import headline
from brewlens.report.summary.page import summary_page
from brewlens.report.summary.text import summary_text
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    lines = headline(parquet.read(job.input("statistics")))
    write_text(summary_text(lines), job.output("text"))
    write_text(summary_page(lines, job.provenance()["models"], job.settings), job.output("page"))


run(main)
