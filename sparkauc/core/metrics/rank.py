"""Summary statistics of the ROC and precision-recall curves, other than the AUC."""

from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Floats
from sparkauc.core.spec.metric import RankMetric
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT, ConstantParameter
from sparkauc.core.spec.registry import register_metric

MAX_FPR = ConstantParameter(
    "max_fpr", "above 0 and at most 1", lambda rate: 0 < rate <= 1, example=0.3
)


class _PrecisionPartial(NamedTuple):
    precision_sum: Floats
    """The weighted sum of the precision at each of the bin's positives."""
    total_positives: Floats
    """The weight of the positives in all bins."""


@register_metric
class AveragePrecision(RankMetric[_PrecisionPartial]):
    name = "average_precision"
    description = "The area under the precision-recall curve, as a step function."
    parameters = (SCORE, LABEL, WEIGHT)

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_PrecisionPartial]:
        precision_sum = counts.groups.sum(counts.weight_sums["positives"] * counts.precision)
        partial = _PrecisionPartial(precision_sum, counts.get_total("positives"))
        return build_single_row_groups(counts.groups, partial)

    def finalize_result(self, partials: GroupedRows[_PrecisionPartial]) -> Floats:
        bins, (precision_sum, positives) = partials.groups, partials.columns
        mean: Floats = ARRAY_OPS.try_divide(bins.sum(precision_sum), bins.first(positives))
        return np.minimum(mean, 1.0)


@register_metric
class Ks(RankMetric[Floats]):
    name = "ks"
    description = (
        "The Kolmogorov-Smirnov statistic: the largest absolute difference between the true and "
        "false positive rates."
    )
    parameters = (SCORE, LABEL, WEIGHT)

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[Floats]:
        distances = np.abs(counts.compute_rate("positives") - counts.compute_rate("negatives"))
        return build_single_row_groups(counts.groups, counts.groups.max(distances))

    def finalize_result(self, partials: GroupedRows[Floats]) -> Floats:
        return np.minimum(partials.groups.max(partials.columns), 1.0)


@register_metric
class AucAtFpr(RankMetric[Floats]):
    name = "auc_at_fpr"
    description = "The standardized area under the ROC curve up to a maximum false positive rate."
    parameters = (SCORE, LABEL, MAX_FPR, WEIGHT)

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[Floats]:
        """Sum the bin's ROC trapezoids, truncating the one that crosses `max_fpr`."""
        start_fpr = counts.divide_by_total(counts.get_sum_above("negatives"), "negatives")
        width = counts.divide_by_total(counts.weight_sums["negatives"], "negatives")
        clipped_width = np.clip(self.constants["max_fpr"] - start_fpr, 0, width)
        fraction = np.divide(clipped_width, width, out=np.zeros_like(width), where=width > 0)
        rise = counts.weight_sums["positives"] * fraction
        area = counts.groups.sum(clipped_width * (counts.get_sum_above("positives") + rise / 2))
        positives, negatives = counts.get_total("positives"), counts.get_total("negatives")
        partial = ARRAY_OPS.nullify_unless(negatives > 0, area / positives)
        return build_single_row_groups(counts.groups, partial)

    def finalize_result(self, partials: GroupedRows[Floats]) -> Floats:
        """Apply McClish's standardization: 0.5 for the diagonal, and 1 for a perfect model."""
        area, max_area = partials.groups.sum(partials.columns), self.constants["max_fpr"]
        diagonal_area = max_area * max_area / 2
        scaled: Floats = (1 + (area - diagonal_area) / (max_area - diagonal_area)) / 2
        return np.minimum(scaled, 1.0)
