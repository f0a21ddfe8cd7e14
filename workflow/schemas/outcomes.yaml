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
  tail_fraction:
    description: The tail window starts at this fraction of the depth, rounded down to a layer.
    type: number
    minimum: 0
    exclusiveMaximum: 1
    default: 0.75
  probe_confidence:
    description: The probe is right only where its argmax has at least this probability (τp of E.2).
    type: number
    minimum: 0
    maximum: 1
    default: 0.0
  stable_layers:
    description: A stable onset needs a lens to be right for this many layers in a row.
    type: integer
    minimum: 1
    default: 3
