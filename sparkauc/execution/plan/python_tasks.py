"""Sends a frame's rows to a task in Spark's Python workers."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from sparkauc.execution.config import get_config
from sparkauc.execution.pandas_warning import suppress_pandas_warning
from sparkauc.execution.transport import batch_padding, lz4
from sparkauc.execution.transport.types import Projections
from sparkauc.execution.worker.task_runner import Task, wrap_task


def apply_python_task(
    frame: DataFrame,
    task: Task,
    output_fields: list[T.StructField],
    large_binary_columns: Sequence[str] = (),
) -> DataFrame:
    """Map each partition of `frame` with `task`. `large_binary_columns` must never be NULL."""
    if large_binary_columns:
        frame = apply_projections(frame, batch_padding.build_binary_padding(large_binary_columns))
    codec = get_config(frame.sparkSession, "spark.sql.execution.arrow.compression.codec", "none")
    is_lz4 = codec.lower() == "lz4"
    if is_lz4:
        frame = apply_projections(frame, lz4.build_padding(to_batch_schema(frame.schema)))
    wrapped = wrap_task(task, is_lz4, large_binary_columns[0] if large_binary_columns else None)
    with suppress_pandas_warning():
        return frame.mapInArrow(wrapped, T.StructType(output_fields))


def apply_projections(frame: DataFrame, projections: Projections) -> DataFrame:
    for expressions in projections:
        frame = frame.selectExpr(*expressions)
    return frame


def to_batch_schema(fields: Iterable[T.StructField]) -> pa.Schema:
    """Return the Arrow schema in which a task reads or writes `fields`."""
    return to_arrow_schema(T.StructType(list(fields)), timezone="UTC")
