type: object
additionalProperties: false
default: {}
properties:
  enabled:
    description: Score every model on CRUXEval-O (output prediction).
    type: boolean
    default: false
  lenses:
    description: Run the same items through the lenses, as the task `cruxeval` with open answers. It does not need `enabled`.
    type: boolean
    default: false
  data:
    description: A local JSON Lines file with `code`, `input`, `output` and `id`. Null downloads `cruxeval-org/cruxeval` from the hub.
    type: [string, "null"]
    minLength: 1
    default: null
  items:
    description: Size of the seeded subset. The benchmark has 800 items.
    type: integer
    minimum: 1
    default: 200
  seed:
    description: Seed of the subset.
    type: integer
    minimum: 0
    default: 42
  template:
    description: A prompt file with `{code}` and `{input}` in it. Null is the built-in prompt.
    type: [string, "null"]
    minLength: 1
    default: null
  max_new_tokens:
    description: Generation stops here if the model has not closed its answer.
    type: integer
    minimum: 1
    default: 256
  extra_models:
    description: Models that run CRUXEval-O and nothing else. The keys mean what they do under `models`.
    type: array
    default: []
    items:
      type: object
      additionalProperties: false
      required: [name, id]
      properties:
        name:
          description: Names the model in paths and tables.
          type: string
          pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"
        id:
          description: A Hugging Face id or a folder, of a model or of a PEFT adapter.
          type: string
          minLength: 1
        revision:
          description: A branch, tag or commit.
          type: [string, "null"]
          default: null
        dtype:
          description: "`auto` is bfloat16 on a GPU and float32 on a CPU."
          enum: [auto, float32, bfloat16, float16]
          default: auto
        device:
          description: "`auto`, `cpu`, `cuda` or `cuda:1`."
          type: string
          pattern: "^(auto|cpu|cuda(:[0-9]+)?)$"
          default: auto
        tokenizer:
          description: A Hugging Face id or a folder to take the tokenizer from, as for a training checkpoint.
          type: [string, "null"]
          minLength: 1
          default: null
        special_tokens:
          description: "How a prompt's `<|im_start|>` and the like are read: as those `tokens`, or as plain `text`."
          enum: [tokens, text]
          default: tokens
        allow_pickle:
          description: Read .bin weights where there are no safetensors, with torch's weights-only loader.
          type: boolean
          default: false
        trust_remote_code:
          description: Run Python code that comes with the model.
          type: boolean
          default: false
        size:
          description: Parameters, in billions. Sets cluster resources.
          type: [number, "null"]
          exclusiveMinimum: 0
          default: null
