"""Obuchowski's variance of an AUC, for clustered rows such as several rows per user.

A cluster's influence on the AUC is the deviation of its rows' placements from the mean. Only the
clusters are independent, so the variance is computed from their squared influences (Biometrics,
1997).
"""

from abc import ABC
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.delong import (
    ScoreAPlacementWindow,
    compute_row_placements,
    get_score_b_sort_columns,
)
from sparkauc.core.metrics.inference import (
    LEVEL,
    SCORE_A,
    SCORE_B,
    compute_confidence_interval,
    compute_paired_test,
)
from sparkauc.core.spec.metric import MAP_RESULT, Metric
from sparkauc.core.spec.operators import KeyedRankAggregate, Operator, SortAggregate
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT, make_key_parameter
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value

CLUSTER = make_key_parameter("cluster")


class _ClusterPlacementSums(KeyedRankAggregate):
    """Each cluster's sums of weights and of weighted placements, per class."""

    payload_keys = ("cluster",)
    fields: tuple[str, ...] = (
        *("positive_weight", "negative_weight"),
        *("positive_placement_sum", "negative_placement_sum"),
    )

    def compute_window_columns(self, counts: ThresholdCounts) -> Columns:
        return self.weight_placements(counts, compute_row_placements(counts))

    def weight_placements(self, counts: ThresholdCounts, placement: Floats) -> Columns:
        weights = counts.rows.compute_weight_sums(None)
        positives, negatives = weights["positives"], weights["negatives"]
        columns = positives, negatives, positives * placement, negatives * placement
        return dict(zip(_ClusterPlacementSums.fields, columns, strict=True))


class _ClusteredPlacementWindow(ScoreAPlacementWindow):
    payload_keys = ("cluster",)


class _ClusterDifferenceSums(_ClusterPlacementSums):
    """The same sums of placement differences, plus the positives' placements under `score_a`."""

    fields = (*_ClusterPlacementSums.fields, "placement_a_sum")

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        return get_score_b_sort_columns(row)

    def compute_window_columns(self, counts: ThresholdCounts) -> Columns:
        placement_a = counts.rows.payload["placement_a"]
        sums = self.weight_placements(counts, placement_a - compute_row_placements(counts))
        return sums | {"placement_a_sum": sums["positive_weight"] * placement_a}


class _InfluenceSums(NamedTuple):
    """Sums over a bin's clusters of the squares and products of their two classes' influences."""

    cluster_count: Floats
    positive_cluster_count: Floats
    negative_cluster_count: Floats
    positive_squares: Floats
    negative_squares: Floats
    cross_products: Floats


class _VariancePartial(NamedTuple):
    influence_sums: _InfluenceSums
    mean_placements: Columns
    """Each sum of the positives' placements over all bins, as a fraction of all pairs."""


class _VarianceAggregate(SortAggregate[_VariancePartial], ABC):
    """Computes the variance from one row per cluster.

    The order of the clusters is irrelevant. The sort only gives every bin its group's totals, so
    that the mean is subtracted before squaring, which avoids catastrophic cancellation.
    """

    can_combine_ties = False
    payload_keys = ("cluster",)  # Makes every row unique, so none is combined as a duplicate.

    def __init__(self, cluster_sums: _ClusterPlacementSums) -> None:
        self._sum_columns = cluster_sums.fields

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        sums = {name: row[name] for name in self._sum_columns}
        return {
            "score": row.get_group_keys()["cluster"][1],
            "positive": row["positive_weight"] > 0,
            **sums,
        }

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_VariancePartial]:
        groups, sums = counts.rows.groups, counts.rows.payload
        max_sum = 2 * counts.get_total("positive_weight") * counts.get_total("negative_weight")

        def compute_influence(placement_column: str, weight_column: str) -> Floats:
            mean = counts.get_total(placement_column) / counts.get_total(weight_column)
            deviation = sums[placement_column] - groups.broadcast(mean) * sums[weight_column]
            return deviation / groups.broadcast(max_sum)

        positive = compute_influence("positive_placement_sum", "positive_weight")
        negative = compute_influence("negative_placement_sum", "negative_weight")
        has_class = sums["positive_weight"] > 0, sums["negative_weight"] > 0
        terms = *has_class, positive * positive, negative * negative, positive * negative
        influence_sums = _InfluenceSums(groups.sizes.astype(np.float64), *map(groups.sum, terms))
        means: Columns = {
            name: counts.get_total(name) / max_sum
            for name in ("positive_placement_sum", "placement_a_sum")
            if name in sums
        }
        return build_single_row_groups(groups, _VariancePartial(influence_sums, means))

    def compute_moments(self, partials: GroupedRows[_VariancePartial]) -> tuple[Columns, Floats]:
        """Return each group's mean placements and variance."""
        bins, (influence_sums, means) = partials.groups, partials.columns
        total = _InfluenceSums(*map(bins.sum, influence_sums))

        def correct_bias(squares: Floats, count: Floats) -> Floats:
            scaled: Floats = ARRAY_OPS.nullify_unless(count >= 2, squares * count / (count - 1))
            return scaled

        variance = (
            correct_bias(total.positive_squares, total.positive_cluster_count)
            + correct_bias(total.negative_squares, total.negative_cluster_count)
            + 2 * correct_bias(total.cross_products, total.cluster_count)
        )
        return {name: bins.first(mean) for name, mean in means.items()}, np.maximum(variance, 0)


class _IntervalAggregate(_VarianceAggregate):
    def __init__(self, level: float) -> None:
        super().__init__(_ClusterPlacementSums())
        self._level = level

    def finalize_result(self, partials: GroupedRows[_VariancePartial]) -> Columns:
        means, variance = self.compute_moments(partials)
        bins, sums = partials.groups, partials.columns.influence_sums
        pair_count = np.minimum(
            bins.sum(sums.positive_cluster_count), bins.sum(sums.negative_cluster_count)
        )
        auc = np.minimum(means["positive_placement_sum"], 1)
        return compute_confidence_interval(auc, variance, pair_count, self._level)


class _PairedTestAggregate(_VarianceAggregate):
    def finalize_result(self, partials: GroupedRows[_VariancePartial]) -> Columns:
        means, variance = self.compute_moments(partials)
        mean_a, difference = means["placement_a_sum"], means["positive_placement_sum"]
        auc_a, auc_b = np.clip([mean_a, mean_a - difference], 0, 1)
        return compute_paired_test(auc_a, auc_b, variance)


@register_metric
class ClusteredAucCi(Metric):
    name = "clustered_auc_ci"
    description = "The AUC with a confidence interval that assumes independent clusters, not rows."
    parameters = (SCORE, LABEL, CLUSTER, LEVEL, WEIGHT)
    result_type = MAP_RESULT
    larger_is_better = None

    def get_operators(self) -> Sequence[Operator]:
        return [_ClusterPlacementSums(), _IntervalAggregate(self.constants["level"])]


@register_metric
class ClusteredAucTest(Metric):
    name = "clustered_auc_test"
    description = "A paired test of two AUCs that assumes independent clusters, not rows."
    parameters = (SCORE_A, SCORE_B, LABEL, CLUSTER, WEIGHT)
    result_type = MAP_RESULT
    larger_is_better = None

    def get_operators(self) -> Sequence[Operator]:
        return [
            _ClusteredPlacementWindow(),
            _ClusterDifferenceSums(),
            _PairedTestAggregate(_ClusterDifferenceSums()),
        ]
