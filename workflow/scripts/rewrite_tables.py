"""Tables of where Overprocessed answers are overwritten."""

import polars as pl

from brewlens.analysis.causal import rewrite
from brewlens.analysis.causal.effects import labelled, noted
from brewlens.analysis.intervals import Bootstrap
from brewlens.report.tables import write_table
from brewlens.workflow.job import RESULTS, Job, run

TABLES = {
    "rewrite_summary": rewrite.rewrite_summary,
    "rewrite_by_layer": rewrite.rewrite_by_layer,
    "rewrite_ablation": rewrite.rewrite_ablation,
}


def main(job: Job) -> None:
    settings, provenance = job.settings, job.provenance()
    bootstrap = Bootstrap(settings["statistics"]["resamples"], settings["statistics"]["seed"])
    parts: dict[str, list[pl.DataFrame]] = {name: [] for name in TABLES}
    for model in settings["models"]:
        found = rewrite.read_rewrites(RESULTS, model, settings["tasks"], settings["late_depth"])
        for name, make in TABLES.items():
            parts[name].append(labelled(noted(make(found, bootstrap), found.note), model=model))
    made = {name: pl.concat(frames) for name, frames in parts.items()}
    families = dict(zip(settings["models"], settings["families"], strict=True))
    by_family = rewrite.rewrite_families(made["rewrite_summary"], families, settings["gate"])
    for name, frame in (made | {"rewrite_families": by_family}).items():
        write_table(frame, job.output(name), provenance)


run(main)
