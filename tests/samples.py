"""Test data, arguments that apply any registered metric to it, and shared assertions."""

import contextlib
import io
import math

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from sparkauc import InputError
from sparkauc.core.spec.parameters import WEIGHT, ConstantParameter
from sparkauc.core.spec.registry import METRICS, get_extra_parameters

SAMPLE_VIEW = "global_temp.sample"
# The classes under which an error in a query reaches Python.
SPARK_ERRORS = (PySparkException, Py4JJavaError, InputError)
# The overloads that take a number or a label per row. auc_merge takes partials, and has its own tests.
ROW_METRICS = {
    name: metric
    for name, metric in METRICS.items()
    if "fraction" in metric.parameters[0].type_categories
}
WEIGHTED_METRICS = [name for name, metric in ROW_METRICS.items() if WEIGHT in metric.parameters]
_COLUMN_BY_KEYWORD = {"group": "user", "cluster": "user", "impression_cost": "cost"}
EXAMPLE_CONSTANTS = {
    keyword: parameter.example
    for keyword, parameter in get_extra_parameters(list(ROW_METRICS.values())).items()
    if parameter.example is not None and keyword not in _COLUMN_BY_KEYWORD
}


def generate_predictions(seed, row_count, level_count=30):
    """Return binary predictions. Half of the scores tie, day 0 is large, and day 3 has one class.

    Tied scores are multiples of 1 / `level_count`. A user has about 8 rows.
    """
    rng = np.random.default_rng(seed)
    score = rng.random(row_count)
    score = np.where(
        rng.random(row_count) < 0.5, np.round(score * level_count) / level_count, score
    )
    day = rng.choice(4, row_count, p=[0.7, 0.2, 0.07, 0.03])
    return pd.DataFrame(
        {
            "score": score,
            "score_b": np.round(score + rng.normal(0, 0.3, row_count), 1),
            "label": ((rng.random(row_count) < score) & (day != 3)).astype(int),
            "guess": (score > 0.6).astype(int),
            "weight": rng.random(row_count) * 3 + 0.01,
            "copies": rng.integers(0, 4, row_count),
            "cost": rng.random(row_count),
            "day": day,
            "user": rng.integers(0, row_count // 8 + 1, row_count),
        }
    )


prediction_frames = st.builds(
    generate_predictions, st.integers(0, 10**6), st.integers(1, 90), st.sampled_from([1, 3, 30])
)


MULTICLASS_CALLS = [
    *(("multiclass_auc", average) for average in ("macro", "weighted", "micro", "ovo")),
    *(("multiclass_f1", average) for average in ("macro", "weighted", "micro")),
    ("multiclass_logloss", None),
    ("top_k_accuracy", 2),
]


def generate_multiclass_predictions(seed, row_count, class_count=4):
    """Return class probabilities with ties and zeros. Day 1 lacks the last class."""
    rng = np.random.default_rng(seed)
    day = rng.choice(2, row_count, p=[0.8, 0.2])
    label = rng.integers(0, class_count - day)
    shape = row_count, class_count
    counts = rng.integers(0, 5, shape) * rng.choice([1, 1.1], shape)
    counts[np.arange(row_count), label] += 1
    scores = counts / counts.sum(axis=1, keepdims=True)
    weights = {"weight": rng.random(row_count) + 0.1, "copies": rng.integers(0, 3, row_count)}
    return pd.DataFrame({"scores": list(scores), "label": label, "day": day, **weights})


def build_arguments(name, weight=None):
    """Return the arguments of metric `name`: column names, and constants as one-element lists."""
    arguments = []
    for parameter in ROW_METRICS[name].parameters:
        if parameter.name == "weight_kind":
            if weight:
                arguments.append(["counts" if weight == "copies" else "sampling"])
        elif parameter.name in EXAMPLE_CONSTANTS:
            arguments.append([EXAMPLE_CONSTANTS[parameter.name]])
        elif parameter.name == "weight":
            arguments += [weight] if weight else []
        elif (name, parameter.name) == ("fmeasure", "predicted"):
            arguments.append("guess")
        else:
            arguments.append(_COLUMN_BY_KEYWORD.get(parameter.keyword, parameter.keyword))
    return arguments


def get_constant_arguments(name):
    return {
        parameter.name: EXAMPLE_CONSTANTS[parameter.name]
        for parameter in ROW_METRICS[name].parameters
        if isinstance(parameter, ConstantParameter)
    }


def build_call_sql(name, weight=None):
    arguments = build_arguments(name, weight)
    parts = (argument if isinstance(argument, str) else repr(argument[0]) for argument in arguments)
    return f"{name}({', '.join(parts)})"


def explain_plan(frame):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        frame.explain()
    return text.getvalue()


def assert_close(actual, expected, context="result"):
    """Assert equality within 1e-12, recursing into maps, arrays and rows. None equals only None."""
    if hasattr(actual, "asDict") and isinstance(expected, dict):
        actual = actual.asDict()
    if isinstance(expected, dict):
        assert actual is not None, context
        actual = dict(actual)
        assert actual.keys() == expected.keys(), context
        for key in expected:
            assert_close(actual[key], expected[key], f"{context}.{key}")
    elif isinstance(expected, list | tuple):
        assert actual is not None, context
        assert len(actual) == len(expected), f"{context}: {actual} != {expected}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, f"{context}[{index}]")
    elif isinstance(expected, float) and actual is not None:
        is_close = math.isclose(actual, expected, rel_tol=1e-12, abs_tol=1e-12)
        assert is_close or (math.isnan(actual) and math.isnan(expected)), (
            f"{context}: {actual} != {expected}"
        )
    else:
        assert actual == expected, f"{context}: {actual} != {expected}"


def assert_planned(frame):
    plan = explain_plan(frame)
    assert "AggregateInPandas" not in plan
    assert "AggregatePython" not in plan
    return frame


def create_sample_view(spark, directory):
    """Write random predictions to `directory` as `SAMPLE_VIEW`, and return them as pandas."""
    frame = generate_predictions(seed=0, row_count=400)
    directory.mkdir()
    for file_index in range(3):
        frame[file_index::3].to_parquet(directory / f"{file_index}.parquet", index=False)
    spark.read.parquet(str(directory)).createOrReplaceGlobalTempView("sample")
    return frame
