"""Write the page for browsing single samples."""

from brewlens.core.files import write_text
from brewlens.stages.presenting.explorer import explorer
from brewlens.workflow.job import run

run(lambda job: write_text(explorer(job.results, job.settings), job.output("page")))
