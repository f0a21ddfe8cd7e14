"""CUE-Bench's generators, by task name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from brewlens.benchmark import composed, computing, conditional, function_call, loop, value_tracking
from brewlens.benchmark.protocol import Program, TaskGenerator
from brewlens.core.cue_tasks import COMPOSED, CUE_TASKS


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
        _family("loop_unrolled", loop.draw_unrolled, twins="loops"),
    )
}
_FAMILIES = CUE_BENCH | {COMPOSED.name: TaskGenerator(COMPOSED, composed.draw, residual=True)}


def cue_generator(name: str, max_answer: int = 9) -> TaskGenerator:
    """A family with the answers 0 to `max_answer`. Past 9, it has no residual class."""
    family = _FAMILIES[name]
    if max_answer == 9:
        return family
    answers = tuple(map(str, range(max_answer + 1)))
    task = replace(family.task, answers=answers, answer_suffix='"')
    # A loop's numbers are set by its levels, so it only keeps the larger results that it has.
    draw = family.draw if family.twins else partial(family.draw, max_answer=max_answer)
    return replace(family, task=task, draw=draw, residual=False)
