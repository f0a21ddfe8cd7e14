type: object
additionalProperties: false
default: {}
properties:
  C:
    description: Inverse strength of the L2 penalty.
    type: number
    exclusiveMinimum: 0
    default: 1.0
