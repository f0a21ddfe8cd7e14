"""Tables of Hoyer sparsity by layer and outcome."""

import polars as pl

from brewlens.analysis.causal.effects import labelled
from brewlens.analysis.causal.sparsity import sparsity_by_layer, sparsity_summary
from brewlens.analysis.intervals import Bootstrap
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.storage.lens_files import read_lens
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    resamples, permutations, seed = (job.settings[k] for k in ("resamples", "permutations", "seed"))
    curves, summaries = [], []
    for labels_path, path in zip(job.inputs("labels"), job.inputs("sparsity"), strict=True):
        labels = parquet.read(labels_path)
        _, (hoyer,) = read_lens(path, ["hoyer"], labels["id"])
        names = {"model": labels["model"][0], "task": labels["task"][0]}
        curves.append(
            labelled(sparsity_by_layer(labels, hoyer, Bootstrap(resamples, seed)), **names)
        )
        summaries.append(labelled(sparsity_summary(labels, hoyer, permutations, seed), **names))
    provenance = job.provenance()
    write_table(pl.concat(curves), job.output("sparsity_by_layer"), provenance)
    write_table(pl.concat(summaries), job.output("sparsity_summary"), provenance)


run(main)
