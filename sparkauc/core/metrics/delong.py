"""DeLong's variance of an AUC, and of the difference between two.

A row's placement is the fraction of the other class against which it is ranked correctly. The AUC
is the mean placement of either class, and its variance is the sum of the variances of those means.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.pair_counts import (
    PairCount,
    compute_auc_from_pairs,
    compute_negative_placements,
    compute_positive_placements,
    count_bin_pairs,
    count_pairs,
)
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.sort import WeightMoments
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.inference import (
    LEVEL,
    SCORE_A,
    SCORE_B,
    WEIGHT_KIND,
    IndependentRowsMetric,
    compute_confidence_interval,
    compute_paired_test,
)
from sparkauc.core.spec.metric import MAP_RESULT, RankMetric
from sparkauc.core.spec.operators import Operator, RankWindow, SortAggregate
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value


class _PlacementMoments(NamedTuple):
    """The moments of one bin's placements. Their mean is `pivot + offset`.

    Placements are stored as doubled counts, so near an AUC of 1 they are large and nearly equal.
    Subtracting `pivot`, an integer near their mean, is exact and leaves only small values to round.
    """

    weight: Floats
    pivot: Floats
    offset: Floats
    squared_deviations: Floats
    """Of the placements divided by their maximum, to avoid overflow."""


class _ClassStatistics(NamedTuple):
    """The placement statistics of one class in one bin."""

    max_placement: Floats
    """Twice the weight of the other class, in all bins."""
    moments: _PlacementMoments
    sampled_row_count: Floats | None = None
    sampled_moments: _PlacementMoments | None = None
    """Weighted by the square of each row's fraction of the class weight."""


class _IntervalPartial(NamedTuple):
    pair_counts: PairCount
    positives: _ClassStatistics
    negatives: _ClassStatistics


class _PairedTestPartial(NamedTuple):
    pair_counts_a: PairCount
    pair_counts_b: PairCount
    positives: _ClassStatistics
    negatives: _ClassStatistics


def _compute_moments(
    groups: Segments, weight: Floats, placement: Floats, max_placement: Floats
) -> _PlacementMoments:
    total = groups.sum(weight)
    divisor = np.where(total > 0, total, 1)
    pivot = np.round(groups.sum(weight * placement) / divisor)
    deviation = placement - groups.broadcast(pivot)
    offset = groups.sum(weight * deviation) / divisor
    deviation -= groups.broadcast(offset)
    deviation /= groups.broadcast(max_placement)
    return _PlacementMoments(total, pivot, offset, groups.sum(weight * deviation * deviation))


def _compute_class_statistics(
    counts: ThresholdCounts, class_name: str, groups: Segments, weight: Floats, placement: Floats
) -> _ClassStatistics:
    """Return the statistics of `class_name`, which is "positives" or "negatives"."""
    max_placement = 2 * counts.get_total("negatives" if class_name == "positives" else "positives")
    return _ClassStatistics(
        max_placement, _compute_moments(groups, weight, placement, max_placement)
    )


def _add_sampling_moments(
    statistics: _ClassStatistics,
    counts: ThresholdCounts,
    class_name: str,
    row_placement: Floats,
    weight_moments: WeightMoments,
) -> _ClassStatistics:
    """Return `statistics` with the moments for sampling weights.

    A frequency weight w means w independent rows. A sampling weight w means one row with w times
    the influence on the mean, so its squared deviation is weighted by w squared.
    """
    rows, total = counts.rows, counts.get_total(class_name)
    in_class = rows.positive == (class_name == "positives")
    class_weight = rows.groups.broadcast(np.where(total > 0, total, 1))
    squared_weight = np.where(in_class, weight_moments.squared_weight_sum, 0.0)
    squared_fraction = squared_weight / class_weight / class_weight
    row_count = rows.groups.sum(np.where(in_class, weight_moments.source_row_count, 0.0))
    moments = _compute_moments(
        rows.groups, squared_fraction, row_placement, statistics.max_placement
    )
    return statistics._replace(sampled_row_count=row_count, sampled_moments=moments)


def _count_rows(bins: Segments, statistics: _ClassStatistics) -> Floats:
    """Return each group's number of independent rows in the class of `statistics`."""
    row_count = statistics.sampled_row_count
    return bins.sum(statistics.moments.weight if row_count is None else row_count)


def _compute_variance_of_mean(bins: Segments, statistics: _ClassStatistics) -> Floats:
    """Return the variance of a class's mean placement, merging the bins as in Chan et al."""
    weight, pivot, offset, _ = statistics.moments
    total = bins.sum(weight)
    group_pivot = bins.broadcast(np.round(bins.sum(weight * pivot) / total))
    group_offset = bins.broadcast(bins.sum(weight * ((pivot - group_pivot) + offset)) / total)

    moments = statistics.sampled_moments or statistics.moments
    deviation = (moments.pivot - group_pivot) + moments.offset - group_offset
    deviation = deviation / statistics.max_placement
    squares = bins.sum(moments.squared_deviations + moments.weight * deviation * deviation)
    if statistics.sampled_row_count is None:
        squares = squares / total / total
    row_count = _count_rows(bins, statistics)
    bias_correction = row_count / (row_count - 1)
    variance: Floats = ARRAY_OPS.nullify_unless(row_count >= 2, squares * bias_correction)
    return variance


