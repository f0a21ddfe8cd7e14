type: object
additionalProperties: false
default: {}
properties:
  text:
    description: A UTF-8 text file to train a tuned lens on, for each model. It then joins the other lenses. Null leaves it out.
    type: [string, "null"]
    minLength: 1
    default: null
  tokens:
    description: At most this many tokens of it are used, and an eighth of them held out. Their states at every layer are kept in memory.
    type: integer
    minimum: 256
    default: 8192
  steps:
    description: KL steps of 128 tokens each, after the least-squares start.
    type: integer
    minimum: 0
    default: 8
  seed:
    description: Seed of the choice and order of passages.
    type: integer
    minimum: 0
    default: 0
