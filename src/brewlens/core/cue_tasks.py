"""CUE-Bench's six tasks and their difficulty dimensions (Table 3), and our composed one."""

from brewlens.core.settings import Declaration
from brewlens.core.task import NEUTRAL_TARGET, Task


def _task(name: str, title: str, primary: str, **dimensions: list[str | int]) -> Task:
    return Task(
        name, title, dimensions=dimensions, primary_dimension=primary, neutral_target=NEUTRAL_TARGET
    )


_LOOP_DIMENSIONS: dict[str, list[str | int]] = {
    "body_type": ["simple_acc", "filter_count", "dual_var"],
    "iterations": [2, 3, 4],
    "init_offset": ["0", "low", "high"],
}

CUE_TASKS = {
    task.name: task
    for task in (
        _task(
            "value_tracking",
            "Value Tracking",
            primary="depth",
            mechanism=["function_chain", "container", "method_chain"],
            depth=[1, 2, 3],
            distractors=[0, 1, 2],
        ),
        _task(
            "computing",
            "Computing",
            primary="steps",
            structure=["func_arithmetic", "chained_calls", "accumulator"],
            steps=[2, 3, 4],
            operators=["add", "add_sub", "add_mul"],
        ),
        _task(
            "conditional",
            "Conditional",
            primary="depth",
            branch_type=["elif_chain", "guard_clause", "sequential_if"],
            depth=[1, 2, 3],
            condition_type=["numeric", "membership", "boolean_flag"],
        ),
        _task(
            "function_call",
            "Function Call",
            primary="depth",
            mechanism=["arithmetic", "container_relay", "conditional_return"],
            depth=[1, 2, 3],
            distractors=[0, 1, 2],
        ),
        _task("loop", "Loop", primary="iterations", **_LOOP_DIMENSIONS),
        _task("loop_unrolled", "Loop-unrolled", primary="iterations", **_LOOP_DIMENSIONS),
    )
}

#: This task is not in the paper, and is run only on request.
COMPOSED = _task(
    "composed",
    "Composed",
    primary="depth",
    mechanism=["assignment", "function", "container"],
    depth=[1, 2],
    branch_type=["if_else", "guard_clause"],
)
#: The composed task's variables, as an item of the config's `variables.declared`.
COMPOSED_VARIABLES: Declaration = {
    "name": COMPOSED.name,
    "labels": ["value", "branch"],
    "roles": ["literal", "argument", "call", "asked", "last"],
}
