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
      description: The answer set. Quote words that YAML reads as booleans, such as "True" and "no".
      type: array
      minItems: 2
      maxItems: 1000
      uniqueItems: true
      items: {type: [string, integer], pattern: "^\\S(.*\\S)?$"}
      default: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    answer_prefix:
      description: Text between prompt and answer that belongs to the answer's token, such as " ".
      type: string
      default: ""
    answer_suffix:
      description: Text that follows each answer and is scored with it, such as ".", so that 1 does not beat 12.
      type: string
      default: ""
    chat:
      description: "Put each prompt in the model's chat template: `true`, or a mapping with these keys."
      type: [boolean, object]
      additionalProperties: false
      default: false
      properties:
        system:
          description: A system prompt. Null is the template's own, if it has one.
          type: [string, "null"]
          minLength: 1
          default: null
        reply:
          description: The start of the reply, which the answer continues, such as "The answer is".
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
