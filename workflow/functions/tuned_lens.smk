# What rules/tuned_lens.smk takes from the config.


def tuned_lens_settings():
    try:
        # As a parameter, not an input: new content trains the lens again, and a touch does not.
        content = content_digest([Path(config["tuned_lens"]["text"]).expanduser()])
    except BrewlensError as error:
        sys.exit(f"brewlens: tuned_lens: {error}")
    return lambda w: config["tuned_lens"] | {
        "content": content,
        "model": RESOLVED["loading"][w.model],
    }


def tuned_lens_resources():
    """Training also holds the translators, and every layer's state of each token."""

    def held_gb(wildcards):
        return states_gb(wildcards) * (3 + config["tuned_lens"]["tokens"] / 2000)

    memory = growing(lambda w: 1000 * (6 + weights_gb(w) + held_gb(w)))
    return model_resources(benchmarked=False) | {"mem_mb": memory}
