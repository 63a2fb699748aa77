"""Conversion of aggregate results to Arrow arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.types import Booleans, Floats


def is_not_null(column: pa.Array) -> Booleans:
    is_valid: Booleans = column.is_valid().to_numpy(zero_copy_only=False)
    return is_valid


def to_arrow(result: Floats | Mapping[str, Floats] | GroupedRows[Any]) -> pa.Array:
    """Convert `result` to one double, map or array of structs per group. NaN becomes NULL."""
    if isinstance(result, GroupedRows):
        columns = to_column_mapping(result.columns)
        rows = pa.StructArray.from_arrays([*map(to_arrow, columns.values())], list(columns))
        return pa.ListArray.from_arrays(
            _build_offsets(result.groups.offsets, ~result.groups.is_nonempty), rows
        )
    if isinstance(result, Mapping):
        entries = np.column_stack(list(result.values()))
        is_null = np.asarray(np.isnan(entries).all(axis=1))
        entries = entries[~is_null]
        offsets = np.append(0, np.cumsum(~is_null)) * len(result)
        keys = pa.array(list(result)).take(np.tile(np.arange(len(result)), len(entries)))
        return pa.MapArray.from_arrays(
            _build_offsets(offsets, is_null), keys, to_arrow(entries.ravel())
        )
    return pa.array(np.atleast_1d(result), pa.float64(), from_pandas=True)


def to_column_mapping(columns: Any) -> Mapping[str, Floats]:
    """Return `columns`, a dict or a NamedTuple, as a mapping from name to array."""
    mapping: Mapping[str, Floats] = columns if isinstance(columns, Mapping) else columns._asdict()
    return mapping


def _build_offsets(offsets: NDArray[Any], is_null: Booleans) -> pa.Array:
    return pa.array(offsets, pa.int32(), mask=np.append(is_null, False))
