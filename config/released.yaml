# An overlay: the choices of the authors' released code, where they differ from the defaults.
#   snakemake --profile slurm --configfile config/paper.yaml config/released.yaml \
#     --config output=results-released
probe:
  residual_class: false # Ten classes.
  standardise: false

evaluation:
  single_fold: true # One 80/20 split.

csd:
  target: '# The value of x is "'

causal: # The sample sizes of F.2 and F.4.
  max_samples: 50
  max_controls: 25
