"""The groups within which every null swaps answers: configurations, if they are large enough."""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from brewlens.core.arrays import Ints
from brewlens.core.grouping import row_codes
from brewlens.core.task import Task

log = logging.getLogger(__name__)

#: A permutation leaves one sample of each group in place on average, so a quarter at this size.
MEAN_SIZE = 4
CONFIGURATION, WHOLE_TASK = "configuration", "task"
#: Follows the groups' name for a task whose rows have choices of their own.
OWN_CHOICES = ", among each row's choices"


class Groups(NamedTuple):
    #: [n]: 0, 1, 2, ... for each sample's group.
    codes: Ints
    #: What a group's samples share: CONFIGURATION, some dimensions ("a, b") or WHOLE_TASK.
    name: str

    def described(self, task: Task) -> str:
        """The groups' name in the column `null_groups`, for a null that shuffles answers."""
        return self.name if task.fixed else self.name + OWN_CHOICES

    def remark(self, task: Task) -> str | None:
        """What to tell the user, if the groups are not the configurations."""
        if self.name == CONFIGURATION:
            return None
        within = "the whole task" if self.name == WHOLE_TASK else f"each level of {self.name}"
        return (
            f"The configurations of {task.name} hold fewer than {MEAN_SIZE} scored samples on "
            f"average, so its nulls permute within {within}. Knowing only the other dimensions "
            "then counts as signal. For a stricter null, add samples or use fewer levels."
        )


def null_groups(task: Task, samples: pl.DataFrame) -> Groups:
    """Group `samples`, which have `config` and the task's dimensions.

    Dimensions are dropped until the groups hold MEAN_SIZE samples on average. The one with most
    levels goes first; among equals the last listed, and the primary dimension after the others.
    """
    kept, found = list(task.dimensions), Groups(row_codes(samples, "config"), CONFIGURATION)
    while kept and samples.height < MEAN_SIZE * len(np.unique(found.codes)):
        kept.remove(
            max(kept[::-1], key=lambda d: (samples[d].n_unique(), d != task.primary_dimension))
        )
        found = Groups(row_codes(samples, *kept), ", ".join(kept) or WHOLE_TASK)
    return found


def logged_groups(task: Task, samples: pl.DataFrame) -> Groups:
    """`null_groups`, with a warning if they are not the configurations."""
    groups = null_groups(task, samples)
    if remark := groups.remark(task):
        log.warning(remark)
    return groups
