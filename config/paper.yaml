# The paper's whole study: `snakemake --profile slurm`. README.md in this folder lists every key.
models: # Table 1
  - name: qwen2.5-coder-0.5b
    id: Qwen/Qwen2.5-Coder-0.5B
    family: Qwen2.5-Coder
    size: 0.5
    dtype: bfloat16
    base: qwen2.5-0.5b
  - name: qwen2.5-coder-1.5b
    id: Qwen/Qwen2.5-Coder-1.5B
    family: Qwen2.5-Coder
    size: 1.5
    dtype: bfloat16
    base: qwen2.5-1.5b
  - name: qwen2.5-coder-3b
    id: Qwen/Qwen2.5-Coder-3B
    family: Qwen2.5-Coder
    size: 3
    dtype: bfloat16
    base: qwen2.5-3b
  - name: qwen2.5-coder-7b
    id: Qwen/Qwen2.5-Coder-7B
    family: Qwen2.5-Coder
    size: 7
    dtype: bfloat16
    base: qwen2.5-7b
  - name: qwen2.5-coder-14b
    id: Qwen/Qwen2.5-Coder-14B
    family: Qwen2.5-Coder
    size: 14
    dtype: bfloat16
  - name: qwen2.5-0.5b
    id: Qwen/Qwen2.5-0.5B
    family: Qwen2.5
    size: 0.5
    dtype: bfloat16
  - name: qwen2.5-1.5b
    id: Qwen/Qwen2.5-1.5B
    family: Qwen2.5
    size: 1.5
    dtype: bfloat16
  - name: qwen2.5-3b
    id: Qwen/Qwen2.5-3B
    family: Qwen2.5
    size: 3
    dtype: bfloat16
  - name: qwen2.5-7b
    id: Qwen/Qwen2.5-7B
    family: Qwen2.5
    size: 7
    dtype: bfloat16
  - name: qwen3-0.6b
    id: Qwen/Qwen3-0.6B-Base
    family: Qwen3
    size: 0.6
    dtype: bfloat16
  - name: qwen3-1.7b
    id: Qwen/Qwen3-1.7B-Base
    family: Qwen3
    size: 1.7
    dtype: bfloat16
  - name: qwen3-4b
    id: Qwen/Qwen3-4B-Base
    family: Qwen3
    size: 4
    dtype: bfloat16
  - name: qwen3-8b
    id: Qwen/Qwen3-8B-Base
    family: Qwen3
    size: 8
    dtype: bfloat16
  - name: deepseek-coder-6.7b
    id: deepseek-ai/deepseek-coder-6.7b-base
    family: DeepSeek-Coder
    size: 6.7
    dtype: bfloat16
  - name: codellama-7b
    id: codellama/CodeLlama-7b-hf
    family: CodeLlama
    size: 7
    dtype: bfloat16
  - name: llama-2-7b
    id: meta-llama/Llama-2-7b-hf # Gated: ask for access, then `hf auth login`.
    family: Llama-2
    size: 7
    dtype: bfloat16

anchor: qwen2.5-coder-7b

benchmark:
  samples_per_config: 150

causal:
  models: anchor
  max_samples: null
  max_controls: null
  patching:
    max_samples: null
  rewrite:
    models: all # Table 24 compares families.

counterfactuals:
  models: anchor
  max_samples: 400
  max_redrawn: 100
  map: { max_pairs: 40, max_tokens: null }
  heads: { max_pairs: 100, top: 10 }

cruxeval:
  enabled: true
  extra_models: # In Table 59, but not in Table 1.
    - name: qwen2.5-14b
      id: Qwen/Qwen2.5-14B
      size: 14
      dtype: bfloat16
    - name: qwen3-14b
      id: Qwen/Qwen3-14B-Base
      size: 14
      dtype: bfloat16
    - name: qwen2.5-coder-0.5b-instruct
      id: Qwen/Qwen2.5-Coder-0.5B-Instruct
      size: 0.5
      dtype: bfloat16
    - name: qwen2.5-coder-1.5b-instruct
      id: Qwen/Qwen2.5-Coder-1.5B-Instruct
      size: 1.5
      dtype: bfloat16
