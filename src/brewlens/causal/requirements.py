"""What the experiments need of a task and of a model, and the reason when it is lacking."""

import logging
from collections.abc import Sequence

from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.passes.components import NotDecomposable
from brewlens.engine.text.task_texts import single_tokens

log = logging.getLogger(__name__)


def answers_problem(model: Model, task: Task, prompts: Sequence[str]) -> str | None:
    """Why no experiment can run on this task, or None if they can.

    Donors and false answers need classes that all rows share.
    """
    if single_tokens(model.tokens, task, prompts):
        return None
    reason = (
        f"Not run on {task.name}: this needs one set of single-token answers, and "
        f"{task.kind.why_not_single_tokens}. `brewlens.patch` takes pairs with any answers."
    )
    log.warning(reason)
    return reason


def decomposition_problem(model: Model, prompt: str) -> str | None:
    """Why this model's blocks cannot be split into attention and MLP, or None if they can."""
    try:
        model.components([prompt])
    except NotDecomposable as reason:
        log.warning("No component attribution. %s", reason)
        return str(reason)
    return None
