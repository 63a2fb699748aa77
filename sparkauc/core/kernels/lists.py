"""Columns with a list of numbers in each row, such as one score per class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.types import Booleans, Floats, Integers


def flatten_lists(lists: pa.Array) -> tuple[Segments, pa.Array]:
    """Return one segment per row of `lists`, and the concatenated elements. NULL is empty."""
    if pa.types.is_null(lists.type):
        return Segments(np.zeros(len(lists))), pa.nulls(0)
    return Segments(pc.list_value_length(lists).fill_null(0).to_numpy()), lists.flatten()


def get_element_indices(segments: Segments) -> Integers:
    """Return the zero-based index of each element within its segment."""
    return np.arange(segments.offsets[-1]) - np.repeat(segments.offsets[:-1], segments.sizes)


@dataclass(frozen=True)
class NumberLists:
    """The NumPy implementation of `ClassScores`. `execution.sql.arrays` has the SQL ones."""

    segments: Segments
    values: Floats
    is_null: Booleans | None = None
    """The null mask of `values`, or None if no element can be NULL."""

    @classmethod
    def from_arrow(cls, lists: pa.Array) -> NumberLists:
        """Convert `lists` of doubles, which must have no NULL element."""
        segments, values = flatten_lists(lists)
        return cls(segments, values.to_numpy(zero_copy_only=False))

    def has_null(self) -> Booleans:
        """Flag the lists with a NULL and no NaN. A row with a NaN is rejected, not skipped."""
        if self.is_null is None:
            return np.zeros(len(self.segments), np.bool_)
        has_null: Booleans = (self.segments.count(self.is_null) > 0) & ~np.isnan(self.max())
        return has_null

    def size(self) -> Floats:
        return self.segments.sizes.astype(np.float64)

    def get_element(self, index: Floats) -> Floats:
        values: Floats = self.values[self.segments.offsets[:-1] + index.astype(np.int64)]
        return values

    def sum(self) -> Floats:
        return self.segments.sum(self.values)

    def min(self) -> Floats:
        return self.segments.min(self.values)

    def max(self) -> Floats:
        """Return each list's maximum. As in Spark, it is NaN if the list contains NaN."""
        has_nan = self.segments.count(np.isnan(self.values)) > 0
        return np.where(has_nan, np.nan, self.segments.max(self.values))

    def argmax(self) -> Floats:
        """Return the index of each list's first maximum."""
        is_max = self.values == self.segments.broadcast(self.max())
        return self.segments.min(np.where(is_max, get_element_indices(self.segments), np.inf))

    def count_above(self, value: Floats) -> Floats:
        return self.segments.sum(self.values > self.segments.broadcast(value))

    def count_equal(self, value: Floats) -> Floats:
        return self.segments.sum(self.values == self.segments.broadcast(value))

    def take(self, row_indices: Integers) -> NumberLists:
        segments = Segments(self.segments.sizes[row_indices])
        starts = np.repeat(self.segments.offsets[row_indices], segments.sizes)
        return NumberLists(segments, self.values[starts + get_element_indices(segments)])

    def iter_matrices(self) -> Iterator[tuple[Integers, Floats]]:
        """Yield, per nonzero list size, the row indices and a matrix with one column per row."""
        for size in np.flatnonzero(np.bincount(self.segments.sizes)[1:]) + 1:
            row_indices = np.flatnonzero(self.segments.sizes == size)
            has_all_values = size * len(row_indices) == len(self.values)
            lists = self if has_all_values else self.take(row_indices)
            yield row_indices, lists.values.reshape(-1, size).T
