"""What a task generator is: `draw(rng, residual, **levels)` returns one sample, or None to retry.

`rng` is a seeded `random.Random`, `levels` holds one level of each difficulty dimension, and
`residual` is true when an answer outside the answer set is wanted.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from brewlens.core.task import Task


@dataclass(frozen=True)
class Program:
    """Python that leaves `answer` in `result_var`. It is executed to check that it does."""

    code: str
    result_var: str
    answer: str | int
    #: Further columns of the sample, kept as text: its variables, roles and any counterfactual.
    columns: Mapping[str, object] = field(default_factory=dict, hash=False)

    @property
    def question(self) -> str:
        return f'# The value of {self.result_var} is "'

    @property
    def prompt(self) -> str:
        """The prompt format of Appendix C.7."""
        return f"{self.code}\n{self.question}"


@dataclass(frozen=True)
class Prompt:
    """Any text and its answer. Nothing is executed."""

    prompt: str
    answer: str | int
    #: The CSD target; by default the prompt's last line.
    question: str | None = None
    #: Samples of one group count as one program in folds and intervals.
    group: str | None = None
    #: Further columns of the sample, as for `Program`.
    columns: Mapping[str, object] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class TaskGenerator:
    task: Task
    draw: Callable[..., Program | Prompt | None]
    #: Whether `draw` is also asked for residual-class samples.
    residual: bool = False
    #: Generators with one `twins` name draw the same random numbers and share pair ids, as a loop
    #: and its unrolled twin do.
    twins: str | None = None
