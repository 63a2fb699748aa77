import pytest
from local_runners import run_metric
from oracles import Oracle
from samples import assert_close, generate_predictions


@pytest.mark.parametrize("weighting", ["rows", "positives", "uniform"])
def test_gauc_matches_oracle_for_each_weighting(weighting):
    frame = generate_predictions(1, 80)
    columns = frame.score, frame.label, frame.user
    actual = run_metric("gauc", *columns, [weighting] * 80, frame.weight)
    assert_close(actual, Oracle(frame, "weight").gauc(weighting))
    assert_close(run_metric("gauc", *columns), Oracle(frame).gauc("rows"))
