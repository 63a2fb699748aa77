import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sparkauc.core.kernels.sort import sort_rows


@given(
    scores=st.lists(st.floats(allow_nan=False) | st.floats(1, 1 + 1e-14), max_size=60),
    group_count=st.sampled_from([1, 3, 200, 5000]),
    weighted=st.booleans(),
)
def test_sort_rows_orders_by_group_and_descending_score(scores, group_count, weighted):
    indices = np.arange(len(scores))
    group_ids = indices * 7919 % min(group_count, 3) * (group_count // 3)
    columns = {"score": np.array(scores), "positive": indices % 2 == 0}
    rows = sort_rows(
        columns | ({"weight": indices + 1.0} if weighted else {}), group_ids, group_count
    )
    actual = list(zip(rows.groups.get_segment_ids(), -rows.score, rows.positive, strict=True))
    assert [row[:2] for row in actual] == sorted(row[:2] for row in actual)
    assert sorted(actual) == sorted(
        zip(group_ids, -columns["score"], columns["positive"], strict=True)
    )


def test_sort_rows_orders_scores_that_differ_only_in_low_bits():
    """With many groups and a wide score range, few score bits fit in each packed sort key."""
    rng = np.random.default_rng(0)
    score = 1 + rng.integers(0, 2**36, 200_000) * 2.0**-52
    score[:2] = 1e300, -1e300
    group_ids = rng.integers(0, 200_000, len(score)) * (rng.random(len(score)) < 0.3)
    rows = sort_rows({"score": score, "positive": score > 0}, group_ids, 200_000)
    assert rows.score.tolist() == score[np.lexsort((-score, group_ids))].tolist()
