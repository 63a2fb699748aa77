"""Range partitioning of sorted rows into bins.

A bin is a range of (group, descending score). A large group spans many bins, and small groups share
one. The boundaries come from a sample. They affect only the load balance, never the result.
"""

from dataclasses import dataclass

import numpy as np

from sparkauc.core.kernels.segments import Segments, find_runs
from sparkauc.core.kernels.sort import SortedRows
from sparkauc.core.kernels.tie_splitting import assign_tie_buckets, combine_duplicate_rows
from sparkauc.core.kernels.types import Booleans, Columns, Floats, Integers


@dataclass(frozen=True)
class BinBoundaries:
    """The (group, score) at which each bin after the first starts."""

    group: Integers
    score: Floats

    def mark_run_starts(self) -> Booleans:
        return Segments(np.bincount(self.group)).mark_run_starts(self.score)

    def drop_duplicates(self) -> BinBoundaries:
        """Return the distinct boundaries, for rows whose ties are combined and need no split."""
        is_first = self.mark_run_starts()
        return BinBoundaries(self.group[is_first], self.score[is_first])


def choose_boundaries(sample: SortedRows, samples_per_bin: int) -> BinBoundaries:
    """Select evenly spaced rows of `sample`. A repeated boundary splits its tie across bins."""
    selection = slice(samples_per_bin, None, samples_per_bin)
    return BinBoundaries(sample.groups.get_segment_ids()[selection], sample.score[selection])


@dataclass(frozen=True)
class PartitionLayout:
    """The division of sorted rows into one shuffle block per bin, and one segment per group in it.

    Both bins at a boundary get a segment of the boundary's group, which may be empty.
    """

    blocks: Segments
    """The row range of each block."""
    segments: Segments
    """The row range of each segment."""
    segments_by_block: Segments
    """The segment range of each block."""
    segment_group: Integers
    preceding_sums: Columns
    """Per block: the weight sums of its first group in preceding blocks."""
    following_sums: Columns
    """Per block: the weight sums of its last group in following blocks."""
    tie_remainder_sums: Columns
    """Per block that is one bucket of a split tie: the weight sums of the tie's other buckets."""
    merge_bin: Integers
    """Per block: the first bin of its first group, where that group's partials are merged."""


def compute_partition_layout(rows: SortedRows, boundaries: BinBoundaries) -> PartitionLayout:
    """Divide `rows` into shuffle blocks at `boundaries`.

    For example, with two groups and one boundary at score 0.6 in group 1:

        group      0    0  ;  1  |  1    1
        score     .9   .2  ; .8  | .6   .1
        positive  yes  no  ; yes | no   yes
                  --- block 0 ---|- block 1 -

    Block 0 has two segments, and block 1 has one. Group 1 starts in bin 0, so the preceding sums of
    block 1 include one positive, and its partial is merged in bin 0.

    >>> score, positive = np.array([0.9, 0.2, 0.8, 0.6, 0.1]), np.array([1, 0, 1, 0, 1]) == 1
    >>> rows = SortedRows(Segments([2, 3]), score, positive)
    >>> boundaries = BinBoundaries(group=np.array([1]), score=np.array([0.6]))
    >>> layout = compute_partition_layout(rows, boundaries)
    >>> layout.blocks.sizes, layout.segments.sizes, layout.segment_group
    (array([3, 2]), array([2, 1, 2]), array([0, 1, 1]))
    >>> layout.preceding_sums["positives"], layout.following_sums["negatives"], layout.merge_bin
    (array([0., 1.]), array([1., 0.]), array([0, 0]))
    """
    boundary_count = len(boundaries.score)
    boundary_runs = find_runs(boundaries.mark_run_starts())
    offsets = _find_boundary_offsets(rows, boundaries, boundary_runs)
    segments = Segments(np.diff(np.sort(np.concatenate([rows.groups.offsets, offsets]))))
    # A group has one segment, plus one for each boundary inside it.
    segments_by_group = Segments(1 + np.bincount(boundaries.group, minlength=len(rows.groups)))
    first_segments = np.append(0, boundaries.group + np.arange(1, boundary_count + 1))
    segments_by_block = Segments(np.diff(first_segments, append=len(segments)))
    last_segments = segments_by_block.last_indices
    # The bin between two equal boundaries contains one bucket of a split tie.
    is_inside_tie = np.ones(boundary_count, np.bool_)
    is_inside_tie[boundary_runs.last_indices] = False
    preceding_sums, following_sums, tie_remainder_sums = {}, {}, {}
    for name, sums in rows.compute_weight_sums(segments).items():
        preceding_sums[name] = segments_by_group.exclusive_cumsum(sums)[first_segments]
        following_sums[name] = segments_by_group.reverse_exclusive_cumsum(sums)[last_segments]
        # For a bucket of a split tie, half of the tie's remainder counts as preceding and half as
        # following. Its rows then have the same placement as in the unsplit tie.
        bucket_sums = np.where(is_inside_tie, sums[first_segments[1:]], 0.0)
        preceding_tied = boundary_runs.exclusive_cumsum(bucket_sums) * is_inside_tie
        following_tied = boundary_runs.reverse_exclusive_cumsum(bucket_sums) * is_inside_tie
        preceding_sums[name][1:] -= (preceding_tied - following_tied) / 2
        following_sums[name][1:] += (preceding_tied - following_tied) / 2
        tie_remainder_sums[name] = np.append(0.0, preceding_tied + following_tied)
    return PartitionLayout(
        blocks=Segments(np.diff(offsets, prepend=0, append=len(rows.score))),
        segments=segments,
        segments_by_block=segments_by_block,
        segment_group=segments_by_group.get_segment_ids(),
        preceding_sums=preceding_sums,
        following_sums=following_sums,
        tie_remainder_sums=tie_remainder_sums,
        merge_bin=np.append(0, np.searchsorted(boundaries.group, boundaries.group)),
    )


