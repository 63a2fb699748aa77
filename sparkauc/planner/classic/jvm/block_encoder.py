"""Encodes rows as column blocks in Spark's generated code, without an Arrow writer.

A Catalyst literal holds a byte array, of which each task deserializes its own copy. A filter writes
each row into it as a side effect, and passes only the last row of each full block and the first two
rows of the partition. A local sort moves those two to the end. It has consumed all rows by the time
that it emits them, so the array then holds the tail. See `column_blocks` for the format.
"""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkauc.execution.transport.column_blocks import COLUMN_BLOCK_COLUMN, BlockLayout
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import (
    Expression,
    from_seq,
    get_gateway,
    get_java_class,
    get_scala_object,
    get_spark_class,
    to_option,
    to_seq,
)

_EXPRESSIONS = "sql.catalyst.expressions"
# `monotonically_increasing_id` has the row's index in its partition in these bits.
_ROW_INDEX_MASK = (1 << 33) - 1
_PUT_METHODS = {1: "put", 2: "putShort", 4: "putInt", 8: "putLong"}
_FLOAT_PUT_METHODS = {"float": "putFloat", "double": "putDouble"}


def encode_column_blocks(rows: DataFrame, layout: BlockLayout) -> DataFrame:
    """Return `rows` as one binary column of blocks. No leaf of its plan may be a local table."""
    last_slot = layout.block_rows - 1
    indexed = rows.selectExpr(
        "*", f"monotonically_increasing_id() & {_ROW_INDEX_MASK} AS row_index"
    ).selectExpr("*", f"int(row_index & {last_slot}) AS slot")
    inputs, put_methods = _build_put_arguments(rows, layout)
    indexed = indexed.selectExpr("row_index", "row_index + 1 AS written_count", *inputs)
    _, written_count, *arguments = from_seq(catalyst.get_analyzed_plan(indexed).output())

    array = _create_task_local_array(layout.column_offsets[-1])
    buffer = _wrap_array(array)
    buffer_type = buffer.dataType()
    buffer = _invoke(buffer, "putLong", buffer_type, catalyst.create_literal(0), written_count)
    for method, offset, value in zip(put_methods, arguments[::2], arguments[1::2], strict=True):
        # The interpreter cannot pass NULL as a primitive.
        default = get_scala_object(f"{_EXPRESSIONS}.Literal").default(value.dataType())
        non_null = get_spark_class(f"{_EXPRESSIONS}.Coalesce")(to_seq([value, default]))
        buffer = _invoke(buffer, method, buffer_type, offset, non_null)
    is_written = _invoke(buffer, "hasArray", get_scala_object("sql.types.BooleanType"))

    is_emitted = F.expr(f"row_index < 2 OR (row_index & {last_slot}) = {last_slot}")
    block = catalyst.to_column(array)
    emitted = indexed.where(F.when(catalyst.to_column(is_written), is_emitted)).select(
        F.expr(f"if(row_index < 2, {_ROW_INDEX_MASK + 2} - row_index, row_index) AS position"),
        F.when(F.expr("row_index > 1"), block)
        .when(F.expr("row_index = 1"), F.lit(b""))
        .alias("block"),
    )
    ordered = emitted.sortWithinPartitions("position")
    return ordered.select(F.coalesce("block", block).alias(COLUMN_BLOCK_COLUMN))


def _build_put_arguments(rows: DataFrame, layout: BlockLayout) -> tuple[list[str], list[str]]:
    """Return SQL for the offset and value of each write to the ByteBuffer, and its method."""
    arguments, methods = [], []
    for index, (name, type_name) in enumerate(rows.dtypes):
        validity_offset, value_offset = layout.build_offset_sql(index, "slot")
        value = f"tinyint({name})" if type_name == "boolean" else name
        arguments += [validity_offset, f"tinyint({name} IS NOT NULL)", value_offset, value]
        methods += [
            "put",
            _FLOAT_PUT_METHODS.get(type_name, _PUT_METHODS[layout.value_widths[index]]),
        ]
    return [f"{sql} AS argument{index}" for index, sql in enumerate(arguments)], methods


def _create_task_local_array(byte_count: int) -> Expression:
    """Return a BINARY expression for one mutable array per task."""
    gateway = get_gateway()
    # A plain binary literal would be copied, and printed in hexadecimal in every plan.
    holder = get_java_class("java.util.concurrent.atomic.AtomicReference")(
        gateway.new_array(gateway.jvm.byte, byte_count)
    )
    literal = get_scala_object(f"{_EXPRESSIONS}.Literal").fromObject(holder)
    return _invoke(literal, "getPlain", get_scala_object("sql.types.BinaryType"))


def _wrap_array(array: Expression) -> Expression:
    """Return an expression for a ByteBuffer over `array`, in the machine's byte order."""
    buffer = _invoke_static("java.nio.ByteBuffer", "wrap", array)
    byte_order = _invoke_static("java.nio.ByteOrder", "nativeOrder")
    return _invoke(buffer, "order", buffer.dataType(), byte_order)


def _invoke(
    target: Expression, method: str, result_type: Any, *arguments: Expression
) -> Expression:
    """Return a non-nullable call of `method`. It is non-deterministic, so Spark never moves it."""
    invoke = get_spark_class(f"{_EXPRESSIONS}.objects.Invoke")
    return invoke(target, method, result_type, to_seq(arguments), to_seq([]), False, False, False)


def _invoke_static(class_name: str, method: str, *arguments: Expression) -> Expression:
    """Return a call like `_invoke` of a static `method`, which returns its own class."""
    owner = get_java_class(class_name)._java_lang_class
    result_type = get_spark_class("sql.types.ObjectType")(owner)
    invoke = get_spark_class(f"{_EXPRESSIONS}.objects.StaticInvoke")
    flags = False, False, False
    return invoke(
        owner, result_type, method, to_seq(arguments), to_seq([]), *flags, to_option(None)
    )
