# What rules/report.smk takes from the config.

import importlib.metadata

from brewlens.report.summary import OPTIONAL_TABLES
from brewlens.report.summary.provenance import seeds
from brewlens.stages.presenting.summary import SummarySettings
from brewlens.stages.settings import met_needs


def claimed_tables():
    first = {paths[0] for paths in PAPER_ITEMS.values() if paths[0].startswith("tables/")}
    return sorted(stored(str(Path(path).with_suffix(".parquet"))) for path in first)


def optional_tables():
    made = {Path(path).stem for path in DELIVERED}
    return stored_tables(*(name for name in OPTIONAL_TABLES if name in made))


def delivered_by_category():
    """The paths of the tables' pages and of the figures, from the results folder."""
    shown = [path for each in workflow.rules for path in each.output if "report" in path.flags]
    categories = {Path(path).name: path.flags["report"].category for path in shown}
    found = {}
    for path in (Path(path).relative_to(FOLDER) for path in DELIVERED):
        if path.parent.name:
            found.setdefault(categories[path.name], []).append(str(path))
    return found


def shared_config():
    """This run's config with its defaults, less the site's account and partitions."""
    return {key: value for key, value in REQUESTED.items() if key != "cluster"}


def captions_digest():
    return content_digest(sorted(CAPTIONS.glob("*.rst")))


def report_settings():
    return {"config": shared_config(), "captions": captions_digest()}


def summary_settings(wildcards):
    return sliced(RESOLVED, SummarySettings) | {
        "captions": captions_digest(),
        "delivered": delivered_by_category(),
        "paper_items": PAPER_ITEMS,
        "seeds": dict(seeds(config)),
        "snakemake": importlib.metadata.version("snakemake"),
    }
