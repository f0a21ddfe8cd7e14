"""Tables of Hoyer sparsity by layer and outcome."""

import polars as pl

from brewlens import export, tables
from brewlens.analysis.causal.effects import labelled
from brewlens.analysis.causal.sparsity import sparsity_by_layer, sparsity_summary
from brewlens.analysis.intervals import Bootstrap
from brewlens.job import Job, run
from brewlens.lenses.records import read_lens


def main(job: Job) -> None:
    resamples, permutations, seed = (job.settings[k] for k in ("resamples", "permutations", "seed"))
    curves, summaries = [], []
    for labels_path, path in zip(job.inputs("labels"), job.inputs("sparsity"), strict=True):
        labels = tables.read(labels_path)
        _, (hoyer,) = read_lens(path, ["hoyer"], labels["id"])
        names = {"model": labels["model"][0], "task": labels["task"][0]}
        curves.append(
            labelled(sparsity_by_layer(labels, hoyer, Bootstrap(resamples, seed)), **names)
        )
        summaries.append(labelled(sparsity_summary(labels, hoyer, permutations, seed), **names))
    provenance = job.provenance()
    export.write_table(pl.concat(curves), job.output("sparsity_by_layer"), provenance)
    export.write_table(pl.concat(summaries), job.output("sparsity_summary"), provenance)


run(main)
