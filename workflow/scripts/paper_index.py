"""List the file that answers each figure and results table of the paper."""

from brewlens import tables
from brewlens.export import write_table
from brewlens.job import RESULTS, Job, run
from brewlens.paper.index import paper_index


def main(job: Job) -> None:
    empty = [
        str(path.relative_to(RESULTS).with_suffix(".html"))
        for path in job.inputs("tables")
        if tables.read(path).is_empty()
    ]
    index = paper_index(job.settings["claims"], job.settings["present"], empty)
    write_table(index, job.output("paper_index"), job.provenance())


run(main)
