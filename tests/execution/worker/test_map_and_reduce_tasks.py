"""The map and reduce tasks without Spark: the result does not depend on bins or chunks."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from local_runners import SimulatedCluster, compute_bin_sizes, run_metric
from oracles import compute_expected, compute_pairwise_auc
from samples import ROW_METRICS, assert_close, generate_predictions, prediction_frames

from sparkauc import InputError
from sparkauc.core.metrics.downsampling import DownsampledPoints
from sparkauc.core.spec.operators import SortOperator
from sparkauc.execution.worker.map_task import Mapper

SORT_METRICS = [
    name
    for name, overload in ROW_METRICS.items()
    if all(
        isinstance(operator, SortOperator) and not operator.payload_keys
        for operator in overload().get_operators()
    )
]


@pytest.mark.parametrize("name", SORT_METRICS)
@settings(max_examples=25)
@given(
    frame=prediction_frames,
    bin_rows=st.integers(2, 40),
    key=st.sampled_from(["day", "user"]),
    is_weighted=st.booleans(),
)
def test_result_matches_the_oracle_for_any_bin_size(name, frame, bin_rows, key, is_weighted):
    weight = "weight" if is_weighted else None
    expected = {value: compute_expected(name, rows, weight) for value, rows in frame.groupby(key)}
    assert_close(SimulatedCluster(name, frame, bin_rows, key, weight).compute_results(), expected)


@pytest.mark.parametrize("name", SORT_METRICS)
def test_result_matches_the_oracle_for_long_ties_and_string_keys(name):
    frame = generate_predictions(5, 1500, level_count=2)
    frame = frame.assign(day=frame.day.map("day {}".format), score_b=frame.score_b.round())
    expected = {day: compute_expected(name, rows) for day, rows in frame.groupby("day")}
    assert_close(SimulatedCluster(name, frame, 200).compute_results(), expected)


@pytest.mark.parametrize("name", ["auc", "auc_test"])
@pytest.mark.parametrize(
    "skew",
    [
        lambda frame: frame.assign(score=0.5 + frame.score * 1e-6),
        lambda frame: frame.assign(score=frame.score**40),
        lambda frame: frame.assign(score=0.5, score_b=0.5),
        lambda frame: frame.assign(score=frame.score.where(frame.score > 0.5, 0.0)),
        lambda frame: frame.assign(day=frame.user.where(frame.index % 2 == 0, 100)),
    ],
    ids=["narrow", "near zero", "all equal", "half equal", "one huge group"],
)
def test_bin_row_count_is_bounded_under_skew(name, skew):
    cluster = SimulatedCluster(name, skew(generate_predictions(6, 60_000)), 2000)
    for blocks in (cluster.first_shuffle_blocks, cluster.shuffle_blocks):
        assert max(compute_bin_sizes(blocks).values()) < 3 * 2000


def test_bin_count_grows_with_the_row_count():
    def count_bins(row_count):
        frame = generate_predictions(7, row_count, level_count=10**6)
        return len(compute_bin_sizes(SimulatedCluster("auc", frame, 1000).shuffle_blocks))

    small_count, large_count = count_bins(10_000), count_bins(100_000)
    assert 8 * small_count < large_count < 12 * small_count


def test_bin_size_grows_above_a_thousand_bins():
    frame = generate_predictions(7, 8000, level_count=10**6).assign(day=0)
    sample = pa.RecordBatch.from_pydict({"key": frame.day, "score": frame.score})
    [partitioner_batch] = Mapper(["key"], [], 2, sample.schema).build_partitioner([sample])
    partitioner = pickle.loads(partitioner_batch[0][0].as_py())
    assert (partitioner.bin_rows, len(partitioner.boundaries["score"][1])) == (4, 1999)
    subset = frame[:40]
    cluster = SimulatedCluster("auc", subset, 2, partitioner=partitioner_batch)
    assert cluster.compute_results() == {0: compute_pairwise_auc(subset.score, subset.label)}


@given(seed=st.integers(0, 10**6), bin_rows=st.integers(2, 50))
def test_pair_count_is_exact_for_a_trillion_rows(seed, bin_rows):
    frame = generate_predictions(seed, 40).assign(day=0, label=np.arange(40) % 2)
    frame["weight"] = np.random.default_rng(seed).integers(1, 5 * 10**10, 40)
    positives, negatives = (
        frame[frame.label == label][["score", "weight"]].values for label in (1, 0)
    )
    doubled_pair_count = sum(
        int(positive_weight)
        * int(negative_weight)
        * (int(positive > negative) + int(positive >= negative))
        for positive, positive_weight in positives
        for negative, negative_weight in negatives
    )
    results = SimulatedCluster("auc_partial", frame, bin_rows, weight="weight").compute_results()
    assert dict(results[0])["pairs_won"] == doubled_pair_count / 2
    one_bin = run_metric("auc", frame.score, frame.label, frame.weight)
    assert SimulatedCluster("auc", frame, bin_rows, weight="weight").compute_results()[0] == one_bin


def test_the_variance_stays_accurate_at_a_billion_rows_and_an_auc_near_one():
    # Exactly one pair of a positive and a negative is discordant.
    class_size = 10**9 + 7
    frame = pd.DataFrame(
        {"score": [5.0, 4, 3, 2, 1, 0], "label": [1, 1, 0, 1, 0, 0], "day": 0}
    ).assign(weight=[class_size - 4, 3, 1, 1, 5, class_size - 6])
    expected = (
        2
        * Fraction(1, class_size) ** 2
        * Fraction(class_size - 1, class_size)
        / (class_size - 1)
        / class_size
    )
    metric = ROW_METRICS["auc_ci"](weight_kind="counts")
    for bin_rows in (1, 2, 10):
        result = dict(
            SimulatedCluster(metric, frame, bin_rows, weight="weight").compute_results()[0]
        )
        assert result["variance"] == pytest.approx(float(expected), rel=1e-12, abs=0)


def test_a_split_tie_sends_each_row_to_the_same_bin_in_any_order():
    frame = generate_predictions(8, 3000).assign(score=0.5, score_b=np.arange(3000.0), day=0)

    def get_bin_assignments(cluster):
        blocks = pa.Table.from_batches(cluster.first_shuffle_blocks).to_pylist()
        return {
            (block["bin"], score_b)
            for block in blocks
            for score_b in np.frombuffer(block["payload"], np.float32)
        }

    first = SimulatedCluster("auc_test", frame, 100)
    assert len(compute_bin_sizes(first.first_shuffle_blocks)) > 5
    reordered = SimulatedCluster("auc_test", frame[::-1], 100, partitioner=first.partitioner)
    assert get_bin_assignments(reordered) == get_bin_assignments(first)


def test_groups_without_a_score_are_spread_over_bins():
    frame = generate_predictions(9, 20_000).assign(day=np.arange(20_000), score=np.nan)
    blocks = SimulatedCluster("auc", frame, 1000).shuffle_blocks
    assert max(compute_bin_sizes(blocks, "key").values()) < 2000


def test_partials_of_a_downsampled_curve_are_bounded_by_max_points(monkeypatch):
    frame = generate_predictions(10, 30_000, level_count=10**9).assign(day=0)
    cluster = SimulatedCluster(DownsampledPoints(max_points=1500), frame, 1000)
    rows = pa.Table.from_batches(cluster.compute_partials())["partials"].to_pylist()
    assert sum(pickle.loads(pickled).count_rows() for pickled in rows) < 2 * 1500
    expected = cluster.compute_results()
    monkeypatch.setattr("sparkauc.execution.worker.reduce_task._COMPACTION_THRESHOLD_ROWS", 100)
    assert cluster.compute_results() == expected


def test_downsampled_curve_of_over_a_million_points_raises():
    score = np.arange(1_000_001.0)
    with pytest.raises(InputError, match="at most 1,000,000 points"):
        run_metric("threshold_table", score, score % 2, np.full(len(score), 2e6))
    assert len(run_metric("threshold_table", score[:9], score[:9] % 2, [2e6] * 9)) == 9


def test_bin_merges_float32_and_float64_payloads():
    frame = generate_predictions(11, 300).assign(day=0)
    frame.loc[:149, "score_b"] = frame.score_b.astype(np.float32).astype(float)
    assert_close(
        SimulatedCluster("auc_test", frame, 50).compute_results(),
        {0: compute_expected("auc_test", frame)},
    )
