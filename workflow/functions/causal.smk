# What rules/causal.smk takes from the config.


def chosen_models(key, choice):
    """The names that `all`, `anchor` or a list stands for."""
    if isinstance(choice, str):
        return list(MODELS) if choice == "all" else [ANCHOR]
    if unknown := [name for name in choice if name not in MODELS]:
        sys.exit(f"brewlens: {key}: '{unknown[0]}' is not among the models ({', '.join(MODELS)})")
    return choice


CAUSAL = config["causal"]
CAUSAL_MODELS = chosen_models("causal.models", CAUSAL["models"])
REWRITE_MODELS = chosen_models("causal.rewrite.models", CAUSAL["rewrite"]["models"])
# The per-sample files that each of CAUSAL_MODELS has.
INTERVENTIONS = {name: stored(layout.TRIALS, experiment=name) for name in layout.INTERVENTIONS}
PER_TASK = {name: stored(layout.TASK_TRIALS, experiment=name) for name in layout.EXPERIMENTS}


def causal_settings(*keys):
    return {key: CAUSAL[key] for key in keys}


def table_settings(models, *keys):
    return run_settings("statistics", models=models) | {"causal": causal_settings(*keys)}


REWRITE_SETTINGS = table_settings(REWRITE_MODELS, "late_depth", "rewrite") | {
    "family_of": {name: MODELS[name]["family"] or name for name in REWRITE_MODELS}
}


def intervene_settings(wildcards):
    """Only what this model's experiments read, so that other changes leave it alone."""
    names, keys = [], ["max_samples", "seed"]
    if wildcards.model in CAUSAL_MODELS:
        names += INTERVENTIONS
        keys += ["max_controls", *INTERVENTIONS]
    if wildcards.model in REWRITE_MODELS:
        names.append("rewrite")
    return causal_settings(*keys) | {"experiments": names, "model": model_settings(wildcards)}


def twins_settings(wildcards):
    return causal_settings("max_samples", "seed", "twins") | {"model": model_settings(wildcards)}


def causal_table(name, label, paper=()):
    return table(name, "5 Causal", label, paper)


def causal_figure(name, label, models, paper=()):
    return figure(f"{{model}}/{name}", "5 Causal", label, paper, models)
