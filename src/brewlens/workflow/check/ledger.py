"""Each check's outcome, told as it comes and again at the end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from brewlens.core.errors import BrewlensError


class Ledger:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        #: Each problem, with the checks that met it.
        self.problems: dict[str, list[str]] = {}

    @contextmanager
    def check(self, subject: str) -> Iterator[list[str]]:
        """A refusal ends this check and no other. Facts added to the list are shown."""
        facts: list[str] = []
        try:
            yield facts
        except BrewlensError as error:
            self.fail(subject, str(error))
        else:
            self.say(f"ok      {subject}{': ' if facts else ''}{', '.join(facts)}")

    def fail(self, subject: str, problem: str) -> None:
        self.say(f"FAILED  {subject}")
        self.problems.setdefault(problem, []).append(subject)

    def summary(self) -> str:
        count = len(self.problems)
        listed = (f"{'; '.join(where)}:\n  {problem}" for problem, where in self.problems.items())
        return "\n\n".join([f"{count} problem{'s' * (count != 1)} would stop the run.", *listed])
