"""Downsampling of the threshold table to at most `max_points` rows."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.thresholds import CurveMetric, CurvePoint, compute_table_columns
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT, ConstantParameter
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.values import Array
from sparkauc.errors import InputError

POINT_LIMIT = 1_000_000
MAX_POINTS = ConstantParameter(
    "max_points",
    "a whole number of at least 2",
    lambda count: 2 <= count < inf and count % 1 == 0,
    example=7,
)


class _CurvePartial(NamedTuple):
    point: CurvePoint
    curve_position: Floats
    """The point's position along the curve, from 0 to 1."""
    distinct_score_count: Floats
    """Its sum over a group is the group's number of distinct scores."""


class DownsampledPoints(CurveMetric[_CurvePartial]):
    """All rows if at most `max_points`, else both endpoints and evenly spaced points between."""

    parameters = (*CurveMetric.parameters, MAX_POINTS)
    needs_group_statistics = True

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_CurvePartial]:
        point = self.compute_points(counts).columns
        position = self.compute_curve_position(point, counts)
        rows = GroupedRows(
            counts.groups, _CurvePartial(point, position, np.ones(len(counts.score)))
        )
        return self._downsample_points(rows, counts.group_statistics.other_bins_score_count)

    def compute_curve_position(self, point: CurvePoint, counts: ThresholdCounts) -> Floats:
        confusion = point.to_confusion_counts(ARRAY_OPS)
        return _average_ignoring_nan(confusion.compute_tpr(), confusion.compute_fpr())

    def compact_partials(self, partials: GroupedRows[_CurvePartial]) -> GroupedRows[_CurvePartial]:
        return self._downsample_points(partials, 0.0)

    def finalize_result(self, partials: GroupedRows[_CurvePartial]) -> GroupedRows[Any]:
        downsampled = self.compact_partials(partials)
        return GroupedRows(downsampled.groups, downsampled.columns.point)

    def _downsample_points(
        self, rows: GroupedRows[_CurvePartial], other_bins_score_count: Array | float
    ) -> GroupedRows[_CurvePartial]:
        """Downsample `rows`. This is idempotent, so the result is independent of the bins."""
        max_points, groups, partial = self.constants["max_points"], rows.groups, rows.columns
        local_score_count = groups.sum(partial.distinct_score_count)
        score_count = local_score_count + other_bins_score_count
        if np.minimum(score_count, max_points).max() > POINT_LIMIT:
            raise InputError(
                f"a downsampled curve is a single value that holds at most {POINT_LIMIT:,} points, "
                f"but max_points is {max_points:,.0f}. Lower max_points, or call "
                "sparkauc.threshold_table without it for the full table."
            )
        interval = np.minimum(np.floor(partial.curve_position * (max_points - 1)), max_points - 2)
        is_selected = groups.mark_run_starts(interval)
        is_selected[groups.last_indices] = True
        # A group's first row is always selected, so it stores the number of distinct scores.
        stored_count = np.zeros(len(is_selected))
        stored_count[groups.first_indices] = local_score_count[groups.is_nonempty]
        counted = GroupedRows(groups, partial._replace(distinct_score_count=stored_count))
        return counted.filter_rows(is_selected | np.repeat(score_count <= max_points, groups.sizes))


class PlotPoints(DownsampledPoints):
    """Downsampled so that a plot is also accurate with the threshold on the x axis.

    The highest scores are few rows, but span most of that axis. So the curve position also advances
    whenever the predicted positives, or the true positives, grow by a fixed factor.
    """

    def compute_curve_position(self, point: CurvePoint, counts: ThresholdCounts) -> Floats:
        positives, negatives = counts.get_total("positives"), counts.get_total("negatives")
        broadcast = counts.groups.broadcast

        def to_log_scale(cumulative_sum: Floats, total: Floats) -> Floats:
            unit = np.maximum(counts.group_statistics.min_weight, total * 1e-12)
            log_total = np.log1p(total / unit)
            position: Floats = np.log1p(cumulative_sum / broadcast(unit)) / broadcast(log_total)
            return position

        log_position = _average_ignoring_nan(
            to_log_scale(point.tp + point.fp, positives + negatives),
            to_log_scale(point.tp, positives),
        )
        return (super().compute_curve_position(point, counts) + 2 * log_position) / 3


def _average_ignoring_nan(first: Floats, second: Floats) -> Floats:
    """Average two rates, one of which is NaN in a group with only one class."""
    mean: Floats = (np.fmax(first, second) + np.fmin(first, second)) / 2
    return mean


@register_metric
class ThresholdTable(DownsampledPoints):
    description = "The confusion counts and rates at each threshold, in at most max_points rows."
    parameters = (SCORE, LABEL, MAX_POINTS, WEIGHT)
    result_type = (
        "threshold",
        "tp",
        "fp",
        "tn",
        "fn",
        "tpr",
        "fpr",
        "precision",
        "predicted_positive",
        "fbeta",
    )

    def finalize_result(self, partials: GroupedRows[_CurvePartial]) -> GroupedRows[Columns]:
        points = super().finalize_result(partials)
        columns = compute_table_columns(ARRAY_OPS, points.columns, beta=1.0, include_profit=False)
        return GroupedRows(points.groups, columns)
