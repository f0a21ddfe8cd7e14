# The small run on three models. It is where docs/results.md has GPT-2 from.
#   snakemake --cores 2 --configfile config/three_models.yaml --config output=results-three-models
models:
  - { name: smollm2-135m, id: HuggingFaceTB/SmolLM2-135M, family: SmolLM2, size: 0.135 }
  - { name: smollm2-360m, id: HuggingFaceTB/SmolLM2-360M, family: SmolLM2, size: 0.36 }
  - { name: gpt2, id: openai-community/gpt2, family: GPT-2, size: 0.124 }
