# What rules/report.smk takes from the config.


def met_needs():
    """What this run has, of all that some figure or table of the paper takes."""
    needs = {
        "models": len(MODELS) > 1,
        "series": has_series(),
        "pair": has_pair(),
        "causal": CAUSAL_MODELS,
        "rewrite": REWRITE_MODELS,
        "convergence": config["convergence"]["epochs"],
        "cruxeval": config["cruxeval"]["enabled"],
    }
    return [need for need, met in needs.items() if met] + FAMILIES


def claimed_tables():
    first = {paths[0] for paths in PAPER_ITEMS.values() if paths[0].startswith("tables/")}
    return sorted(stored(str(Path(path).with_suffix(".parquet"))) for path in first)


def shared_config():
    """This run's config with its defaults, less the site's account and partitions."""
    return {key: value for key, value in REQUESTED.items() if key != "cluster"}
