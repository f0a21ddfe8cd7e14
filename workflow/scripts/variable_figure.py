"""Draw where one model's variables are readable, and where it uses them."""

from brewlens.figures import theme
from brewlens.stages.figures import variable_figure
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    theme.save(variable_figure(job.results, job.wildcards["model"]), job.output("variable_curves"))


run(main)
