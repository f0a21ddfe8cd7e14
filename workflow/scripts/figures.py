"""Draw the figures that a rule names as its outputs."""

from brewlens.figures import theme
from brewlens.stages.presenting.figures import figure
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    for name in job.named_outputs:
        if (path := job.output(name)).suffix == ".png":
            theme.save(figure(job.results, job.settings, name, **job.wildcards), path)


run(main)
