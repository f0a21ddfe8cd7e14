# snakemake --profile slurm
# Set your account and partitions under `cluster:` in the workflow's config (docs/cluster.md).
executor: slurm
configfile: ../../config/paper.yaml # --configfile substitutes another.

jobs: 100
max-threads: 8
local-cores: 4 # On the submit host: downloads, and jobs of a second or two.

keep-going: true # One gated or failing model does not stop the others.
retries: 2
latency-wait: 60

# For the analysis rules. Rules that load a model or its states size themselves by the model.
default-resources:
  mem_mb: 12000 * attempt
  runtime: 60 * attempt