def prepare_split_ties(
    rows: SortedRows, boundaries: BinBoundaries, keep_weight_moments: bool
) -> SortedRows:
    """Order each tie that `boundaries` split by row hash, for `rows` with uncombined ties."""
    boundary_runs = find_runs(boundaries.mark_run_starts())
    split_indices = boundary_runs.first_indices[boundary_runs.sizes > 1]
    if not len(split_indices):
        return rows
    split_ties = BinBoundaries(boundaries.group[split_indices], boundaries.score[split_indices])
    starts, stops = _find_tie_ranges(rows, split_ties)
    return combine_duplicate_rows(rows, starts, stops, keep_weight_moments)


def _find_boundary_offsets(
    rows: SortedRows, boundaries: BinBoundaries, boundary_runs: Segments
) -> Integers:
    """Return the row offset of each boundary. Equal boundaries delimit the buckets of a tie."""
    offsets, tie_stops = _find_tie_ranges(rows, boundaries)
    is_split = boundary_runs.sizes > 1
    run_starts, run_sizes = boundary_runs.first_indices[is_split], boundary_runs.sizes[is_split]
    for start, size in zip(run_starts, run_sizes, strict=True):
        buckets = assign_tie_buckets(rows, offsets[start], tie_stops[start], size - 1)
        offsets[start : start + size] += np.searchsorted(buckets, np.arange(size))
    return offsets


def _find_tie_ranges(rows: SortedRows, boundaries: BinBoundaries) -> tuple[Integers, Integers]:
    """Return the start and stop offsets of the rows with each boundary's group and score."""
    starts = _search_boundaries(rows, boundaries, np.greater)
    stops = _search_boundaries(rows, boundaries, np.greater_equal)
    return starts, stops


def _search_boundaries(rows: SortedRows, boundaries: BinBoundaries, precedes: np.ufunc) -> Integers:
    """Run a vectorized binary search for all `boundaries`, each within its group of `rows`."""
    low, high = rows.groups.offsets[boundaries.group], rows.groups.offsets[boundaries.group + 1]
    while (is_active := low < high).any():
        middle = (low + high) // 2
        is_before = is_active & precedes(rows.score.take(middle, mode="clip"), boundaries.score)
        low, high = np.where(is_before, middle + 1, low), np.where(is_before, high, middle)
    return low
