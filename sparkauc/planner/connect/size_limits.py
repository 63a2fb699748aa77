"""The limits on the rows that the safe path collects, which keep it within the default heap."""

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from sparkauc.execution.config import get_config_limit
from sparkauc.execution.sql.udfs import Udf, create_arrow_udf

MAX_COLLECTED_ROWS_KEY = "spark.sparkauc.maxCollectedRows"
BUFFERED_ROWS_FUNCTION = "sparkauc_buffered_rows"
# Spark's ObjectHashAggregate holds this many groups in memory before it falls back to sorting.
BUFFERED_GROUP_COUNT = 128
# Those groups may have this many times the rows of one group. They are never all serialized at
# once, which takes most of the memory for one group.
BUFFERED_ROWS_FACTOR = 8


def get_max_collected_rows(spark: SparkSession) -> int:
    return get_config_limit(spark, MAX_COLLECTED_ROWS_KEY, 500_000)


def create_buffered_rows_udf() -> Udf:
    """Return a scalar UDF from each group's row count to the sum of the largest in its batch.

    An expression of Spark's cannot read other groups. The counts of the few groups that can fill
    the heap are so small that adaptive execution puts them in one task, and so in one batch.
    """
    group_count = BUFFERED_GROUP_COUNT

    def sum_largest(row_counts: pa.Array) -> pa.Array:
        largest = np.sort(row_counts.fill_null(0).to_numpy())[-group_count:]
        return pa.array(np.full(len(row_counts), largest.sum()))

    return create_arrow_udf(BUFFERED_ROWS_FUNCTION, T.LongType(), sum_largest)
