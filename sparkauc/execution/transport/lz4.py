"""Pads values so that no Arrow buffer is empty under Spark's LZ4 codec.

Spark writes an empty buffer, such as the data of a column of NULL strings, in a form that pyarrow
cannot decompress. So the encoder prepends a byte to each string and an element to each array. A
NULL array is decoded as an empty one.
"""

import pyarrow as pa
import pyarrow.compute as pc

from sparkauc.execution.transport.types import Projections

_SQL_TYPE_NAMES = {
    **dict.fromkeys((pa.string(), pa.large_string()), "string"),
    **dict.fromkeys((pa.binary(), pa.large_binary()), "binary"),
}


def build_padding(schema: pa.Schema) -> Projections:
    return [[f"{_build_value_padding(field.name, field.type)} AS {field.name}" for field in schema]]


def _build_value_padding(value: str, data_type: pa.DataType) -> str:
    if pa.types.is_list(data_type):
        padded = f"concat(array(NULL), coalesce({value}, array()))"
        return f"transform({padded}, item -> {_build_value_padding('item', data_type.value_type)})"
    if type_name := _SQL_TYPE_NAMES.get(data_type):
        return f"coalesce(concat({type_name}('1'), {value}), {type_name}('0'))"
    return value


def strip_padding(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch([*map(_strip_column_padding, batch.columns)], batch.schema.names)


def _strip_column_padding(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        lists = pc.list_slice(column, 1)
        return pa.ListArray.from_arrays(lists.offsets, _strip_column_padding(lists.values))
    if column.type in _SQL_TYPE_NAMES:
        stripped = pc.binary_replace_slice(column, 0, 1, "")
        return pc.if_else(pc.starts_with(column, "1"), stripped, None)
    return column
