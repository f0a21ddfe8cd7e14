type: object
additionalProperties: false
default: {}
properties:
  target:
    description: The prompt that states are decoded in. Null is each sample's own question.
    type: [string, "null"]
    minLength: 1
    default: null
  residual_class:
    description: Add all non-answer tokens as one more class (Equation 10). Changing it needs no model.
    type: boolean
    default: false
