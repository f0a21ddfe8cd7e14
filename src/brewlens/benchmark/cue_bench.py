"""CUE-Bench's generators, by task name."""

from collections.abc import Callable

from brewlens.benchmark import (
    computing,
    conditional,
    function_call,
    loop,
    loop_unrolled,
    value_tracking,
)
from brewlens.benchmark.cue_tasks import CUE_TASKS
from brewlens.benchmark.protocol import Program, TaskGenerator


def _family(
    name: str, draw: Callable[..., Program | None], twins: str | None = None
) -> TaskGenerator:
    return TaskGenerator(CUE_TASKS[name], draw, residual=True, twins=twins)


CUE_BENCH = {
    family.task.name: family
    for family in (
        _family("value_tracking", value_tracking.draw),
        _family("computing", computing.draw),
        _family("conditional", conditional.draw),
        _family("function_call", function_call.draw),
        _family("loop", loop.draw, twins="loops"),
        _family("loop_unrolled", loop_unrolled.draw, twins="loops"),
    )
}
