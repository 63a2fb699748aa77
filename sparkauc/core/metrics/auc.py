"""The area under the ROC curve, over all rows or averaged over subgroups such as users."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.pair_counts import PairCount, compute_auc_from_pairs, count_bin_pairs
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.spec.metric import Metric, RankMetric
from sparkauc.core.spec.operators import GroupBy, Operator, SortAggregate, SumAggregate
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import (
    LABEL,
    SCORE,
    WEIGHT,
    make_choice_parameter,
    make_key_parameter,
)
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value

WEIGHTING = replace(
    make_choice_parameter("weighting", ("rows", "positives", "uniform")), example="positives"
)


class _PairCountAggregate(SortAggregate[PairCount], ABC):
    """Counts the concordant (positive, negative) pairs of each bin."""

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[PairCount]:
        return build_single_row_groups(counts.groups, count_bin_pairs(counts))


@register_metric
class Auc(RankMetric[PairCount], _PairCountAggregate):
    name = "auc"
    description = "The exact area under the ROC curve."
    parameters = (SCORE, LABEL, WEIGHT)

    def finalize_result(self, partials: GroupedRows[PairCount]) -> Floats:
        return compute_auc_from_pairs(partials.groups, partials.columns)


@register_metric
class Gini(Auc):
    name = "gini"
    description = "The Gini coefficient, 2 * AUC - 1: 0 is random, and 1 is perfect."

    def finalize_result(self, partials: GroupedRows[PairCount]) -> Floats:
        return 2 * super().finalize_result(partials) - 1


class SubgroupAuc(_PairCountAggregate):
    """Each subgroup's AUC and its weight in the mean AUC. Both are 0 if it has only one class."""

    fields = ("weight", "auc", "auc_weight")

    def __init__(self, weighting: str) -> None:
        self._weighting = weighting

    def finalize_result(self, partials: GroupedRows[PairCount]) -> Columns:
        bins, pair_counts = partials.groups, partials.columns
        auc, ones = compute_auc_from_pairs(bins, pair_counts), np.ones(len(bins))
        positives, negatives = bins.first(pair_counts.positives), bins.first(pair_counts.negatives)
        weightings = {"rows": positives + negatives, "positives": positives, "uniform": ones}
        auc_weight = np.where(np.isnan(auc), 0.0, weightings[self._weighting])
        return {"weight": ones, "auc": np.nan_to_num(auc), "auc_weight": auc_weight}


def compute_mean_auc[V: Value](ops: Ops[V], subgroup: Row[V]) -> V:
    auc_weight = subgroup["auc_weight"]
    return ops.try_divide(ops.sum(auc_weight * subgroup["auc"]), ops.sum(auc_weight))


@register_metric
class GroupAuc(Metric):
    name = "gauc"
    description = "The weighted mean of the per-group AUCs, excluding groups with only one class."
    parameters = (SCORE, LABEL, make_key_parameter("group"), WEIGHTING, WEIGHT)

    def get_operators(self) -> Sequence[Operator]:
        return [
            GroupBy(("group",)),
            SubgroupAuc(self.constants["weighting"]),
            SumAggregate(compute_mean_auc),
        ]
