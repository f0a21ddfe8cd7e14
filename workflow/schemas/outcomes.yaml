type: object
additionalProperties: false
default: {}
properties:
  misresolved_confidence:
    description: The cut between Misresolved and Unresolved in Equation 6.
    type: number
    minimum: 0
    maximum: 1
    default: 0.5
