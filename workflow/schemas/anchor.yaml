description: Name of the model that single-model figures and tables of the paper refer to. Null is the first model.
type: [string, "null"]
default: null
