"""Hash partitioning of a long tie across bins, for metrics that cannot combine tied rows.

A row's bin depends only on its values. A retried task may read its rows in a different order, and
must still send each row to the same bin.
"""

import numpy as np

from sparkauc.core.kernels.segments import Segments, find_runs
from sparkauc.core.kernels.sort import SortedRows, WeightMoments, argsort_keys
from sparkauc.core.kernels.types import Booleans, Floats, Integers, UnsignedIntegers

_HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # Fibonacci hashing: 2^64 / golden ratio, which is odd.


def assign_tie_buckets(rows: SortedRows, start: int, stop: int, bucket_count: int) -> Integers:
    """Return the zero-based hash bucket of each row of the tie in [`start`, `stop`).

    The buckets are ascending if `combine_duplicate_rows` has ordered the tie.
    """
    top_bits = _hash_rows(rows, slice(start, stop)) >> 32
    return (top_bits * int(bucket_count) >> 32).astype(np.int64)


def combine_duplicate_rows(
    rows: SortedRows, starts: Integers, stops: Integers, keep_weight_moments: bool
) -> SortedRows:
    """Order each tie in [`starts`, `stops`) by row hash, and sum rows that differ only in weight.

    Duplicate rows hash to one bin. Summing their weights bounds its row count.
    """
    order = np.arange(len(rows.score))
    is_run_start: Booleans = np.ones(len(order), np.bool_)
    for start, stop in zip(starts, stops, strict=True):
        tie_order = start + argsort_keys(_hash_rows(rows, slice(start, stop)), None)
        order[start:stop] = tie_order
        columns = [values[tie_order] for values in (rows.positive, *rows.payload.values())]
        differences = [column[1:] != column[:-1] for column in columns]
        is_run_start[start + 1 : stop] = np.any(differences, axis=0)
    duplicate_runs = find_runs(is_run_start)
    distinct_indices = order[duplicate_runs.first_indices]

    def sum_duplicates(values: Floats) -> Floats:
        return duplicate_runs.sum(values[order])

    moments = None
    if keep_weight_moments:
        moments = WeightMoments(*map(sum_duplicates, rows.get_weight_moments()))
    return SortedRows(
        Segments(np.diff(np.searchsorted(duplicate_runs.offsets, rows.groups.offsets))),
        rows.score[distinct_indices],
        rows.positive[distinct_indices],
        sum_duplicates(rows.get_weights()),
        {name: values[distinct_indices] for name, values in rows.payload.items()},
        moments,
    )


def _hash_rows(rows: SortedRows, row_range: slice) -> UnsignedIntegers:
    hashes = rows.positive[row_range].astype(np.uint64)
    for values in rows.payload.values():
        hashes = (hashes + (values[row_range] + 0.0).view(np.uint64)) * _HASH_MULTIPLIER
        hashes ^= hashes >> 32
    return hashes * _HASH_MULTIPLIER
