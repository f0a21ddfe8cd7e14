"""Causal experiments (Appendix F), each with its sham arms."""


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
INTERVENTIONS = {
    name: f"results/causal/{{model}}/{name}.parquet"
    for name in ("patching", "skipping", "reinjection")
}
