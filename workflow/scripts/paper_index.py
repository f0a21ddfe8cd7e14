"""List the file that answers each figure and results table of the paper."""

from brewlens.report.paper.index import paper_index
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    empty = [
        str(path.relative_to(job.folder).with_suffix(".html"))
        for path in job.inputs("tables")
        if parquet.read(path).is_empty()
    ]
    index = paper_index(job.settings["claims"], job.settings["present"], empty)
    write_table(index, job.output("paper_index"), job.provenance(), links=("path", "also"))


run(main)
