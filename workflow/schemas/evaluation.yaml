type: object
additionalProperties: false
default: {}
properties:
  folds:
    description: Folds, stratified by configuration. Five make each an 80/20 split. A data set's own `split` column takes their place.
    type: integer
    minimum: 2
    default: 5
  single_fold:
    description: Score the first fold only, and train on the rest.
    type: boolean
    default: false
  group_by_program:
    description: Keep all copies of a program (or a data set's `group`) in one fold.
    type: boolean
    default: false
  seed:
    description: Seed of the folds, the shuffled labels and the training curves.
    type: integer
    minimum: 0
    default: 0
