"""Calibration: the positive rate against the mean predicted probability, per bucket."""

from abc import ABC

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.buckets import N_BINS, BucketedMetric, Buckets, merge_buckets
from sparkauc.core.spec.parameters import LABEL, PROB, WEIGHT, make_choice_parameter
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value

STRATEGY = make_choice_parameter("strategy", ("uniform", "quantile"))


class _CalibrationMetric(BucketedMetric, ABC):
    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        return {"score": row.prob, "positive": row.label == 1}

    def assign_buckets(self, counts: ThresholdCounts) -> Floats:
        """Return the number of inner bucket edges below each score, as in scikit-learn."""
        bucket_count = int(self.constants["n_bins"])
        if self.constants.get("strategy") != "quantile":
            inner_edges = np.linspace(0, 1, bucket_count + 1)[1:-1]
            return np.searchsorted(inner_edges, counts.score).astype(float)
        # With n rows, edge k is at rank k * (n - 1) / bucket_count. The minimum weight counts as
        # one row, so the edges depend neither on the weights' scale nor on pre-aggregation.
        min_weight = counts.group_statistics.min_weight
        weight_below = counts.get_sum_below("positives") + counts.get_sum_below("negatives")
        total_weight = counts.get_total("positives") + counts.get_total("negatives")
        rank = _round_near_integers(weight_below / counts.groups.broadcast(min_weight))
        row_count = _round_near_integers(total_weight / min_weight)
        max_rank = counts.groups.broadcast(np.maximum(row_count - 1, 1))
        bucket: Floats = np.clip(np.ceil(rank * bucket_count / max_rank) - 1, 0, bucket_count - 1)
        return bucket


def _round_near_integers(values: Floats) -> Floats:
    """Round the `values` that miss an integer only by the error of summing equal fractions."""
    nearest = np.round(values)
    return np.where(np.abs(values - nearest) <= 1e-9 * values, nearest, values)


class CalibrationCurve(_CalibrationMetric):
    name = "calibration_curve"
    parameters = (PROB, LABEL, WEIGHT, N_BINS, STRATEGY)
    result_type = ("prob_pred", "prob_true", "weight")
    larger_is_better = None
    needs_group_statistics = True

    def finalize_result(self, partials: GroupedRows[Buckets]) -> GroupedRows[Columns]:
        merged = merge_buckets(partials)
        buckets, weight = merged.columns, merged.columns.weight
        columns = buckets.score_sum / weight, buckets.positives / weight, weight
        return GroupedRows(merged.groups, dict(zip(self.result_type, columns, strict=True)))


@register_metric
class CalibrationError(_CalibrationMetric):
    name = "calibration_error"
    description = "The mean absolute difference between predicted and observed rates over bins."
    parameters = (PROB, LABEL, N_BINS, WEIGHT)
    larger_is_better = False

    def finalize_result(self, partials: GroupedRows[Buckets]) -> Floats:
        buckets = merge_buckets(partials)
        differences = np.abs(buckets.columns.score_sum - buckets.columns.positives)
        error: Floats = buckets.groups.sum(differences) / buckets.groups.sum(buckets.columns.weight)
        return error
