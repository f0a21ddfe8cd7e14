"""The array types of signatures. Shapes are given beside each use."""

import numpy as np
from numpy.typing import NDArray

#: States, logits and lenses are in single precision.
Floats = NDArray[np.float32]
#: Statistics are in double precision.
Doubles = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
