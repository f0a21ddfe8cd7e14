"""A run summed up. The workflow reads this module as it starts, so it imports nothing."""

#: The tables of stages that a config has to ask for, which the summary sums up as well.
OPTIONAL_TABLES = ("circuit_findings", "variable_findings", "reasoning")
