description: Names of models to leave out of this run, such as one that is gated.
type: array
items:
  type: string
default: []
