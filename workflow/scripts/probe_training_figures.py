"""Draw the SGD training curves and their heatmap."""

from brewlens.figures import theme
from brewlens.figures.probe_training import curves_figure, heatmap_figure
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    task, _ = read_task(job.input("examples"))
    curves, chance = parquet.read(job.input("curves")), 1 / len(task.answers)
    title = f"{job.wildcards['model']}, {task.title}"
    theme.save(curves_figure(curves, chance, title), job.output("probe_training"))
    theme.save(heatmap_figure(curves, chance, title), job.output("probe_training_heatmap"))


run(main)
