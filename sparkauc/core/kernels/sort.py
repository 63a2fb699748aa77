"""Sorting of rows by group and descending score, and combining of tied rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkauc.core.kernels.segments import Segments, find_runs
from sparkauc.core.kernels.types import Booleans, Floats, Integers, UnsignedIntegers

# Shorter ties are cheaper to shuffle uncombined, because combining adds a weight to every row.
_LONG_TIE_ROW_COUNT = 32


@dataclass(frozen=True)
class SortedRows:
    """Rows ordered by group, and then by descending score."""

    groups: Segments
    score: Floats
    positive: Booleans
    weight: Floats | None = None
    """None if every weight is 1."""
    payload: dict[str, Floats] = field(default_factory=dict)
    weight_moments: WeightMoments | None = None
    """None if no rows were combined, or if no operator sets `needs_weight_moments`."""

    def get_weights(self) -> Floats:
        return np.ones(len(self.score)) if self.weight is None else self.weight

    def get_weight_moments(self) -> WeightMoments:
        return self.weight_moments or WeightMoments(
            np.ones(len(self.score)), np.square(self.get_weights())
        )

    def compute_weight_sums(self, segments: Segments | None) -> dict[str, Floats]:
        """Sum each class's weight and each payload column over `segments`, or per row if None."""

        def sum_segments(values: NDArray[Any]) -> Floats:
            if segments is None:
                return values.astype(np.float64, copy=False)
            return segments.sum(values)

        if self.weight is None:
            positives = sum_segments(self.positive)
            negatives = (1.0 if segments is None else segments.sizes) - positives
        else:
            # Labels are unpredictable, so a product is several times faster than `np.where`.
            positive_weight = self.weight * self.positive
            positives = sum_segments(positive_weight)
            negatives = sum_segments(self.weight - positive_weight)
        payload_sums = {name: sum_segments(values) for name, values in self.payload.items()}
        return {"positives": positives, "negatives": negatives, **payload_sums}

    def compute_min_weights(self) -> Floats:
        """Return the minimum weight of each group."""
        return self.groups.min(self.get_weights())

    def combine_ties(self, keep_weight_moments: bool = False) -> SortedRows:
        """If any tie is long, sum every tie into one row per class, to bound the size of a bin."""
        if not (self.score[_LONG_TIE_ROW_COUNT:] == self.score[:-_LONG_TIE_ROW_COUNT]).any():
            return self
        ties = find_runs(self.groups.mark_run_starts(self.score))
        # A key packs the index of the tie with the class, which is the lowest bit.
        row_keys = 2 * ties.get_segment_ids() + self.positive
        weight = np.bincount(row_keys, self.weight).astype(np.float64, copy=False)
        output_keys = np.flatnonzero(weight > 0)

        def sum_tied_rows(values: Floats) -> Floats:
            return np.bincount(row_keys, values).astype(np.float64, copy=False)[output_keys]

        group_start_keys = 2 * self.groups.group_subsegments(ties).offsets
        moments = None
        if keep_weight_moments:
            moments = WeightMoments(*map(sum_tied_rows, self.get_weight_moments()))
        return SortedRows(
            Segments(np.diff(np.searchsorted(output_keys, group_start_keys))),
            self.score[ties.first_indices[output_keys >> 1]],
            (output_keys & 1).astype(np.bool_),
            weight[output_keys],
            {name: sum_tied_rows(values) for name, values in self.payload.items()},
            moments,
        )


class WeightMoments(NamedTuple):
    """Per combined row: the count and the sum of squared weights of its source rows."""

    source_row_count: Floats
    squared_weight_sum: Floats


