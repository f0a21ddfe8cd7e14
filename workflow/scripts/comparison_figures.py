"""Draw the models beside each other. The rule asks for the figures that its models allow."""

from brewlens.figures import across_models, scaling, theme
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    comparison, differences, correlations, fits = (
        parquet.read(job.input(name))
        for name in ("comparison", "differences", "correlations", "fits")
    )
    outcomes = parquet.read(job.input("outcomes"), ["model", "fjc", "n_layers"])
    figures = {
        "brewing_by_model": lambda: across_models.brewing_by_model(comparison, outcomes),
        "outcomes_by_model": lambda: across_models.outcomes_by_model(comparison),
        "onset_and_resolution": lambda: across_models.onset_and_resolution(
            comparison, correlations
        ),
        "resolved_against_base": lambda: across_models.resolved_against_base(differences),
        "resolved_by_size": lambda: scaling.resolved_by_size(comparison),
        "outcomes_by_size": lambda: scaling.outcomes_by_size(comparison),
        "no_brewing_by_size": lambda: scaling.no_brewing_by_size(comparison, fits),
    }
    for name, draw in figures.items():
        if name in job.named_outputs:
            theme.save(draw(), job.output(name))


run(main)
