"""Tests of the ranked-list metrics against a row-by-row reference implementation."""

from math import log2

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from local_runners import run_metric
from samples import assert_close
from sklearn.metrics import f1_score, ndcg_score
from sklearn.preprocessing import MultiLabelBinarizer

METRIC_NAMES = [
    "precision_at",
    "recall_at",
    "average_precision",
    "mrr",
    "hitrate",
    "ndcg",
    "auc",
    "map_at",
]
item_lists = st.lists(st.integers(0, 7), max_size=6)
row_lists = st.lists(
    st.tuples(st.none() | item_lists, st.none() | item_lists, st.integers(0, 7)),
    min_size=1,
    max_size=8,
)


def compute_expected_value(name, ranked, truth, k):
    top, truth = ranked[:k], set(truth)
    hits = [index for index, item in enumerate(top) if item in truth and item not in top[:index]]
    misses = [index for index in range(len(top)) if index not in hits]
    both_empty = float(not ranked and not truth)
    ideal_dcg = sum(1 / log2(index + 2) for index in range(min(len(top), len(truth))))
    precisions = [(hit_index + 1) / (index + 1) for hit_index, index in enumerate(hits)]
    return {
        "precision_at": len(hits) / len(top) if top else both_empty,
        "recall_at": len(hits) / len(truth) if truth else both_empty,
        "average_precision": np.mean(precisions or [both_empty]),
        "map_at": sum(precisions) / max(min(k, len(truth)), 1),
        "mrr": 1 / (hits[0] + 1) if hits else 0.0,
        "hitrate": float(bool(hits)),
        "ndcg": sum(1 / log2(index + 2) for index in hits) / ideal_dcg if ideal_dcg else 0.0,
        "auc": np.mean([hit < miss for hit in hits for miss in misses] or [0.5]),
    }[name]


def compute_expected_mean(name, rows):
    values = [
        compute_expected_value(name, ranked or [], truth, k)
        for ranked, truth, k in rows
        if truth is not None
    ]
    return np.mean(values) if values else None


@pytest.mark.parametrize("name", METRIC_NAMES)
@given(rows=row_lists)
def test_matches_reference_for_mixed_integer_widths_and_strings(name, rows):
    ranked, truth, k = zip(*rows, strict=True)
    columns = pa.array(ranked, pa.list_(pa.int8())), pa.array(truth, pa.list_(pa.int64()))
    assert_close(run_metric(name, *columns, k), compute_expected_mean(name, rows))
    string_columns = (column.cast(pa.list_(pa.string())) for column in columns)
    rows_without_cutoff = [(ranked, truth, len(ranked or [])) for ranked, truth, _ in rows]
    assert_close(
        run_metric(name, *string_columns), compute_expected_mean(name, rows_without_cutoff)
    )


def test_graded_ndcg_truncates_ideal_list_at_k():
    columns = [[{"grade": 1}]], [[1, 1]]
    assert run_metric("ndcg", *columns) == 1
    assert_close(run_metric("ndcg", *columns, [2]), 1 / (1 + 1 / log2(3)))


def test_null_item_occupies_a_rank_and_never_matches():
    assert run_metric("mrr", [[None, 2**62 + 1, 2**62]], [[None, 2**62]]) == 1 / 3


@given(grades=st.lists(st.integers(0, 4), min_size=2, max_size=7), k=st.integers(1, 8))
def test_graded_ndcg_equals_scikit_learn(grades, k):
    ranked = [{"grade": grade, "item": index} for index, grade in enumerate(grades)]
    expected = ndcg_score([np.exp2(grades) - 1], [-np.arange(len(grades))], k=k)
    assert_close(run_metric("ndcg", [ranked], [sorted(grades)], [k]), expected)


@given(rows=st.lists(st.tuples(item_lists.filter(len), item_lists), min_size=1, max_size=8))
def test_f1_of_arrays_equals_scikit_learn(rows):
    actual, predicted = zip(*rows, strict=True)
    binarize = MultiLabelBinarizer(classes=range(8)).fit_transform
    expected = f1_score(binarize(actual), binarize(predicted), average="micro")
    assert_close(
        [run_metric(name, actual, predicted) for name in ("f1score", "fmeasure")], [expected] * 2
    )


def test_list_metrics_and_count_share_one_python_call_in_spark(spark):
    from samples import explain_plan

    from sparkauc import functions as sa

    rows = [
        ([1, 3, 1, 2], [2, 1, 4], 3),
        (None, [1], 2),
        ([5], None, 1),
        ([], [], 2),
        ([2, 6], [6], 9),
    ]
    frame = spark.createDataFrame(rows, "ranked array<int>, truth array<bigint>, k int")
    frame.createOrReplaceTempView("lists")
    calls = ", ".join(f"{name}(ranked, truth, k)" for name in METRIC_NAMES)
    result = spark.sql(f"SELECT {calls}, count(*) FROM lists")
    assert explain_plan(result).count("EvalPython") == 1
    assert_close(result.first(), [*(compute_expected_mean(name, rows) for name in METRIC_NAMES), 5])
    graded = spark.sql(
        "SELECT array(struct(1, 'a'), struct(3, 'b')) AS ranked, array(3, 1) AS truth"
    )
    assert_close(graded.agg(sa.ndcg("ranked", "truth")).first()[0], ndcg_score([[1, 7]], [[1, 0]]))
    assert frame.agg(sa.f1score("truth", "ranked")).first()[0] == 2 * 3 / (5 + 4)
