"""Folds for what the analysis itself trains: thresholds, classifiers and read-outs."""

import numpy as np
from sklearn.model_selection import GroupKFold

from brewlens.core.arrays import Ints

FOLDS = 5


def grouped_folds(groups: Ints, seed: int) -> list[tuple[Ints, Ints]]:
    """Training and test rows of up to five folds that share no group. One group gives none."""
    count = min(FOLDS, len(np.unique(groups)))
    if count < 2:
        return []
    return list(GroupKFold(count, shuffle=True, random_state=seed).split(groups, groups=groups))
