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
  scored_only:
    description: Decode only the samples that a probe scores, which is a fifth with `evaluation.single_fold`. A change of folds then reruns CSD.
    type: boolean
    default: false
