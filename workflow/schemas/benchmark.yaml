type: object
additionalProperties: false
default: {}
properties:
  samples_per_config:
    description: Programs for each of a task's configurations. The paper uses 150.
    type: integer
    minimum: 1
    default: 10
  seed:
    description: Seed of the generators.
    type: integer
    minimum: 0
    default: 42
