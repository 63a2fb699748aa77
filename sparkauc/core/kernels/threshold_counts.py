"""The input of rank metrics: one bin's weight sums at each distinct score, or threshold."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.segments import find_runs
from sparkauc.core.kernels.sort import SortedRows
from sparkauc.core.kernels.types import Floats


class GroupStatistics(NamedTuple):
    """Per-group statistics that cannot be computed from one bin's combined rows."""

    other_bins_score_count: Floats
    """A lower bound on the group's number of distinct scores in other bins."""
    min_weight: Floats


class ThresholdCounts:
    """The weight sums at each distinct score of each group in one bin, in descending score order.

    A `name` parameter is `positives`, `negatives` or a payload column. A bin is a range of
    (group, score), so only its first group can have rows in preceding bins, and only its last group
    in following bins. `preceding_sums` and `following_sums` are the totals of those rows.
    """

    def __init__(
        self,
        rows: SortedRows,
        preceding_sums: Mapping[str, float] | None = None,
        following_sums: Mapping[str, float] | None = None,
        group_statistics: GroupStatistics | None = None,
        tie_remainder_sums: Mapping[str, float] | None = None,
    ) -> None:
        self.rows, self._group_statistics = rows, group_statistics
        self._preceding_sums, self._following_sums = preceding_sums or {}, following_sums or {}
        self._tie_remainder_sums = tie_remainder_sums or {}
        self._cache: dict[tuple[str, str], Floats] = {}
        is_run_start = rows.groups.mark_run_starts(rows.score)
        self._ties = None if is_run_start.all() else find_runs(is_run_start)
        if self._ties is None:
            self.groups, self.score = rows.groups, rows.score
        else:
            self.groups = rows.groups.group_subsegments(self._ties)
            self.score = rows.score[self._ties.first_indices]

    @cached_property
    def weight_sums(self) -> dict[str, Floats]:
        """The class weights and payload sums at each threshold."""
        return self.rows.compute_weight_sums(self._ties)

    @cached_property
    def group_statistics(self) -> GroupStatistics:
        """The statistics for an operator that sets `needs_group_statistics`."""
        return self._group_statistics or GroupStatistics(
            np.zeros(len(self.groups)), self.rows.compute_min_weights()
        )

    def get_total(self, name: str) -> Floats:
        """Return each group's sum of `name` over all bins."""
        if ("total", name) not in self._cache:
            totals = self._cache["total", name] = self.groups.sum(self.weight_sums[name])
            totals[0] += self._preceding_sums.get(name, 0.0)
            totals[-1] += self._following_sums.get(name, 0.0)
        return self._cache["total", name]

    def get_sum_above(self, name: str) -> Floats:
        """Return, at each threshold, the group's sum of `name` over higher scores."""
        if ("above", name) not in self._cache:
            sums = self._cache["above", name] = self.groups.exclusive_cumsum(self.weight_sums[name])
            sums[: self.groups.offsets[1]] += self._preceding_sums.get(name, 0.0)
        return self._cache["above", name]

    def get_sum_below(self, name: str) -> Floats:
        """Return, at each threshold, the group's sum of `name` over lower scores."""
        if ("below", name) not in self._cache:
            sums = self.groups.reverse_exclusive_cumsum(self.weight_sums[name])
            sums[self.groups.offsets[-2] :] += self._following_sums.get(name, 0.0)
            self._cache["below", name] = sums
        return self._cache["below", name]

    def get_cumulative_sum(self, name: str) -> Floats:
        """Return, at each threshold, the sum of `name` over the rows predicted positive."""
        if ("cumulative", name) not in self._cache:
            self._cache["cumulative", name] = self.get_sum_above(name) + self.weight_sums[name]
        return self._cache["cumulative", name]

    def compute_rate(self, name: str) -> Floats:
        """Return the TPR at each threshold if `name` is `positives`, or the FPR if `negatives`."""
        return self.divide_by_total(self.get_cumulative_sum(name), name)

    @cached_property
    def precision(self) -> Floats:
        true_positives = self.get_cumulative_sum("positives")
        return true_positives / (true_positives + self.get_cumulative_sum("negatives"))

    def compute_tie_bounds(self, name: str) -> tuple[Floats, Floats]:
        """Return, at each threshold, the sum of `name` over lower scores, without and with the tie.

        In a bin that is one bucket of a split tie, `get_sum_above` and `get_sum_below` each include
        half of the tie's remainder.
        """
        half_remainder = self._tie_remainder_sums.get(name, 0.0) / 2
        sum_below = self.get_sum_below(name)
        return sum_below - half_remainder, sum_below + half_remainder + self.weight_sums[name]

    def divide_by_total(self, values: Floats, name: str) -> Floats:
        """Divide per-threshold `values` by their group's total of `name`."""
        return values / self.groups.broadcast(self.get_total(name))

    def broadcast_to_rows(self, values: Floats) -> Floats:
        """Expand per-threshold `values` to one value per row."""
        return values if self._ties is None else np.repeat(values, self._ties.sizes)
