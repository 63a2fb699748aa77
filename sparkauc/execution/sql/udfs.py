"""Creates the Spark UDFs that run a metric, or one of its operators, in Python."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import to_arrow_type

from sparkauc.core.spec.metric import MAP_RESULT, SCALAR_RESULT, ResultType
from sparkauc.core.spec.operators import Operator, PythonProject
from sparkauc.core.spec.registry import METRICS
from sparkauc.execution.pandas_warning import suppress_pandas_warning
from sparkauc.execution.worker import udf_bodies

type Udf = Callable[..., Column]
AGGREGATE_UDF_TAG = b"<sparkauc aggregate>"


def to_spark_type(result_type: ResultType) -> T.DataType:
    if result_type == SCALAR_RESULT:
        return T.DoubleType()
    if result_type == MAP_RESULT:
        return T.MapType(T.StringType(), T.DoubleType())
    return T.ArrayType(build_double_struct(result_type))


def build_double_struct(names: Sequence[str]) -> T.StructType:
    return T.StructType([T.StructField(name, T.DoubleType()) for name in names])


def create_arrow_udf(name: str, result_type: T.DataType, function: Any) -> Udf:
    """Return an aggregate or a scalar UDF: Spark infers which from `function`'s annotations."""
    function.__name__ = name
    with suppress_pandas_warning():
        udf: Udf = arrow_udf(function, result_type)  # type: ignore[call-overload]
    return udf


def create_aggregate_udf(name: str) -> Udf:
    """Return the sequential aggregate of the metric `name`."""
    # The closure puts the tag into the pickled function, where `find_tagged_metric` finds it.
    tag = f"{AGGREGATE_UDF_TAG.decode()}{name}<"

    def aggregate(*arguments: pa.Array) -> pa.Scalar:
        return udf_bodies.aggregate_group(str(find_tagged_metric(tag.encode())), arguments)

    return create_arrow_udf(name, to_spark_type(METRICS[name].result_type), aggregate)


def find_tagged_metric(pickled: bytes) -> str | None:
    """Return the metric's name if the UDF `pickled` came from `create_aggregate_udf`."""
    match = re.search(AGGREGATE_UDF_TAG + rb"(\w+)<", pickled)
    return match[1].decode() if match else None


def get_finalizer_name(metric: str) -> str:
    """Return the UDF name for `metric`. Scalar metrics share one finalizer, as do map metrics."""
    shared_suffixes = {SCALAR_RESULT: "number", MAP_RESULT: "map"}
    return "sparkauc_finalize_" + shared_suffixes.get(str(METRICS[metric].result_type), metric)


def create_finalizer_udf(metric: str) -> Udf:
    """Return a scalar UDF of a metric's name and an array with each row's raw arguments.

    It serves Spark Connect's safe path, which knows no argument types and so cannot decode in SQL.
    `ArrowDecoder` decodes in the worker instead, which requires an Arrow UDF.
    """

    def finalize(*columns: pa.Array) -> pa.Array:
        return udf_bodies.finalize_groups(*columns, result_type=arrow_type)

    result_type = to_spark_type(METRICS[metric].result_type)
    arrow_type = to_arrow_type(result_type)
    return create_arrow_udf(get_finalizer_name(metric), result_type, finalize)


def build_python_projection(operator: PythonProject, arguments: Mapping[str, str]) -> Column:
    """Return a struct of `operator.fields`. `arguments` has the SQL of each input field."""
    names = list(arguments)

    def project(*columns: pa.Array) -> pa.Array:
        return udf_bodies.run_python_projection(operator, dict(zip(names, columns, strict=True)))

    udf = create_arrow_udf("sparkauc_project", build_double_struct(operator.fields), project)
    return udf(*map(F.expr, arguments.values()))


def create_collect_fallback_udf(
    operators: Sequence[Operator],
    result_type: ResultType,
    names: Sequence[str],
    keys: Sequence[str],
) -> Udf:
    """Return a scalar UDF of one group's decoded rows, with an array for each of `names`.

    The arrays in `keys` have group keys of any type, so this UDF pickles its input and cannot be
    the Arrow UDF of `create_finalizer_udf`. Spark rejects an Arrow struct with duplicate field
    names, pyarrow cannot sort calendar or year-month intervals, and under the LZ4 codec it cannot
    read a batch whose strings are all NULL or empty.
    """

    def sparkauc_collect_fallback(*arrays: list[Any]) -> Any:
        columns = dict(zip(names, arrays, strict=True))
        return udf_bodies.finalize_collected_rows(operators, columns, keys)

    return F.udf(sparkauc_collect_fallback, to_spark_type(result_type), useArrow=False)
