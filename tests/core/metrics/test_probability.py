import numpy as np
from local_runners import run_metric
from samples import assert_close


def test_fractional_labels_and_clipping():
    assert_close(run_metric("logloss", [0.8], [0.25]), -0.25 * np.log(0.8) - 0.75 * np.log(0.2))
    assert_close(run_metric("brier", [0.8], [0.25]), 0.55**2)
    assert_close(run_metric("logloss", [0.0, 1.0], [1, 0]), -np.log(1e-15))
