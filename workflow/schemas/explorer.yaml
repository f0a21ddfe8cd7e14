type: object
additionalProperties: false
default: {}
properties:
  max_samples:
    description: The most samples that the explorer page embeds. A larger run gives a stratified subset.
    type: integer
    minimum: 1
    maximum: 20000
    default: 2000
