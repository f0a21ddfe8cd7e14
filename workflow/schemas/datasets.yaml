description: Your own examples. Each entry goes through every stage like a built-in task.
type: array
default: []
items:
  type: object
  additionalProperties: false
  required: [name, path]
  properties:
    name:
      description: Names the task in paths and tables.
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"
    path:
      description: A .csv, .tsv, .json or .jsonl file, plain or .gz; an .xlsx, .parquet or .arrow file; or a folder of them, with train and test files or subfolders if you wish.
      type: string
      minLength: 1
    task:
      description: In a folder, read only the files with this name; `loop` reads train/loop.json and eval/loop.json.
      type: [string, "null"]
      default: null
    columns:
      description: "Your header for any of ours, as `{prompt: sentence, answer: gold}`; null ignores a column. `text` and `label` need no entry."
      type: object
      additionalProperties: {type: [string, "null"], minLength: 1}
      default: {}
    title:
      description: Names the task in figures. Null is `name`.
      type: [string, "null"]
      default: null
    answers:
      description: The answer set; each must be one token. Quote words that YAML reads as booleans, such as "True" and "no".
      type: array
      minItems: 2
      maxItems: 100
      uniqueItems: true
      items: {type: [string, integer], pattern: "^\\S(.*\\S)?$"}
      default: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    answer_prefix:
      description: Text between prompt and answer that belongs to the answer's token, such as " ".
      type: string
      default: ""
    neutral_target:
      description: The prompt that activation patching writes into. Null is each sample's own question.
      type: [string, "null"]
      minLength: 1
      default: null
    primary_dimension:
      description: The dimension that difficulty sweeps follow. Null is the first.
      type: [string, "null"]
      default: null
    dimensions:
      description: Difficulty columns, as a list of names or as a mapping from each name to its levels, easiest first. Null is none, or CUE-Bench's own for its files.
      type: [array, object, "null"]
      items: {type: string}
      uniqueItems: true
      additionalProperties:
        type: array
        minItems: 1
        uniqueItems: true
        items: {type: [string, number, boolean]}
      default: null
    sample:
      description: Keep this many rows, in proportion from each split and configuration. Null keeps all.
      type: [integer, "null"]
      minimum: 1
      default: null
    seed:
      description: Seed of that sample.
      type: integer
      minimum: 0
      default: 42
