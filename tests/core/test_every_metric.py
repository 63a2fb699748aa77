"""Tests of every registered metric without Spark: oracle comparisons and shared invariants."""

import inspect
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from local_runners import run_metric, run_metric_on_frame
from oracles import compute_expected, compute_pairwise_auc
from samples import (
    ROW_METRICS,
    WEIGHTED_METRICS,
    assert_close,
    generate_predictions,
    prediction_frames,
)

from sparkauc import InputError, core, functions
from sparkauc.core.spec.registry import METRICS

WEIGHT_SCALE_DEPENDENT_METRICS = {
    "auc_partial",
    "confusion_matrix",
    "threshold_table",
    "precision_at_top",
    "recall_at_top",
}


@pytest.mark.parametrize("name", ROW_METRICS)
@settings(max_examples=25)
@given(frame=prediction_frames)
def test_matches_oracle_in_any_row_order(name, frame):
    expected = compute_expected(name, frame)
    for rows in (frame, frame.sort_values("score"), frame.sort_values("score", ascending=False)):
        assert_close(run_metric_on_frame(name, rows), expected)


@pytest.mark.parametrize("name", WEIGHTED_METRICS)
@settings(max_examples=20)
@given(frame=prediction_frames)
def test_weights_match_oracle_and_duplicated_rows(name, frame):
    expected = compute_expected(name, frame, "weight")
    assert_close(run_metric_on_frame(name, frame, "weight"), expected)
    unweighted = run_metric_on_frame(name, frame)
    assert run_metric_on_frame(name, frame.assign(copies=1), "copies") == unweighted
    duplicated = frame.loc[frame.index.repeat(frame.copies)]
    assert_close(run_metric_on_frame(name, frame, "copies"), run_metric_on_frame(name, duplicated))


@pytest.mark.parametrize("name", ROW_METRICS)
def test_null_rows_are_skipped_and_empty_input_returns_null(name):
    frame = generate_predictions(1, 60)
    with_nulls = frame.assign(label=frame.label.astype("Int64").mask(frame.index % 3 == 0))
    expected = run_metric_on_frame(name, frame[frame.index % 3 != 0])
    assert_close(run_metric_on_frame(name, with_nulls), expected)
    assert run_metric_on_frame(name, with_nulls[::3]) is None


@given(frame=prediction_frames)
def test_auc_equals_pairwise_auc_exactly(frame):
    logits = frame.score - 0.5
    assert run_metric("auc", logits, frame.label) == compute_pairwise_auc(logits, frame.label)


@pytest.mark.parametrize("scale", [1e-97, 1e-9, 1e9, 1e99])
@pytest.mark.parametrize(
    "name", [name for name in WEIGHTED_METRICS if name not in WEIGHT_SCALE_DEPENDENT_METRICS]
)
def test_result_is_invariant_to_weight_scale(name, scale):
    frame = generate_predictions(2, 50)
    assert_close(
        run_metric_on_frame(name, frame.assign(weight=frame.weight * scale), "weight"),
        run_metric_on_frame(name, frame, "weight"),
    )


