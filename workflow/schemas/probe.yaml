type: object
additionalProperties: false
default: {}
properties:
  C:
    description: Inverse strength of the L2 penalty.
    type: number
    exclusiveMinimum: 0
    default: 1.0
  residual_class:
    description: Train on the residual samples too, as one more class (D.1.1). A task without any has no such class.
    type: boolean
    default: true
  standardise:
    description: Scale each feature to unit variance on the training rows.
    type: boolean
    default: true
  max_iterations:
    description: Limit of one fit. Fits that reach it are reported.
    type: integer
    minimum: 1
    default: 1000
  solver:
    description: Both minimise the same objective. `torch` is faster and uses CUDA when present; `sklearn` is scikit-learn's lbfgs.
    enum: [torch, sklearn]
    default: torch
  shuffled_control:
    description: Also fit every probe to shuffled labels, for selectivity. Up to twice the time.
    type: boolean
    default: true
