import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparkauc.api.number_format import format_number, format_shortest_threshold


@pytest.mark.parametrize(
    ("threshold", "next_score", "expected"),
    [
        (0.03716228008199988, 0.0371, "0.03716"),
        (0.99997, 0.9999, "0.99997"),
        (0.3, 0.2, "0.3"),
        (-1.26, -1.5, "-1.3"),
        (640.0, 599.0, "600"),
        (0.00037, math.nan, "0.0003"),
    ],
)
def test_threshold_is_formatted_with_fewest_digits(threshold, next_score, expected):
    assert format_shortest_threshold(threshold, next_score) == expected


@given(
    scores=st.lists(
        st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True
    )
)
def test_formatted_threshold_selects_the_same_rows_in_either_direction(scores):
    low, high = sorted(scores)
    assert low < float(format_shortest_threshold(high, low)) <= high
    assert low <= float(format_shortest_threshold(low, high, is_negated=True)) < high


def test_format_number():
    values = 300_000, 0.84631, 0.99997, 999.99, 1.0, 1.2e-7
    assert [*map(format_number, values)] == [
        "300,000",
        "0.8463",
        "0.99997",
        "1000",
        "1",
        "1.200e-07",
    ]
