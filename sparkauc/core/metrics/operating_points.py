"""Operating points: the best rate under a constraint, and metrics of the highest-scoring rows."""

from abc import ABC, abstractmethod
from math import inf
from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Booleans, Floats
from sparkauc.core.spec.metric import RankMetric
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT, ConstantParameter
from sparkauc.core.spec.registry import register_metric

# Values within this relative difference are equal: 2 * 0.6 - 3 * 0.3 must tie with 0.3.
RELATIVE_TOLERANCE = 1e-12
MIN_PRECISION, MIN_RECALL, MAX_FPR = (
    ConstantParameter(
        name, f"from 0 to 1, such as {example}", lambda rate: 0 <= rate <= 1, example=example
    )
    for name, example in (("min_precision", 0.8), ("min_recall", 0.6), ("max_fpr", 0.3))
)
TOP_ROW_COUNT = ConstantParameter(
    "n", "a number of rows above 0", lambda count: 0 < count < inf, example=12
)
TOP_FRACTION = ConstantParameter(
    "share", "above 0 and at most 1, such as 0.1", lambda share: 0 < share <= 1, example=0.1
)


def is_at_least(values: Floats, bound: float) -> Booleans:
    return values >= bound * (1 - RELATIVE_TOLERANCE)


def is_at_most(values: Floats, bound: float) -> Booleans:
    return values <= bound * (1 + RELATIVE_TOLERANCE)


class _ConstrainedRateMetric(RankMetric[Floats], ABC):
    """The best rate over the thresholds that meet a constraint."""

    required_classes: tuple[str, ...] = ("positives",)

    @abstractmethod
    def compute_rate_and_mask(self, counts: ThresholdCounts) -> tuple[Floats, Booleans]:
        """Return, per threshold, the rate to maximize and whether the constraint is satisfied."""

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[Floats]:
        rate, is_feasible = self.compute_rate_and_mask(counts)
        is_defined = np.all([counts.get_total(name) > 0 for name in self.required_classes], axis=0)
        max_rate = ARRAY_OPS.nullify_unless(is_defined, counts.groups.max(rate * is_feasible))
        return build_single_row_groups(counts.groups, max_rate)

    def finalize_result(self, partials: GroupedRows[Floats]) -> Floats:
        return np.minimum(partials.groups.max(partials.columns), 1.0)


@register_metric
class RecallAtPrecision(_ConstrainedRateMetric):
    name = "recall_at_precision"
    description = "The highest recall at a precision of at least min_precision, or 0 if none."
    parameters = (SCORE, LABEL, MIN_PRECISION, WEIGHT)

    def compute_rate_and_mask(self, counts: ThresholdCounts) -> tuple[Floats, Booleans]:
        recall = counts.compute_rate("positives")
        return recall, is_at_least(counts.precision, self.constants["min_precision"])


@register_metric
class PrecisionAtRecall(_ConstrainedRateMetric):
    name = "precision_at_recall"
    description = "The highest precision at a recall of at least min_recall."
    parameters = (SCORE, LABEL, MIN_RECALL, WEIGHT)

    def compute_rate_and_mask(self, counts: ThresholdCounts) -> tuple[Floats, Booleans]:
        recall = counts.compute_rate("positives")
        return counts.precision, is_at_least(recall, self.constants["min_recall"])


@register_metric
class RecallAtFpr(_ConstrainedRateMetric):
    name = "recall_at_fpr"
    description = "The highest recall at a false positive rate of at most max_fpr, or 0 if none."
    parameters = (SCORE, LABEL, MAX_FPR, WEIGHT)
    required_classes = ("positives", "negatives")

    def compute_rate_and_mask(self, counts: ThresholdCounts) -> tuple[Floats, Booleans]:
        recall, fpr = counts.compute_rate("positives"), counts.compute_rate("negatives")
        return recall, is_at_most(fpr, self.constants["max_fpr"])


class _TopNPartial(NamedTuple):
    top_positives: Floats
    """The bin's positives among the top rows. The other fields cover all bins."""
    top_weight: Floats
    total_positives: Floats
    total_weight: Floats


class _TopNMetric(RankMetric[_TopNPartial], ABC):
    """A metric of the rows with the highest scores."""

    def compute_top_weight(self, total_weight: Floats) -> Floats:
        """Return the weight of each group's top rows."""
        top_weight: Floats = np.minimum(self.constants["n"], total_weight)
        return top_weight

    @abstractmethod
    def compute_ratio(self, top: _TopNPartial) -> Floats: ...

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_TopNPartial]:
        total_positives = counts.get_total("positives")
        total_weight = total_positives + counts.get_total("negatives")
        top_weight = self.compute_top_weight(total_weight)
        remaining_weight = (
            counts.groups.broadcast(top_weight)
            - counts.get_sum_above("positives")
            - counts.get_sum_above("negatives")
        )
        # Rows tied at the cutoff count proportionally.
        positives, negatives = counts.weight_sums["positives"], counts.weight_sums["negatives"]
        included_fraction = np.clip(remaining_weight / (positives + negatives), 0, 1)
        top_positives = counts.groups.sum(included_fraction * positives)
        partial = _TopNPartial(top_positives, top_weight, total_positives, total_weight)
        return build_single_row_groups(counts.groups, partial)

    def finalize_result(self, partials: GroupedRows[_TopNPartial]) -> Floats:
        bins, (top_positives, *totals) = partials.groups, partials.columns
        return self.compute_ratio(_TopNPartial(bins.sum(top_positives), *map(bins.first, totals)))


@register_metric
class PrecisionAtTop(_TopNMetric):
    name = "precision_at_top"
    description = "The fraction of the n highest-scoring rows that are positive."
    parameters = (SCORE, LABEL, TOP_ROW_COUNT, WEIGHT)

    def compute_ratio(self, top: _TopNPartial) -> Floats:
        return np.minimum(top.top_positives / top.top_weight, 1.0)


@register_metric
class RecallAtTop(_TopNMetric):
    name = "recall_at_top"
    description = "The fraction of all positives that are among the n highest-scoring rows."
    parameters = (SCORE, LABEL, TOP_ROW_COUNT, WEIGHT)

    def compute_ratio(self, top: _TopNPartial) -> Floats:
        return np.minimum(top.top_positives / top.total_positives, 1.0)


@register_metric
class LiftAt(_TopNMetric):
    name = "lift_at"
    description = "The precision of the highest-scoring fraction of rows, divided by the base rate."
    parameters = (SCORE, LABEL, TOP_FRACTION, WEIGHT)

    def compute_top_weight(self, total_weight: Floats) -> Floats:
        top_weight: Floats = self.constants["share"] * total_weight
        return top_weight

    def compute_ratio(self, top: _TopNPartial) -> Floats:
        return (top.top_positives / top.top_weight) / (top.total_positives / top.total_weight)
