"""Set the models beside each other."""

from brewlens.analysis.comparison import models as compare
from brewlens.analysis.comparison.draws import COLUMNS, headline_draws
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    provenance, tasks = job.provenance(), job.settings["tasks"]
    outcomes = parquet.read(job.input("outcomes"), COLUMNS)
    models = compare.inventory(job.settings["models"], provenance["models"], outcomes)
    draws = headline_draws(outcomes, models["model"].to_list(), tasks, **job.settings["bootstrap"])
    comparison = compare.model_comparison(
        models, parquet.read(job.input("statistics")), draws, tasks
    )
    found = {
        "models": models,
        "model_comparison": comparison,
        "base_differences": compare.base_differences(models, comparison, draws, tasks),
        "model_correlations": compare.model_correlations(models, comparison),
        "no_brewing_scaling": compare.no_brewing_scaling(comparison),
    }
    for name, frame in found.items():
        write_table(frame, job.output(name), provenance)


run(main)
