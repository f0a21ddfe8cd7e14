"""Draw the answer distributions."""

from brewlens.figures import theme
from brewlens.figures.answers import answer_heatmaps
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    distribution, summary = (parquet.read(job.input(name)) for name in ("distribution", "summary"))
    theme.save(answer_heatmaps(distribution, summary), job.output("answer_heatmap"))


run(main)
