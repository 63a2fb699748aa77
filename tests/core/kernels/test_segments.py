import numpy as np

from sparkauc.core.kernels.segments import Segments


def test_exclusive_cumsum_is_accurate_after_a_segment_of_large_values():
    sums = Segments([2, 0, 3]).exclusive_cumsum(np.array([1e18, 1e18, 1e-3, 2e-3, 1e-3]))
    assert sums.tolist() == [0, 1e18, 0, 1e-3, 3e-3]
