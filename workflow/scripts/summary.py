"""Sum up the run, for the terminal and for the report's opening view."""

from brewlens import tables
from brewlens.files import write_text
from brewlens.job import Job, run
from brewlens.summary.headline import headline
from brewlens.summary.page import summary_page
from brewlens.summary.text import summary_text


def main(job: Job) -> None:
    lines = headline(tables.read(job.input("statistics")))
    write_text(summary_text(lines), job.output("text"))
    write_text(summary_page(lines, job.provenance()["models"], job.settings), job.output("page"))


run(main)
