# What rules/outcomes.smk takes from the config.

STATISTICS = "results/statistics.parquet"
RUN_OUTCOMES = {"models": list(MODELS), "tasks": TASKS, "outcomes": config["outcomes"]}


def trajectories_of(models):
    """The inputs of a rule that calls read_trajectories for these models and every task."""
    return {
        name: list(dict.fromkeys(expand(path, model=models, task=TASKS)))
        for name, path in TRAJECTORIES.items()
    }
