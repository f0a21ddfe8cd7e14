# Three sizes of one family, on Value Tracking and Conditional. docs/results.md has what it gives.
#   snakemake --cores 2 --configfile config/scaling.yaml --config output=results-scaling
models:
  - { name: smollm2-135m, id: HuggingFaceTB/SmolLM2-135M, family: SmolLM2, size: 0.135 }
  - { name: smollm2-360m, id: HuggingFaceTB/SmolLM2-360M, family: SmolLM2, size: 0.36 }
  - { name: smollm2-1.7b, id: HuggingFaceTB/SmolLM2-1.7B, family: SmolLM2, size: 1.7 }
anchor: smollm2-1.7b
tasks: [value_tracking, conditional]
benchmark:
  samples_per_config: 10
causal:
  all_eligible: true
counterfactuals:
  max_samples: 25 # The pairs of all samples would double the run.
  max_redrawn: 0
  map: { max_pairs: 1 }
  heads: { max_pairs: 12 }
convergence: { epochs: 0 }
