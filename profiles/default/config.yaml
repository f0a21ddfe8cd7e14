# Snakemake reads this on every run, and it overrides --profile: set no cores or resources here.
rerun-incomplete: true
# The default scheduler starts a solver process for every choice of jobs.
scheduler: greedy
