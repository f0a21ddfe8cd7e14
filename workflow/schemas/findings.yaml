type: object
additionalProperties: false
default: {}
properties:
  smallest_effect:
    description: The smallest effect of interest, in percentage points. A claim whose interval lies below it is not supported.
    type: number
    exclusiveMinimum: 0
    maximum: 100
    default: 5
  smallest_gap:
    description: The same for the claim `brewing`, in layers.
    type: integer
    minimum: 1
    default: 1
