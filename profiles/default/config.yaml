# Snakemake reads this on every run, and it overrides --profile: set no cores or resources here.
rerun-incomplete: true
# The default scheduler starts a solver process for every choice of jobs.
scheduler: greedy

# A --configfile is read before the Snakefile, so only a profile can have its faults explained.
__use_yte__: true
__definitions__:
  - from brewlens.workflow.internals import check_config_files_on_load
  - check_config_files_on_load()
