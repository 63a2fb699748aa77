import numpy as np
from local_runners import run_metric
from samples import assert_close, generate_predictions

TRUE_AUC = 0.7602499389065233  # The probability that N(1, 1) exceeds N(0, 1).


def compute_coverage(intervals):
    return np.mean([interval["lower"] < TRUE_AUC < interval["upper"] for interval in intervals])


def test_interval_has_95_percent_coverage():
    random, label = np.random.default_rng(7), np.arange(400) % 4 == 0
    intervals = [run_metric("auc_ci", random.normal(label, 1), label) for _ in range(1500)]
    assert 0.935 < compute_coverage(intervals) < 0.965


def test_interval_has_95_percent_coverage_with_negatives_sampled_at_1_percent():
    random, label = np.random.default_rng(8), np.arange(600) % 2 == 0
    arguments = label, [0.95] * 600, np.where(label, 1, 100), ["sampling"] * 600
    intervals = [run_metric("auc_ci", random.normal(label, 1), *arguments) for _ in range(1500)]
    assert 0.935 < compute_coverage(intervals) < 0.965


def test_identical_scores_have_p_value_one():
    frame = generate_predictions(3, 50)
    result = run_metric("auc_test", frame.score, frame.score, frame.label)
    assert (result["difference"], result["z"], result["p_value"]) == (0, 0, 1)


def test_perfectly_separated_classes_use_exact_bound():
    scores, labels, bound = range(10), [index >= 7 for index in range(10)], 0.025 ** (1 / 3)
    perfect = run_metric("auc_ci", scores, labels)
    inverted = run_metric("auc_ci", scores[::-1], labels)
    assert_close([perfect["lower"], perfect["upper"]], [bound, 1.0])
    assert_close([inverted["lower"], inverted["upper"]], [0.0, 1 - bound])
    clustered = run_metric("clustered_auc_ci", scores, labels, [0, 1, 2, 3, 4, 5, 6, 7, 7, 8])
    assert_close(clustered["lower"], 0.025 ** (1 / 2))
