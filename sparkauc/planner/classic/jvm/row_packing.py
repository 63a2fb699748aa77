"""Transfers rows from the JVM to Python in large binary values, and not one by one."""

from pyspark.sql import DataFrame, SparkSession

from sparkauc.execution.plan.python_tasks import to_batch_schema
from sparkauc.execution.transport.column_blocks import BlockLayout, is_fixed_width
from sparkauc.execution.worker.map_task import PACKED_BATCH_COLUMN
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.block_encoder import encode_column_blocks
from sparkauc.planner.classic.jvm.bridge import get_private_field, get_spark_class
from sparkauc.planner.fallback import warn_about_fallback
lazy from sparkauc.planner.classic.jvm.api_errors import JVM_API_ERRORS

_ARROW_CONFIG_PREFIX = "spark.sql.execution.arrow"


def can_pack_rows(spark: SparkSession) -> bool:
    """Return whether `pack_rows` is known to be correct and faster with these Arrow settings."""
    conf = spark.conf
    # A packed row is a whole batch, so maxBytesPerBatch must bound the batches of packed rows.
    byte_limit = get_spark_class("network.util.JavaUtils").byteStringAsBytes(
        conf.get(f"{_ARROW_CONFIG_PREFIX}.maxBytesPerBatch")
    )
    return (
        0 < byte_limit <= 256 << 20
        and int(str(conf.get(f"{_ARROW_CONFIG_PREFIX}.maxRecordsPerBatch"))) > 0
        and str(conf.get(f"{_ARROW_CONFIG_PREFIX}.useLargeVarTypes")).lower() == "false"
        and str(conf.get(f"{_ARROW_CONFIG_PREFIX}.compression.codec", "none")).lower() == "none"
    )


def pack_rows(rows: DataFrame, allow_column_blocks: bool = True) -> DataFrame:
    """Return `rows` as one binary column: of column blocks if possible, else of Arrow batches.

    If the private APIs fail, warn and return `rows`.
    """
    schema = to_batch_schema(rows.schema)
    try:
        if allow_column_blocks and all(map(is_fixed_width, schema.types)):
            return encode_column_blocks(rows, BlockLayout(schema))
        return _encode_arrow_batches(rows)
    except JVM_API_ERRORS as error:
        warn_about_fallback("rows cannot be packed", error, "their transfer to Python is slower")
        return rows


def pack_rows_as_arrow(rows: DataFrame) -> DataFrame:
    return pack_rows(rows, allow_column_blocks=False)


def _encode_arrow_batches(rows: DataFrame) -> DataFrame:
    """Return `rows` as one binary column of serialized Arrow record batches.

    Spark measures the Arrow batch after every row that it sends to Python, which takes most of
    the time. The function inside `toArrowBatchRdd` does not. Calling that method on `rows` would
    list its files and run its shuffles eagerly, so the function is taken from an empty frame and
    added to the plan as a MapPartitions.
    """
    spark = rows.sparkSession
    empty_frame = catalyst.create_empty_frame(spark, rows._jdf.schema())
    rdd_function = get_private_field(empty_frame._jdf.toArrowBatchRdd(), "f")
    to_batches = get_private_field(rdd_function, "arg$1")
    structs = catalyst.get_analyzed_plan(rows.selectExpr("struct(*)"))
    empty_binary = catalyst.create_literal(bytearray())
    output = catalyst.create_alias(empty_binary, PACKED_BATCH_COLUMN).toAttribute()
    map_partitions = get_spark_class("sql.catalyst.plans.logical.MapPartitions")
    return catalyst.to_frame(spark, map_partitions(to_batches, output, structs))
