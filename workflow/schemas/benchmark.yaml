type: object
additionalProperties: false
default: {}
properties:
  samples_per_config:
    description: Programs for each of a task's configurations. The paper uses 150.
    type: integer
    minimum: 1
    default: 10
  max_answer:
    description: CUE-Bench's answers run from 0 to this. Past 9 they take several tokens in most models.
    type: integer
    minimum: 9
    maximum: 99
    default: 9
  seed:
    description: Seed of the generators.
    type: integer
    minimum: 0
    default: 42
