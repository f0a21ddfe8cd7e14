type: array
default: []
