"""Segmented arrays, with vectorized reductions and prefix sums over each segment."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from sparkauc.core.kernels.types import Booleans, Floats, Integers

EXACT_INTEGER_LIMIT = 2.0**53


def is_integral(values: Floats) -> bool:
    # Checking a prefix first exits early for almost all non-integral arrays.
    return all((chunk == np.floor(chunk)).all() for chunk in (values[:100], values))


class Segments:
    """A division of an array into consecutive ranges, such as groups. A segment may be empty."""

    def __init__(self, sizes: Sequence[int] | NDArray[Any]) -> None:
        self.sizes: Integers = np.asarray(sizes, dtype=np.int64)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def offsets(self) -> Integers:
        return _compute_prefix_sums(self.sizes, np.int64)

    @cached_property
    def is_nonempty(self) -> Booleans:
        return self.sizes > 0

    @cached_property
    def first_indices(self) -> Integers:
        """The index of the first element of each nonempty segment."""
        return self.offsets[:-1] if self.is_nonempty.all() else self.offsets[:-1][self.is_nonempty]

    @cached_property
    def last_indices(self) -> Integers:
        """The index of the last element of each nonempty segment."""
        return self.offsets[1:][self.is_nonempty] - 1

    def get_segment_ids(self) -> Integers:
        """Return the segment index of each element."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def broadcast[Item: np.generic](self, values: NDArray[Item]) -> NDArray[Item]:
        """Expand per-segment `values` to an array that broadcasts against the elements."""
        return values if len(self) == 1 else np.repeat(values, self.sizes)

    def sum(self, values: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
        # reduceat is slow on booleans, which it casts one segment at a time.
        if values.dtype == np.bool_ and len(values) > 1000 * len(self):
            return np.array([*map(np.count_nonzero, np.split(values, self.offsets[1:-1]))], dtype)
        if values.dtype == np.bool_:
            prefix_sums = _compute_prefix_sums(values, np.int64).take(self.offsets)
            return np.asarray(np.diff(prefix_sums), dtype)
        sums: NDArray[Any] = np.add.reduceat(values, self.first_indices, dtype=dtype)
        return self._fill_empty_segments(sums, 0)

    def count(self, mask: Booleans) -> Integers:
        return self.sum(mask, np.int64)

    def max(self, values: Floats) -> Floats:
        """Return the maximum of `values` in each segment, ignoring NaN."""
        return self._fill_empty_segments(np.fmax.reduceat(values, self.first_indices), np.nan)

    def min(self, values: Floats) -> Floats:
        return self._fill_empty_segments(np.fmin.reduceat(values, self.first_indices), np.nan)

    def first(self, values: Floats) -> Floats:
        return self._fill_empty_segments(values[self.first_indices], np.nan)

    def last(self, values: Floats) -> Floats:
        return self._fill_empty_segments(values[self.last_indices], np.nan)

    def exclusive_cumsum(self, values: Floats) -> Floats:
        """Return, for each element, the sum of the preceding `values` in its segment."""
        if is_integral(values) and np.abs(values).sum() < EXACT_INTEGER_LIMIT:
            # A cumulative sum is several times faster on integers than on floats.
            sums = _compute_prefix_sums(values, np.int64)[:-1]
            if len(self.first_indices) > 1:
                sums -= np.repeat(sums[self.first_indices], self.sizes[self.is_nonempty])
            return sums.astype(np.float64)
        sums = _compute_prefix_sums(values, np.float64)[:-1]
        if len(self.first_indices) > 1:
            # Subtracting rounded prefix sums would cause catastrophic cancellation in a segment
            # of small values that follows one of large values.
            grouped = pd.Series(values).groupby(self.get_segment_ids(), sort=False)
            sums[1:] = grouped.cumsum().to_numpy()[:-1]
            sums[self.first_indices] = 0
        return sums

    def reverse_exclusive_cumsum(self, values: Floats) -> Floats:
        """Return, for each element, the sum of the following `values` in its segment."""
        return Segments(self.sizes[::-1]).exclusive_cumsum(values[::-1])[::-1]

    def mark_run_starts(self, values: NDArray[Any]) -> Booleans:
        """Flag each element of `values` that starts a segment or differs from its predecessor."""
        is_run_start = np.ones(len(values), dtype=np.bool_)
        np.not_equal(values[1:], values[:-1], out=is_run_start[1:])
        is_run_start[self.first_indices] = True
        return is_run_start

    def group_subsegments(self, subsegments: Segments) -> Segments:
        """Return the same segments, with sizes counted in `subsegments` instead of elements.

        Each subsegment must be nonempty and lie within one segment.
        """
        return Segments(np.diff(np.searchsorted(subsegments.offsets, self.offsets)))

    def _fill_empty_segments(self, values: NDArray[Any], fill_value: float) -> NDArray[Any]:
        if len(values) == len(self):
            return values
        padded = np.full(len(self), fill_value, dtype=values.dtype)
        padded[self.is_nonempty] = values
        return padded


def _compute_prefix_sums(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Return the `len(values) + 1` prefix sums of `values`, starting with 0."""
    sums: NDArray[Any] = np.empty(len(values) + 1, dtype)
    sums[0], sums[1:] = 0, values
    return np.cumsum(sums, out=sums)


def find_runs(is_run_start: Booleans) -> Segments:
    """Return the segments that start where `is_run_start` is true."""
    return Segments(np.diff(np.flatnonzero(is_run_start), append=len(is_run_start)))
