"""Runs SQL or a DataFrame program, and compares outcomes."""

import math
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Window
from pyspark.sql import functions as F

import sparkauc
from sparkauc import functions as sa
from sparkauc.errors import PlannerWarning

# A source with this prefix is a Python expression, and any other is SQL.
PROGRAM_PREFIX = "python: "


@dataclass(frozen=True)
class Outcome:
    dtypes: list | None = None
    rows: list | None = None
    """In a canonical order."""
    error: str | None = None


def create_frame(spark, source):
    if not source.startswith(PROGRAM_PREFIX):
        return spark.sql(source)
    namespace = {
        "spark": spark,
        "sparkauc": sparkauc,
        "sa": sa,
        "F": F,
        "Window": Window,
        "reduce": reduce,
    }
    return eval(source.removeprefix(PROGRAM_PREFIX), namespace)


def run_source(spark, source, collect=True):
    def get_sort_key(row):
        # The order of a collected map's entries differs between classic Spark and Spark Connect.
        row = [sorted(value.items()) if isinstance(value, dict) else value for value in row]
        return [
            repr(round(value + 1.234e-7, 5) if isinstance(value, float) else value) for value in row
        ]

    try:
        frame = create_frame(spark, source)
        rows = sorted(map(tuple, frame.collect()), key=get_sort_key) if collect else None
        return Outcome(frame.dtypes, rows)
    except (PySparkException, Py4JJavaError, sparkauc.InputError, PlannerWarning) as error:
        return Outcome(error=str(error))


def is_equal(actual, expected):
    if isinstance(expected, dict) and isinstance(actual, dict):
        return is_equal(sorted(actual.items()), sorted(expected.items()))
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        return len(actual) == len(expected) and all(map(is_equal, actual, expected, strict=True))
    if isinstance(actual, float) and isinstance(expected, float):
        are_nan = math.isnan(actual) and math.isnan(expected)
        return are_nan or math.isclose(actual, expected, rel_tol=1e-12, abs_tol=1e-12)
    return actual == expected


@contextmanager
def apply_settings(sessions, settings):
    previous_settings = {name: sessions[0].conf.get(name, None) for name in settings}

    def set_config(values):
        for session in sessions:
            for name, value in values.items():
                if value is None:
                    session.conf.unset(name)
                else:
                    session.conf.set(name, value)

    set_config(settings)
    try:
        yield
    finally:
        set_config(previous_settings)
