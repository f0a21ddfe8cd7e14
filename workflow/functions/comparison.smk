# What rules/comparison.smk takes from the config.

ACROSS, AGAINST = "7 Across models", "8 Against the paper"


def possible_figures():
    found = {
        **figure("brewing_by_model", ACROSS, "FJC and brewing duration", paper=["Figure 3"]),
        **figure("outcomes_by_model", ACROSS, "Outcomes by model", paper=["Figure 7"]),
        **figure("onset_and_resolution", ACROSS, "FPCL against Resolved", paper=["Figure 14"]),
    }
    if "pair" in MET_NEEDS:
        found |= figure("resolved_against_base", ACROSS, "Model minus base", paper=["Figure 12"])
    if "series" in MET_NEEDS:
        found |= figure("resolved_by_size", ACROSS, "Resolved by size", paper=["Figure 7"])
        found |= figure("outcomes_by_size", ACROSS, "Outcomes by size", paper=["Figure 13"])
        found |= figure("no_brewing_by_size", ACROSS, "No brewing by size")
    return found


def delivered_tables(*names):
    """The Parquet files of those among these tables that this run makes."""
    files = zip(names, stored_tables(*names))
    return {name: file for name, file in files if str(Path(file).with_suffix(".html")) in DELIVERED}
