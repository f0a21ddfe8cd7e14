"""Record what the report was drawn from. Snakemake has drawn it by now, so that is all."""

from brewlens.workflow.job import run

run(lambda job: None)
