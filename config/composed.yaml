# Does a model do a composed task, and where are its variables readable and used?
# docs/results.md has what it gives.
#   snakemake --cores 2 --configfile config/composed.yaml --config output=results-composed
models:
  - { name: smollm2-135m, id: HuggingFaceTB/SmolLM2-135M, family: SmolLM2, size: 0.135 }
  - { name: smollm2-360m, id: HuggingFaceTB/SmolLM2-360M, family: SmolLM2, size: 0.36 }
  - { name: smollm2-1.7b, id: HuggingFaceTB/SmolLM2-1.7B, family: SmolLM2, size: 1.7 }
anchor: smollm2-1.7b
tasks: [composed]
benchmark: { samples_per_config: 25 } # 300 programs.
variables:
  declared:
    - { name: composed, labels: [value, branch], roles: [literal, argument, call, last] }
  models: anchor
  layer_step: 4
  max_rows: 64
causal: { models: [], rewrite: { models: [] } }
counterfactuals: { max_samples: 64, max_redrawn: 0, map: { max_pairs: 0 }, heads: { max_pairs: 0 } }
convergence: { epochs: 0 }
