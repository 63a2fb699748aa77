"""The gains table: buckets of equal weight, in descending score order."""

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.buckets import (
    N_BINS,
    BucketedMetric,
    Buckets,
    compute_bucket_index,
    merge_buckets,
)
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT


class GainsTable(BucketedMetric):
    name = "gains_table"
    parameters = (SCORE, LABEL, WEIGHT, N_BINS)
    result_type = (
        *("bin", "min_score", "max_score", "weight", "positives"),
        *("rate", "lift", "cumulative_recall", "cumulative_lift"),
    )
    larger_is_better = None

    def assign_buckets(self, counts: ThresholdCounts) -> Floats:
        weight_above = counts.get_sum_above("positives") + counts.get_sum_above("negatives")
        total_weight = counts.get_total("positives") + counts.get_total("negatives")
        fraction_above = weight_above / counts.groups.broadcast(total_weight)
        return 1 + compute_bucket_index(fraction_above, self.constants["n_bins"])

    def finalize_result(self, partials: GroupedRows[Buckets]) -> GroupedRows[Columns]:
        merged = merge_buckets(partials)
        groups, buckets = merged.groups, merged.columns
        positives, weight = buckets.positives, buckets.weight
        cumulative_positives = groups.exclusive_cumsum(positives) + positives
        cumulative_weight = groups.exclusive_cumsum(weight) + weight
        total_positives = groups.broadcast(groups.last(cumulative_positives))
        total_weight = groups.broadcast(groups.last(cumulative_weight))
        rate, base_rate = positives / weight, total_positives / total_weight
        cumulative_recall = cumulative_positives / total_positives
        cumulative_lift = cumulative_positives / cumulative_weight / base_rate
        columns = (
            *(buckets.bucket_id, buckets.min_score, buckets.max_score, weight, positives),
            *(rate, rate / base_rate, cumulative_recall, cumulative_lift),
        )
        return GroupedRows(groups, dict(zip(self.result_type, columns, strict=True)))
