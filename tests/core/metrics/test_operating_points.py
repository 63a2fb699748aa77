import pytest
from local_runners import run_metric

SCORE, LABEL = [9, 8, 7, 6, 5, 4], [1, 1, 0, 1, 1, 0]


@pytest.mark.parametrize("weight", [1, 0.1, 0.7, 1 / 3])
@pytest.mark.parametrize(
    ("name", "bound"),
    [("recall_at_precision", 0.8), ("recall_at_fpr", 0.5), ("precision_at_recall", 0.5)],
)
def test_bound_is_inclusive(name, bound, weight):
    assert run_metric(name, SCORE, LABEL, [bound] * 6, [weight] * 6) == pytest.approx(1)


def test_infeasible_bound_returns_zero():
    assert run_metric("recall_at_precision", [2, 1], [0, 1], [0.6] * 2) == 0
    assert run_metric("recall_at_fpr", [2, 1], [0, 1], [0] * 2) == 0
