"""Decoding and validation of arguments that are Arrow columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkauc.core.kernels.arrow import is_not_null
from sparkauc.core.kernels.group_keys import normalize_key_column
from sparkauc.core.kernels.lists import NumberLists, flatten_lists, get_element_indices
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.types import Booleans, Floats
from sparkauc.core.spec.label_sets import THREE_LABELS_MASK, THREE_LABELS_MESSAGE, compute_label_set
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import Parameter
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.type_categories import VECTOR, get_struct_type_category
from sparkauc.core.spec.validation import (
    MAX_CLASS_COUNT,
    MAX_MESSAGE_VALUE_LENGTH,
    ArgumentDecoder,
    RowConstraint,
    decode_arguments,
    get_class_count,
)
from sparkauc.core.spec.values import Array, GroupKey
from sparkauc.errors import InputError


def get_arrow_type_category(data_type: pa.DataType) -> str:
    types = pa.types
    if types.is_list(data_type) or types.is_large_list(data_type):
        return f"array of {get_arrow_type_category(data_type.value_type)}"
    if types.is_struct(data_type):
        field_categories = [get_arrow_type_category(field.type) for field in data_type]
        return get_struct_type_category([field.name for field in data_type], field_categories)
    matches = {
        "null": types.is_null(data_type),
        "boolean": types.is_boolean(data_type),
        "integer": types.is_integer(data_type),
        "fraction": types.is_floating(data_type) or types.is_decimal(data_type),
        "text": types.is_string(data_type) or types.is_large_string(data_type),
        "map": types.is_map(data_type),
    }
    return next((category for category, is_match in matches.items() if is_match), str(data_type))


class ArrowDecoder(ArgumentDecoder[pa.Array, Array]):
    """Decodes arguments from Arrow arrays to NumPy arrays."""

    ops = ARRAY_OPS

    def get_type_category(self, column: pa.Array) -> str:
        return get_arrow_type_category(column.type)

    def is_wide_integer(self, column: pa.Array) -> bool:
        if pa.types.is_decimal(column.type):
            return bool(column.type.scale == 0 and column.type.precision > 15)
        return bool(column.type == pa.int64())

    def is_null(self, column: pa.Array) -> Booleans:
        return ~is_not_null(column)

    def cast_to_double(self, column: pa.Array) -> Floats:
        if pa.types.is_decimal(column.type):
            # Arrow's direct cast is not correctly rounded, as Spark's is.
            column = column.cast(pa.string())
        doubles: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return doubles

    def parse_double(self, text: pa.Array, pattern: str) -> Floats:
        numeric_text = pc.if_else(pc.match_substring_regex(text, pattern), text, None)
        return self.cast_to_double(pc.ascii_trim_whitespace(numeric_text))

    def get_field(self, column: pa.Array, name: str) -> pa.Array:
        if pa.types.is_map(column.type):
            return pc.map_lookup(column, pa.scalar(name, column.type.key_type), "first")
        if pa.types.is_struct(column.type) and column.type.get_field_index(name) >= 0:
            return pc.struct_field(column, name)
        return pa.nulls(len(column))

    def get_array_size(self, array: pa.Array) -> Floats:
        return self.cast_to_double(
            array if self.get_type_category(array) == "null" else pc.list_value_length(array)
        )

    def get_element(self, array: pa.Array, index: int) -> pa.Array:
        if self.get_type_category(array) == "null":
            return array
        is_missing = ~(self.get_array_size(array) > index)
        return array.values.take(pa.array(array.offsets.to_numpy()[:-1] + index, mask=is_missing))

    def to_group_key(self, column: pa.Array) -> GroupKey[Array]:
        return GroupKey(normalize_key_column(column))

    def to_raw_value(self, column: pa.Array) -> pa.Array:
        return column

    def to_number_lists(self, column: pa.Array) -> NumberLists:
        if self.get_type_category(column) == VECTOR:
            return self._densify_vectors(column)
        segments, elements = flatten_lists(column)
        is_valid = is_not_null(elements)
        values = np.where(is_valid, self.cast_to_double(elements), 0.0)
        return NumberLists(segments, values, ~is_valid)

    def _densify_vectors(self, vectors: pa.Array) -> NumberLists:
        sizes = get_class_count(self, vectors)
        segments = Segments(np.where(sizes <= MAX_CLASS_COUNT, sizes, 0))
        value_segments, stored_values = flatten_lists(self.get_field(vectors, "values"))
        sparse_segments, sparse_indices = flatten_lists(self.get_field(vectors, "indices"))
        row_indices = value_segments.get_segment_ids()
        class_indices = get_element_indices(value_segments)
        is_sparse = sparse_segments.is_nonempty[row_indices]
        class_indices[is_sparse] = self.cast_to_double(sparse_indices)
        is_selected = segments.is_nonempty[row_indices]
        dense_indices = (segments.offsets[row_indices] + class_indices)[is_selected]
        values = np.zeros(segments.offsets[-1])
        values[dense_indices] = self.cast_to_double(stored_values)[is_selected]
        return NumberLists(segments, values)


def decode_rows(arguments: Mapping[Parameter, pa.Array]) -> Row[Array]:
    """Decode `arguments` and drop the skipped rows. Raise InputError if a row is invalid."""
    decoded = decode_arguments(ArrowDecoder(), arguments)
    for constraint in decoded.constraints:
        invalid_rows = np.flatnonzero(~(constraint.is_valid | decoded.is_skipped))
        if len(invalid_rows):
            raise InputError(_format_constraint_error(constraint, int(invalid_rows[0])))
    if any(
        compute_label_set(label[~decoded.is_skipped]) == THREE_LABELS_MASK
        for label in decoded.binary_labels
    ):
        raise InputError(THREE_LABELS_MESSAGE)
    row = decoded.row
    if "weight" not in row:
        row = row.with_fields(weight=np.broadcast_to(1.0, len(decoded.is_skipped)))
    return select_rows(row, np.flatnonzero(~decoded.is_skipped))


def decode_elements(parameter: Parameter, column: pa.Array) -> Floats:
    """Validate and decode the non-NULL array elements in `column`, for a `PythonProject`."""
    values: Floats = decode_rows({parameter: column})[parameter.name]
    return values


def _format_constraint_error(constraint: RowConstraint[pa.Array, Array], row_index: int) -> str:
    if constraint.message:
        return constraint.message
    values = constraint.decoded_value
    if constraint.may_be_nan and values is not None and np.isnan(values[row_index]):
        return constraint.parameter.format_nan_error()
    value_text = str(constraint.column[row_index].as_py())[:MAX_MESSAGE_VALUE_LENGTH]
    prefix, suffix = constraint.parameter.get_error_message_parts()
    return f"{prefix}{value_text}{suffix}"


def select_rows(row: Row[Array], indices: Array) -> Row[Array]:
    """Return the rows at `indices`, which must be strictly increasing."""
    return row if len(indices) == len(row.weight) else take_rows(row, indices)


def take_rows(row: Row[Array], indices: Array) -> Row[Array]:
    def take_field(field: Any) -> Any:
        if isinstance(field, GroupKey):
            return GroupKey(map(take_field, field))
        return field.take(indices)

    return Row(**{name: take_field(field) for name, field in row.fields.items()})
