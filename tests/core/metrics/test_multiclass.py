import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from local_runners import run_metric
from oracles import compute_multiclass_metric
from samples import MULTICLASS_CALLS, assert_close, generate_multiclass_predictions
from sklearn import metrics

from sparkauc import InputError
from sparkauc.core.spec.registry import METRICS

frames = st.builds(
    generate_multiclass_predictions, st.integers(0, 10**6), st.integers(1, 40), st.integers(2, 4)
)


def run_multiclass_metric(name, frame, option, weight=None):
    options = [] if option is None else [[option] * len(frame)]
    weights = [frame[weight]] if weight else []
    return run_metric(name, frame.scores, frame.label, *options, *weights)


def test_every_multiclass_function_is_tested():
    names = {name for name, metric in METRICS.items() if metric.parameters[0].is_class_scores}
    assert names == {name for name, _ in MULTICLASS_CALLS}


@pytest.mark.parametrize(("name", "option"), MULTICLASS_CALLS)
@settings(max_examples=20)
@given(frame=frames)
def test_matches_oracle_in_any_order_and_with_weights(name, option, frame):
    expected = compute_multiclass_metric(name, frame, option)
    assert_close(run_multiclass_metric(name, frame[::-1], option), expected)
    expected = compute_multiclass_metric(name, frame, option, "weight")
    assert_close(run_multiclass_metric(name, frame, option, "weight"), expected)
    if frame.copies.any():
        expected = run_multiclass_metric(name, frame.loc[frame.index.repeat(frame.copies)], option)
        assert_close(run_multiclass_metric(name, frame, option, "copies"), expected)


def test_matches_scikit_learn_multiclass_functions():
    frame = generate_multiclass_predictions(1, 200)
    labels, scores = frame.label, np.stack(frame.scores)
    for name, option, expected in (
        ("multiclass_auc", "ovo", metrics.roc_auc_score(labels, scores, multi_class="ovo")),
        ("multiclass_auc", None, metrics.roc_auc_score(labels, scores, multi_class="ovr")),
        ("multiclass_logloss", None, metrics.log_loss(labels, scores)),
    ):
        assert_close(run_multiclass_metric(name, frame, option), expected)


def test_null_score_element_skips_row():
    scores = [[0.5, 0.5], [None, 1.0], None, [0.2, 0.3, 0.5]]
    assert run_metric("multiclass_logloss", scores, [0, 1, 1, None]) == np.log(2)


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        (
            "multiclass_auc",
            [[[0.1, 0.9]], [2]],
            "label must be a class from 0 to K - 1.*got 2.*Subtract 1",
        ),
        ("multiclass_f1", [[[0.1, 0.9]], [0.5]], "label must be a class"),
        ("multiclass_auc", [[[np.nan, 0.9]], [0]], "none of them NaN"),
        ("multiclass_logloss", [[[0.9, 0.8]], [0]], r"sum to 1, but got \[0.9, 0.8\].*softmax"),
        ("multiclass_logloss", [[[1.5, -0.5]], [0]], "probabilities that sum to 1"),
        ("multiclass_auc", [[[0.5] * 2001], [0]], "2 to 2,000 classes"),
        ("multiclass_auc", [[0.5], [0]], "scores is of type fraction"),
        ("multiclass_f1", [[[0.1, 0.9]], [0], ["ovo"]], "average must be one of"),
        ("top_k_accuracy", [[[0.1, 0.9]], [0], [0]], "k must be a whole number above 0"),
    ],
)
def test_invalid_input_error_names_cause(name, columns, message):
    with pytest.raises(InputError, match=message):
        run_metric(name, *map(pa.array, columns))


@pytest.mark.parametrize(("name", "option"), MULTICLASS_CALLS)
def test_score_arrays_of_different_lengths_are_rejected(name, option):
    frame = generate_multiclass_predictions(1, 9)
    frame.at[3, "scores"] = np.full(5, 0.2)
    with pytest.raises(InputError, match="differ in their number of scores"):
        run_multiclass_metric(name, frame, option)
