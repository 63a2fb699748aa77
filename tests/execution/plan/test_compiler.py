"""Compilation of the operators between and after the sorts of one metric."""

import pytest
from oracles import compute_expected
from samples import SAMPLE_VIEW, assert_close, assert_planned


@pytest.mark.parametrize(
    "cluster",
    [
        "nullif(user - 4611686018427387904 * (user % 2), 0)",
        "string(user)",
        "array(user, NULL)",
        "struct(user / 2, day * 0)",
    ],
)
def test_cluster_key_of_any_type_is_preserved_through_sorts(spark, sample, many_bins, cluster):
    calls = f"clustered_auc_ci(score, label, {cluster}, 0.9), clustered_auc_test(score, score_b, label, {cluster})"
    actual = assert_planned(spark.sql(f"SELECT {calls} FROM {SAMPLE_VIEW}")).first()
    names = "clustered_auc_ci", "clustered_auc_test"
    assert_close(actual, [compute_expected(name, sample) for name in names])


def test_a_weighted_r2_is_accurate_far_from_zero(spark, sample):
    calls = "r2(round(score * 64) + 1e9, label * 64 + 1e9, weight), r2(score, 0.1D, weight)"
    rounded = sample.assign(score=(sample.score * 64 + 0.5) // 1 / 64)
    expected = compute_expected("r2", rounded, "weight")
    actual = spark.sql(f"SELECT {calls} FROM {SAMPLE_VIEW}").first()
    assert list(actual) == [pytest.approx(expected, rel=1e-7), None]
