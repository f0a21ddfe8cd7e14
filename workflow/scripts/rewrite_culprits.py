"""The component behind the late rewrite, model by model."""

from brewlens.figures import theme
from brewlens.figures.causal.rewrite import families_figure
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    summary = parquet.read(job.input("summary"))
    families = dict(zip(job.settings["models"], job.settings["families"], strict=True))
    figure = families_figure(summary, families, job.settings["gate"])
    theme.save(figure, job.output("rewrite_culprits"))


run(main)