def sort_rows(
    columns: Mapping[str, NDArray[Any]], group_ids: Integers | None = None, group_count: int = 1
) -> SortedRows:
    """Sort `columns` by `group_ids` and descending score.

    `columns` has `score` and `positive`, and optionally `weight` and the fields of `WeightMoments`.
    Any other column is payload.
    """
    score, positive = columns["score"], columns["positive"]
    group_ids = group_ids if group_count > 1 else None
    sizes = [len(score)] if group_ids is None else np.bincount(group_ids, minlength=group_count)
    groups = Segments(sizes)
    if group_ids is None and (score[:-1] >= score[1:]).all():
        sorted_columns = dict(columns)
    elif group_ids is None and (score[:-1] <= score[1:]).all():
        sorted_columns = {name: values[::-1] for name, values in columns.items()}
    elif group_ids is None and len(columns) == 2:
        return SortedRows(groups, *_sort_packed_scores(score, positive))
    else:
        order = argsort_keys(_to_descending_key(score), group_ids)
        # All indices are in range. "wrap" is used only because it is the fastest mode.
        sorted_columns = {name: values.take(order, mode="wrap") for name, values in columns.items()}
    score = sorted_columns.pop("score") + 0.0  # -0.0 becomes 0.0
    positive, weight = sorted_columns.pop("positive"), sorted_columns.pop("weight", None)
    moment_columns = [
        sorted_columns.pop(name) for name in WeightMoments._fields if name in sorted_columns
    ]
    moments = WeightMoments(*moment_columns) if moment_columns else None
    return SortedRows(groups, score, positive, weight, sorted_columns, moments)


def _sort_packed_scores(score: Floats, positive: Booleans) -> tuple[Floats, Booleans]:
    """Sort by descending `score`, with `positive` packed into the lowest bit.

    A value sort is several times faster than argsort. Shifting out the sign bit frees one bit for
    the label, so scores below zero are sorted separately from the rest.
    """
    packed = score.view(np.uint64) << 1
    packed |= positive
    is_below_zero = score < 0
    if is_below_zero.any():
        packed = packed.take(
            np.append(np.flatnonzero(~is_below_zero), np.flatnonzero(is_below_zero))
        )
    at_least_zero, below_zero = np.split(packed, [len(score) - np.count_nonzero(is_below_zero)])
    np.invert(at_least_zero, out=at_least_zero)
    at_least_zero.sort()
    np.invert(at_least_zero, out=at_least_zero)
    below_zero.sort()
    positive = (packed.astype(np.uint8) & 1).view(np.bool_)
    packed >>= 1
    below_zero |= 1 << 63
    return packed.view(np.float64), positive


def _to_descending_key(score: Floats) -> UnsignedIntegers:
    """Map `score` to unsigned integers that start at 0 and increase as `score` decreases."""
    bits = (0.0 - score).view(np.int64)
    flip_mask = bits >> 63
    flip_mask &= np.iinfo(np.int64).max
    bits ^= flip_mask
    bits -= bits.min(initial=np.iinfo(np.int64).max)
    return bits.view(np.uint64)


def argsort_keys(key: UnsignedIntegers, group_ids: Integers | None) -> Integers:
    """Return the indices that sort by `group_ids` and then by `key`.

    The group ID, the leading bits of `key` and the row index are packed for one 64-bit value sort.
    """
    row_bits = len(key).bit_length()
    group_bits = 0 if group_ids is None else int(group_ids.max(initial=0)).bit_length()
    key_bits = 64 - group_bits - row_bits
    dropped_bits = max(0, int(key.max(initial=0)).bit_length() - key_bits)
    packed = key >> dropped_bits
    if group_ids is not None:
        packed |= group_ids.view(np.uint64) << key_bits
    packed <<= row_bits
    packed |= np.arange(len(key), dtype=np.uint64)
    packed.sort()
    order = (packed & ((1 << row_bits) - 1)).view(np.int64)
    if dropped_bits:
        # Rows that differ only in the dropped bits are adjacent, but not yet sorted.
        packed >>= row_bits
        equals_previous = np.append(False, packed[1:] == packed[:-1])
        collisions = np.flatnonzero(equals_previous | np.append(equals_previous[1:], False))
        row_indices, continues_run = order[collisions], equals_previous[collisions]
        low_bits = key.take(row_indices) & ((1 << dropped_bits) - 1)
        if (continues_run[1:] & (low_bits[1:] < low_bits[:-1])).any():
            run_ids = np.cumsum(~continues_run, dtype=np.int64)
            order[collisions] = row_indices.take(argsort_keys(low_bits, run_ids))
    return order
