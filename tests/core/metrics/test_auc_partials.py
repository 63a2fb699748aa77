import pytest
from hypothesis import given
from hypothesis import strategies as st
from local_runners import run_metric
from samples import prediction_frames

from sparkauc import InputError


@given(frame=prediction_frames, width=st.sampled_from([0.01, 0.2, 2.0]))
def test_merged_partials_equal_auc_of_all_rows(frame, width):
    partials = [
        run_metric("auc_partial", rows.score, rows.label)
        for _, rows in frame.groupby(frame.score // width)
    ]
    expected = run_metric("auc", frame.score, frame.label)
    assert run_metric("auc_merge", partials[1::2] + partials[::2]) == expected


def test_partials_that_share_an_endpoint_or_overlap_are_rejected():
    lower_partial = run_metric("auc_partial", [0.1, 0.5], [0, 1])
    for min_score in (0.4, 0.5):
        with pytest.raises(InputError, match=rf"overlap: \[0.1, 0.5\] and \[{min_score}, 0.9\]"):
            run_metric(
                "auc_merge", [lower_partial, run_metric("auc_partial", [min_score, 0.9], [0, 1])]
            )


@pytest.mark.parametrize(("field", "value"), [("negatives", -1.0), ("min_score", 0.75)])
def test_invalid_partial_error_reports_its_fields(field, value):
    partial = run_metric("auc_partial", [0.1, 0.5], [0, 1]) | {field: value}
    with pytest.raises(InputError, match=f"negative count, or a min_score above.*{field}={value}"):
        run_metric("auc_merge", [partial])
