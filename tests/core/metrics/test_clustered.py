import numpy as np
import pytest
from local_runners import run_metric
from samples import assert_close, generate_predictions
from scipy.stats import norm

USER_COUNT, ROWS_PER_USER = 150, 8
# Positives score 1 higher. The per-user effect and the noise each have a variance of 1.
TRUE_AUC = norm.cdf(1 / 2)


def generate_clustered_sample(random):
    user = np.repeat(np.arange(USER_COUNT), ROWS_PER_USER)
    label = random.random(len(user)) < random.beta(0.3, 0.5, USER_COUNT)[user]
    return label + random.normal(size=USER_COUNT)[user] + random.normal(size=len(user)), label, user


def compute_coverage(intervals):
    return np.mean([interval["lower"] < TRUE_AUC < interval["upper"] for interval in intervals])


def test_only_clustered_interval_has_nominal_coverage_with_repeated_users():
    random = np.random.default_rng(1)
    datasets = [generate_clustered_sample(random) for _ in range(1000)]
    clustered = [run_metric("clustered_auc_ci", *columns) for columns in datasets]
    unclustered = [run_metric("auc_ci", score, label) for score, label, _ in datasets]
    assert 0.93 < compute_coverage(clustered) < 0.97
    assert compute_coverage(unclustered) < 0.85


def test_interval_has_nominal_coverage_with_downsampled_negatives():
    random, intervals = np.random.default_rng(2), []
    for _ in range(1000):
        score, label, user = generate_clustered_sample(random)
        # Low scores are sampled less often, so the weights differ within the class.
        weight = np.where(label, 1, np.where(score > 0, 2, 5))
        is_sampled = random.random(len(label)) < 1 / weight
        columns = score, label, user, np.full(len(user), 0.95), weight
        intervals.append(
            run_metric("clustered_auc_ci", *(column[is_sampled] for column in columns))
        )
    assert 0.93 < compute_coverage(intervals) < 0.97


def test_type_1_error_rate_is_5_percent():
    random, p_values = np.random.default_rng(3), []
    for _ in range(1000):
        score, label, user = generate_clustered_sample(random)
        score_b = label + random.normal(size=USER_COUNT)[user] + random.normal(size=len(user))
        p_values.append(run_metric("clustered_auc_test", score, score_b, label, user)["p_value"])
    assert 0.03 < np.mean(np.less(p_values, 0.05)) < 0.07


def test_duplicate_rows_do_not_reduce_variance_and_null_is_a_cluster():
    frame = generate_predictions(4, 40)
    duplicated = frame.loc[frame.index.repeat(5)]
    clusters = [index or None for index in duplicated.index]
    actual = run_metric("clustered_auc_ci", duplicated.score, duplicated.label, clusters)
    assert_close(actual, run_metric("auc_ci", frame.score, frame.label))


def test_variance_is_accurate_at_auc_near_one():
    large_weight = 10**5
    score, label = [5.0, 4, 3, 2, 1, 0], [1, 1, 0, 1, 0, 0]
    weight = [large_weight, large_weight, 1, 1, large_weight, large_weight]
    clustered = run_metric("clustered_auc_ci", score, label, range(6), [0.95] * 6, weight)
    sampled = run_metric("auc_ci", score, label, [0.95] * 6, weight, ["sampling"] * 6)
    assert clustered["variance"] == pytest.approx(sampled["variance"], rel=1e-5, abs=0)