@pytest.mark.parametrize(
    ("score", "label"),
    [
        ([np.inf, -5.0, -0.0, -np.inf, 0.0], [True, True, False, False, True]),
        ([[0, 9], [0, 2], [0, 3], [9, 1], [0, 3], [1, None], None], [1, 1, 0, 0, 1, 0, 0]),
        ([9, 2, 3, 1, 3], [1.0, 1.0, -1.0, -1.0, 1.0]),
        ([" +9 ", "2e0", ".3e1", "-Infinity", "3."], ["1", "1.0", "0", "0", " 1"]),
        ([Decimal(text) for text in ("0.9", "0.2", "0.3", "0.1", "0.3")], [1, 1, 0, 0, 1]),
    ],
)
def test_auc_accepts_all_input_types_and_special_scores(score, label):
    assert run_metric("auc", score, label) == 0.75


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("auc", [[0.1], [2]], "label must be .* but got 2.*label = 'Poor'.*order"),
        ("auc", [[0.1], [0.5]], "label must be .* but got 0.5"),
        ("auc", [[0.1], [np.inf]], "label must be .* but got inf"),
        ("auc", [[np.nan], [1]], r"score is NaN.*nanvl\(score, NULL\)"),
        ("auc", [["high"], [1]], "score must be a number, but got high"),
        ("auc", [[0.1], [1], [-1]], "weight must be zero, or from 1e-100 to 1e100, but got -1"),
        ("auc", [[0.1], [1], [np.inf]], "weight must be zero"),
        ("auc", [[0.1], [1], [1e101]], "weight must be zero"),
        ("brier", [[0.1], [1], [1e-101]], "weight must be zero"),
        ("auc", [[[0.1, 0.2, 0.7]], [1]], "must have length 2.*multiclass"),
        ("logloss", [[1, 0], [0.9, 0.2]], "scikit-learn's order"),
        ("auc_ci", [[0.1], [1], [0.9], [2]], "weight_kind.*'counts'.*'sampling'"),
        ("auc_ci", [[0.1], [1], [0.9], [2.5], ["counts"]], "whole number.*but got 2.5"),
        ("ndcg", [[[0.9, 0.5]], [[1, 0]]], "item must be a whole number or a string, but got 0.9"),
        ("mrr", [[[{"item": 1, "rating": 0.9}]], [[1]]], "recommendations.item"),
        ("ndcg", [[[{"item": 1, "rating": 0.9}]], [[1]]], "recommendations.item"),
        ("ndcg", [[[{"grade": 7.0}]], [[1, 2]]], "more than its ideal gain"),
        ("auc", [[0.1]], r"auc\(score, label\[, weight\]\).*got 1 argument\."),
        ("ks", [[True], [0.1]], r"ks\(score, label\[, weight\]\).*score is of type boolean"),
        ("logloss", [[1.5], [1]], "prob must be a probability from 0 to 1, but got 1.5"),
        ("auc_at_fpr", [[0.1], [1], [0]], "max_fpr must be above 0"),
        ("auc_at_fpr", [[0.1, 0.2], [1, 0], [0.1, 0.2]], "max_fpr must be a constant"),
        ("recall_at_precision", [[0.1], [1], [80]], "min_precision must be from 0 to 1"),
        ("lift_at", [[0.1], [1], [10]], "share must be above 0 and at most 1"),
        ("precision_at_top", [[0.1], [1], [0]], "n must be a number of rows above 0"),
        ("psi", [[0.1], [7]], "is_current must be true or 1 in a current row"),
        ("gauc", [[0.1], [1], [1], ["clicks"]], "weighting must be one of 'rows', 'positives'"),
        ("auc_test", [[0.1], [0.2], [1], [2]], "weight_kind.*'counts'.*'sampling'"),
        ("auc_ci", [[0.1], [1], [95]], "level must be between 0 and 1"),
        ("threshold_table", [[0.1], [1], [1]], "max_points must be"),
        ("fmeasure", [[1], [1], ["-average macro"]], "micro or binary, but got macro"),
        ("fmeasure", [[1], [1], ["-beta 0"]], "-beta must be a number above 0"),
        ("fmeasure", [[1], [1], ["-gamma 1"]], "no option -gamma"),
        ("fmeasure", [[[1]], [[1]], ["-average binary"]], "binary needs one label a row"),
        ("mrr", [[[1]], [[1]], [-1]], "k must be .* not negative"),
        ("mrr", [[[1]], [["1"]]], "strings and the other numbers"),
    ],
)
def test_invalid_input_error_names_cause(name, columns, message):
    with pytest.raises(InputError, match=message):
        run_metric(name, *columns)


def test_every_metric_has_a_column_function():
    assert [name for name in METRICS if not hasattr(functions, name)] == []


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_defines_its_own_description(name):
    # vars() excludes an inherited description, which would describe another metric.
    description = vars(METRICS[name]).get("description", "")
    assert description[:1].isupper()
    assert description.endswith(".")


def test_core_imports_without_pyspark():
    # A stub package replaces sparkauc/__init__.py, which imports the Spark API.
    program = f"""
import sys, types
sys.modules["pyspark"] = None
sys.modules["sparkauc"] = types.ModuleType("sparkauc")
sys.modules["sparkauc"].__path__ = [{str(Path(core.__file__).parents[1])!r}]
import sparkauc.core.local_execution, sparkauc.core.kernels.partitioning
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("function", [*map(vars(functions).get, METRICS)], ids=list(METRICS))
def test_docstring_documents_parameters_and_null_result(function):
    docstring, parameters = function.__doc__, inspect.signature(function).parameters
    assert [name for name in parameters if f"{name} : " not in docstring] == []
    assert "NULL" in docstring.partition("Returns")[2]
