# The brewlens workflow: examples, hidden states, lenses, outcomes, interventions, report.

import sys
from pathlib import Path

from snakemake.utils import min_version

from brewlens.core.config import validated
from brewlens.core.errors import BrewlensError
from brewlens.stages.settings import resolved
from brewlens.workflow.check.plan import offer_plan
from brewlens.workflow.config_files import check_config_file, without_excluded
from brewlens.workflow.internals import Snakemake

min_version("9.27")

# The working directory's own config, as `brewlens init` writes it, or else the one shipped.
OWN_CONFIG = Path("config/config.yaml")
BASE_CONFIG = OWN_CONFIG if OWN_CONFIG.exists() else Path(workflow.basedir) / OWN_CONFIG
SNAKEMAKE = Snakemake(workflow)

try:
    for file in (BASE_CONFIG, *SNAKEMAKE.config_files):
        check_config_file(file)
except BrewlensError as error:
    sys.exit(f"brewlens: {error}")


configfile: BASE_CONFIG


try:
    REQUESTED = validated(config, Path(workflow.basedir) / "workflow" / "schemas")
    config.update(without_excluded(REQUESTED))
    config["output"] = str(Path(config["output"]).expanduser())
    offer_plan(SNAKEMAKE, config)
    RESOLVED = resolved(config)
except BrewlensError as error:
    sys.exit(f"brewlens: {error}")


include: "workflow/functions/common.smk"
include: "workflow/functions/execution.smk"
include: "workflow/functions/settings.smk"
include: "workflow/rules/download.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/tuned_lens.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/outcomes.smk"
include: "workflow/rules/detection.smk"
include: "workflow/rules/causal.smk"
include: "workflow/rules/handover.smk"
include: "workflow/rules/variables.smk"
include: "workflow/rules/circuits.smk"
include: "workflow/rules/findings.smk"
include: "workflow/rules/cruxeval.smk"
include: "workflow/rules/explorer.smk"
include: "workflow/rules/comparison.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/upgrade.smk"
include: "workflow/rules/cluster.smk"


rule all:
    default_target: True
    input:
        stored(layout.REPORT),
