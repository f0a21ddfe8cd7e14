# What rules/comparison.smk takes from the config.

ACROSS, AGAINST = "7 Across models", "8 Against the paper"
# CUE-Bench's tasks: those generated here, and files that hold one under its own name.
FAMILIES = config["tasks"] + [
    entry["name"] for entry in config["datasets"] if entry["task"] == entry["name"]
]


def shown_id(model):
    """A report gets passed on, so it names a model's folder without saying where that is."""
    path = Path(model["id"])
    return path.name if path.is_absolute() else model["id"]


def described_models():
    keys = ("name", "family", "size", "base")
    return [
        {key: model[key] for key in keys} | {"id": shown_id(model)} for model in MODELS.values()
    ]


def has_series():
    """Does some family have two sizes?"""
    sized = {(m["family"], m["size"]) for m in MODELS.values() if m["family"] and m["size"]}
    return len({family for family, _ in sized}) < len(sized)


def has_pair():
    return any(model["base"] for model in MODELS.values())


def possible_figures():
    found = {
        **figure("brewing_by_model", ACROSS, "FJC and brewing duration", paper=["Figure 3"]),
        **figure("outcomes_by_model", ACROSS, "Outcomes by model", paper=["Figure 7"]),
        **figure("onset_and_resolution", ACROSS, "FPCL against Resolved", paper=["Figure 14"]),
    }
    if has_pair():
        found |= figure("resolved_against_base", ACROSS, "Model minus base", paper=["Figure 12"])
    if has_series():
        found |= figure("resolved_by_size", ACROSS, "Resolved by size", paper=["Figure 7"])
        found |= figure("outcomes_by_size", ACROSS, "Outcomes by size", paper=["Figure 13"])
        found |= figure("no_brewing_by_size", ACROSS, "No brewing by size")
    return found


def delivered_tables(*names):
    """The Parquet files of those among these tables that this run makes."""
    files = zip(names, stored_tables(*names))
    return {name: file for name, file in files if str(Path(file).with_suffix(".html")) in DELIVERED}
