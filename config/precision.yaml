# The default model in two dtypes. docs/results.md counts the labels that change.
#   snakemake --cores 2 --configfile config/precision.yaml --config output=results-precision
models:
  - { name: smollm2-135m, id: HuggingFaceTB/SmolLM2-135M, dtype: float32 }
  - { name: smollm2-135m-bf16, id: HuggingFaceTB/SmolLM2-135M, dtype: bfloat16 }
tasks: [value_tracking, loop]
benchmark: { samples_per_config: 150 }
causal: { models: [], rewrite: { models: [] } }
convergence: { epochs: 0 }
counterfactuals: { max_samples: 16, max_redrawn: 0, map: { max_pairs: 0 }, heads: { max_pairs: 0 } }
