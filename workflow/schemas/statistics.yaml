type: object
additionalProperties: false
default: {}
properties:
  resamples:
    description: Bootstrap resamples behind each 95% interval.
    type: integer
    minimum: 1
    default: 10000
  permutations:
    description: Draws of each permutation null.
    type: integer
    minimum: 1
    default: 200
  seed:
    description: Seed of resampling and permutation.
    type: integer
    minimum: 0
    default: 0
