"""Draw the answer distributions."""

from brewlens import tables
from brewlens.figures import theme
from brewlens.figures.answers import answer_heatmaps
from brewlens.job import Job, run


def main(job: Job) -> None:
    distribution, summary = (tables.read(job.input(name)) for name in ("distribution", "summary"))
    theme.save(answer_heatmaps(distribution, summary), job.output("answer_heatmap"))


run(main)
