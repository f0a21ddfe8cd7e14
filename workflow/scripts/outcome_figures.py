"""Draw one model's trajectories, outcome shares, difficulty sweeps and controls."""

from brewlens.figures import theme
from brewlens.figures.controls import outcome_controls
from brewlens.figures.difficulty import difficulty_scaling, loop_syntax
from brewlens.figures.flows import outcome_flows
from brewlens.figures.trajectories import outcome_trajectories
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.typical import typical_samples
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    model = job.wildcards["model"]
    statistics = parquet.read(job.input("statistics")).filter(model=model)
    stored = [read_task(path) for path in job.inputs("examples")]
    tasks = {task.name: task for task, _ in stored}
    labels = parquet.read(job.input("outcomes")).filter(model=model)
    typical = typical_samples(RESULTS, labels, {task.name: rows for task, rows in stored})
    figure = outcome_trajectories(model, typical, Criteria(**job.settings))
    theme.save(figure, job.output("trajectories"))
    for draw in (outcome_flows, outcome_controls, difficulty_scaling):
        theme.save(draw(model, statistics, list(tasks.values())), job.output(draw.__name__))
    if "loop_syntax" in job.named_outputs:
        figure = loop_syntax(model, statistics, tasks["loop"], tasks["loop_unrolled"])
        theme.save(figure, job.output("loop_syntax"))


run(main)
