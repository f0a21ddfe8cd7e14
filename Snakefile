"""The brewlens workflow: examples, hidden states, lenses, outcomes, interventions, report."""

import sys
from pathlib import Path

from snakemake.utils import min_version

from brewlens.config import validated
from brewlens.errors import BrewlensError
from brewlens.exclusion import without_excluded

min_version("9.27")


configfile: Path(workflow.basedir) / "config" / "config.yaml"


try:
    REQUESTED = validated(config, Path(workflow.basedir) / "workflow" / "schemas")
    config.update(without_excluded(REQUESTED))
except BrewlensError as error:
    sys.exit(f"brewlens: {error}")


include: "workflow/rules/common.smk"
include: "workflow/rules/execution.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/outcomes.smk"
include: "workflow/rules/detection.smk"
include: "workflow/rules/causal.smk"
include: "workflow/rules/cruxeval.smk"
include: "workflow/rules/explorer.smk"
include: "workflow/rules/comparison.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/cluster.smk"


rule all:
    default_target: True
    input:
        "results/report.html",
