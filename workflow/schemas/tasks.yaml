description: The CUE-Bench families to run.
type: array
uniqueItems: true
items:
  enum: [value_tracking, computing, conditional, function_call, loop, loop_unrolled]
default: [value_tracking, computing, conditional, function_call, loop, loop_unrolled]
