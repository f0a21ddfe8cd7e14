description: Your own task generators. They use `benchmark.samples_per_config` and `benchmark.seed`.
type: array
default: []
items:
  type: object
  additionalProperties: false
  required: [name, function]
  properties:
    name:
      description: Names the task in paths and tables.
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"
    function:
      description: A Python file and a function in it, as `tasks/swaps.py:draw`.
      type: string
      pattern: "^.+\\.py:[A-Za-z_][A-Za-z0-9_]*$"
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
      description: A mapping from each keyword argument of the function to its levels, easiest first. Every combination is a configuration.
      type: object
      additionalProperties:
        type: array
        minItems: 1
        uniqueItems: true
        items: {type: [string, integer]}
      default: {}
    residual:
      description: Also ask the function for answers outside the set, to train the probes' residual class.
      type: boolean
      default: false
