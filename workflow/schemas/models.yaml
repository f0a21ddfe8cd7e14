description: The models to study. A later config file replaces the whole list.
type: array
minItems: 1
items:
  type: object
  additionalProperties: false
  required: [name, id]
  properties:
    name:
      description: Names the model in paths, tables and figures.
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"
    id:
      description: A Hugging Face id or a folder, of a model or of a PEFT adapter.
      type: string
      minLength: 1
    revision:
      description: A branch, tag or commit. It is resolved to a commit once, at download.
      type: [string, "null"]
      default: null
    dtype:
      description: "`auto` is bfloat16 on a GPU and float32 on a CPU. Read-out is always float32."
      enum: [auto, float32, bfloat16, float16]
      default: auto
    device:
      description: "`auto` is CUDA when present, spread over every visible GPU; or `cpu`, `cuda`, `cuda:1`."
      type: string
      pattern: "^(auto|cpu|cuda(:[0-9]+)?)$"
      default: auto
    engine:
      description: "`auto` takes the fast engine if it agrees with the nnsight one on this model."
      enum: [auto, fast, nnsight]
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
    family:
      description: Models of one family form a scaling series.
      type: [string, "null"]
      default: null
    size:
      description: Parameters, in billions. Sets the scaling axis and cluster resources.
      type: [number, "null"]
      exclusiveMinimum: 0
      default: null
    base:
      description: Name of the configured model to compare this one with, as Coder with Base.
      type: [string, "null"]
      default: null
