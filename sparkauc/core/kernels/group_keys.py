"""Normalization and factorization of group keys.

A normalized key is a list of Arrow columns whose values are equal exactly when their bytes are.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkauc.core.kernels.arrow import is_not_null
from sparkauc.core.kernels.types import Floats, Integers


def factorize_keys(
    keys: Sequence[pa.Array], row_count: int
) -> tuple[Integers, list[pa.Array], int]:
    """Return each row's group ID, the distinct `keys` in sorted order, and the group count.

    The IDs depend only on the key values, so every task assigns them in the same order. If `keys`
    is empty, all `row_count` rows are one group.
    """
    if not keys:
        return np.zeros(row_count, dtype=np.int64), [], 1
    group_ids, distinct_keys = _factorize_column(keys[0])
    if len(keys) == 1:
        return group_ids, [distinct_keys], len(distinct_keys)
    for key in keys[1:]:
        column_codes, distinct_values = _factorize_column(key)
        group_ids, distinct_keys = _factorize_column(
            pa.array(group_ids * len(distinct_values) + column_codes)
        )
    representative_rows = np.empty(len(distinct_keys), dtype=np.int64)
    representative_rows[group_ids] = np.arange(len(group_ids))
    return group_ids, [key.take(representative_rows) for key in keys], len(distinct_keys)


def _factorize_column(key: pa.Array) -> tuple[Integers, pa.Array]:
    if pa.types.is_integer(key.type) and len(key) and not key.null_count:
        values = key.to_numpy()
        min_value = int(values.min())
        if int(values.max()) - min_value < 4 * len(values):
            # IDs in a narrow range need neither hashing nor sorting.
            offsets = np.subtract(values, min_value, dtype=np.int64)
            is_present = np.zeros(offsets.max() + 1, dtype=np.bool_)
            is_present[offsets] = True
            codes = offsets if is_present.all() else (np.cumsum(is_present) - 1).take(offsets)
            return codes, pa.array(np.flatnonzero(is_present) + min_value).cast(key.type)
    encoded = key.dictionary_encode(null_encoding="encode")
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order))
    return ranks.take(encoded.indices.to_numpy()), encoded.dictionary.take(order)


def to_double_pair(key_columns: Sequence[pa.Array]) -> tuple[Floats, Floats]:
    """Encode a payload key as two doubles, (high, low).

    `key_columns` is one integer column, or a pair that is already encoded.
    """
    if len(key_columns) == 2:
        return key_columns[0].to_numpy(), key_columns[1].to_numpy()
    values = key_columns[0].fill_null(0).cast(pa.int64()).to_numpy()
    # A 24-bit part is exact in float32, which halves its size in the shuffle.
    low = values << 40 >> 40
    return np.where(is_not_null(key_columns[0]), (values - low) >> 24, 2.0**40), low.astype(
        np.float64
    )


def sum_by_key(
    table: pa.Table, key_names: Sequence[str], payload_key_names: Sequence[str]
) -> pa.Table:
    """Group `table` by `key_names` and `payload_key_names`, and sum all other columns.

    `payload_key_names` are columns from `to_double_pair`, which factorize much faster as integers.
    """
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    keys = [columns[name] for name in key_names]
    keys += [columns[name].cast(pa.int64()) for name in payload_key_names]
    group_ids, distinct_keys, group_count = factorize_keys(keys, len(table))
    result = dict(zip([*key_names, *payload_key_names], distinct_keys, strict=True))
    for name in columns.keys() - result.keys():
        result[name] = np.bincount(group_ids, columns[name].to_numpy(), group_count)
    return pa.table({name: result[name] for name in columns}).cast(table.schema, safe=False)


def normalize_key_column(key: pa.Array) -> list[pa.Array]:
    """Normalize `key` for local execution. A distributed plan normalizes its keys in SQL."""
    if pa.types.is_struct(key.type):
        return [
            key.is_valid(),
            *(column for field in key.flatten() for column in normalize_key_column(field)),
        ]
    if pa.types.is_floating(key.type):
        return [pc.add(key, 0.0).cast(pa.string())]
    if pa.types.is_nested(key.type) or pa.types.is_null(key.type):
        return [serialize_keys(key.to_pylist())]
    return [key]


def serialize_keys(keys: Sequence[object]) -> pa.Array:
    return pa.array([repr(_normalize_negative_zero(value)) for value in keys], pa.string())


def _normalize_negative_zero(value: object) -> object:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [_normalize_negative_zero(element) for element in value]
    return value + 0.0 if isinstance(value, float) else value
