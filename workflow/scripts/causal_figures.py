"""One model's figures of the causal experiments, from the tables."""

from collections.abc import Callable

from matplotlib.figure import Figure

from brewlens.figures import theme
from brewlens.figures.causal.interventions import interventions_figure
from brewlens.figures.causal.rewrite import rewrite_figure
from brewlens.figures.causal.sparsity import sparsity_figure
from brewlens.figures.causal.twins import twins_figure
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run

FIGURES: dict[str, Callable[..., Figure]] = {
    "interventions": interventions_figure,
    "sparsity": sparsity_figure,
    "rewrite": rewrite_figure,
    "twins": twins_figure,
}


def main(job: Job) -> None:
    """Each figure's tables are the input of its name, in the order of its arguments."""
    model = job.wildcards["model"]
    for name in FIGURES.keys() & job.named_outputs.keys():
        frames = [parquet.read(path).filter(model=model) for path in job.inputs(name)]
        theme.save(FIGURES[name](model, *frames), job.output(name))


run(main)