def _compute_variance(
    bins: Segments, positives: _ClassStatistics, negatives: _ClassStatistics
) -> Floats:
    return _compute_variance_of_mean(bins, positives) + _compute_variance_of_mean(bins, negatives)


def _compute_class_placements(counts: ThresholdCounts) -> Columns:
    return {
        "positives": compute_positive_placements(counts),
        "negatives": compute_negative_placements(counts),
    }


def compute_row_placements(counts: ThresholdCounts) -> Floats:
    if_positive = counts.broadcast_to_rows(compute_positive_placements(counts))
    if_negative = counts.broadcast_to_rows(compute_negative_placements(counts))
    return np.where(counts.rows.positive, if_positive, if_negative)


@register_metric
class AucCi(RankMetric[_IntervalPartial], IndependentRowsMetric):
    name = "auc_ci"
    description = "The AUC with DeLong's variance and confidence interval."
    parameters = (SCORE, LABEL, LEVEL, WEIGHT, WEIGHT_KIND)
    result_type = MAP_RESULT
    larger_is_better = None

    def __init__(self, **constants: object) -> None:
        super().__init__(**constants)
        self.needs_weight_moments = self.has_sampling_weights()

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_IntervalPartial]:
        class_statistics = []
        for class_name, placement in _compute_class_placements(counts).items():
            statistics = _compute_class_statistics(
                counts, class_name, counts.groups, counts.weight_sums[class_name], placement
            )
            if self.needs_weight_moments:
                row_placement = counts.broadcast_to_rows(placement)
                statistics = _add_sampling_moments(
                    statistics, counts, class_name, row_placement, counts.rows.get_weight_moments()
                )
            class_statistics.append(statistics)
        partial = _IntervalPartial(count_bin_pairs(counts), *class_statistics)
        return build_single_row_groups(counts.groups, partial)

    def finalize_result(self, partials: GroupedRows[_IntervalPartial]) -> Columns:
        bins, (pairs, positives, negatives) = partials.groups, partials.columns
        auc = compute_auc_from_pairs(bins, pairs)
        variance = _compute_variance(bins, positives, negatives)
        pair_count = np.minimum(_count_rows(bins, positives), _count_rows(bins, negatives))
        return compute_confidence_interval(auc, variance, pair_count, self.constants["level"])


class ScoreAPlacementWindow(RankWindow):
    """Adds each row's placement under `score_a`: the first of a paired test's two sorts."""

    fields = ("placement_a",)

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        return {"score": row.score_a, "positive": row.label == 1, "score_b": row.score_b}

    def compute_window_columns(self, counts: ThresholdCounts) -> Columns:
        return {"placement_a": compute_row_placements(counts)}


def get_score_b_sort_columns[V: Value](row: Row[V]) -> dict[str, V]:
    return {"score": row.score_b, "positive": row.label == 1, "placement_a": row["placement_a"]}


class _SampledPlacementWindow(ScoreAPlacementWindow):
    """Carries the source weight, so only rows of equal weight combine and their count is known."""

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        return super().get_sort_columns(row) | {"source_weight": row.weight}


class _PairedTestAggregate(SortAggregate[_PairedTestPartial]):
    """The second sort, by `score_b`. It computes the variance of the placement differences."""

    can_combine_ties = False

    def __init__(self, is_sampled: bool) -> None:
        self._is_sampled = is_sampled

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        columns = get_score_b_sort_columns(row)
        return columns | {"source_weight": row["source_weight"]} if self._is_sampled else columns

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_PairedTestPartial]:
        rows = counts.rows
        placement_a, weights = rows.payload["placement_a"], rows.compute_weight_sums(None)
        pairs_a = count_pairs(counts, rows.groups, weights["positives"], placement_a)
        difference = placement_a - compute_row_placements(counts)
        class_statistics = []
        for class_name in ("positives", "negatives"):
            statistics = _compute_class_statistics(
                counts, class_name, rows.groups, weights[class_name], difference
            )
            if self._is_sampled:
                weight_sum, source_weight = rows.get_weights(), rows.payload["source_weight"]
                row_count = np.round(weight_sum / source_weight)
                weight_moments = WeightMoments(row_count, weight_sum * source_weight)
                statistics = _add_sampling_moments(
                    statistics, counts, class_name, difference, weight_moments
                )
            class_statistics.append(statistics)
        partial = _PairedTestPartial(pairs_a, count_bin_pairs(counts), *class_statistics)
        return build_single_row_groups(counts.groups, partial)

    def finalize_result(self, partials: GroupedRows[_PairedTestPartial]) -> Columns:
        bins, (pairs_a, pairs_b, positives, negatives) = partials.groups, partials.columns
        auc_a, auc_b = compute_auc_from_pairs(bins, pairs_a), compute_auc_from_pairs(bins, pairs_b)
        return compute_paired_test(auc_a, auc_b, _compute_variance(bins, positives, negatives))


@register_metric
class AucTest(IndependentRowsMetric):
    name = "auc_test"
    description = "DeLong's paired test of the difference between two AUCs on the same rows."
    parameters = (SCORE_A, SCORE_B, LABEL, WEIGHT, WEIGHT_KIND)
    result_type = MAP_RESULT
    larger_is_better = None

    def get_operators(self) -> Sequence[Operator]:
        is_sampled = self.has_sampling_weights()
        window = _SampledPlacementWindow() if is_sampled else ScoreAPlacementWindow()
        return [window, _PairedTestAggregate(is_sampled)]
