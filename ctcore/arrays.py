"""Names for the types of array that every package passes about."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
