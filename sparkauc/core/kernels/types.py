"""Type aliases for NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Booleans = NDArray[np.bool_]
type UnsignedIntegers = NDArray[np.uint64]
# Arrays of equal length, by column name.
type Columns = dict[str, Floats]
