import numpy as np
from local_runners import run_metric
from samples import assert_close


def test_r2_is_accurate_with_large_mean_and_small_variance():
    actual = np.arange(1000) / 8
    predicted = actual + np.resize([0.25, -0.5], 1000)
    assert_close(
        run_metric("r2", predicted + 1e12, actual + 1e12), run_metric("r2", predicted, actual)
    )
    assert run_metric("r2", [1.0, 2.0, 3.0], [0.1] * 3) is None
