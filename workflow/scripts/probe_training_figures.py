"""Draw the SGD training curves and their heatmap."""

from brewlens import tables
from brewlens.figures import theme
from brewlens.figures.probe_training import curves_figure, heatmap_figure
from brewlens.job import Job, run
from brewlens.task import read_task


def main(job: Job) -> None:
    task, _ = read_task(job.input("examples"))
    curves, chance = tables.read(job.input("curves")), 1 / len(task.answers)
    title = f"{job.wildcards['model']}, {task.title}"
    theme.save(curves_figure(curves, chance, title), job.output("probe_training"))
    theme.save(heatmap_figure(curves, chance, title), job.output("probe_training_heatmap"))


run(main)
