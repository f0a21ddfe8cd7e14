type: object
additionalProperties: false
default: {}
properties:
  task:
    description: The task whose probes are also trained by SGD on the anchor model, for Figures 5 and 6. Null is `computing`, or else the first task.
    type: [string, "null"]
    default: null
  epochs:
    description: Epochs of that training. 0 leaves both figures out.
    type: integer
    minimum: 0
    default: 200
