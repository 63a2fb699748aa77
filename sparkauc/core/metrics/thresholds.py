"""The threshold table, from which every curve is derived: one row per distinct score."""

from abc import ABC
from dataclasses import replace
from math import inf
from typing import ClassVar, NamedTuple

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Floats
from sparkauc.core.metrics.confusion import ConfusionCounts
from sparkauc.core.spec.metric import RankMetric
from sparkauc.core.spec.ops import ARRAY_OPS, Ops
from sparkauc.core.spec.parameters import (
    BETA,
    CLICK_VALUE,
    IMPRESSION_COST,
    LABEL,
    SCORE,
    WEIGHT,
    ConstantParameter,
    Parameter,
    clamp_label,
)
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Array, Value

CONSTANT_BETA, CONSTANT_CLICK_VALUE, CONSTANT_IMPRESSION_COST = (
    ConstantParameter(
        name, BETA.requirement, lambda value: 0 <= value < inf, default=default, optional=True
    )
    for name, default in (("beta", 1.0), ("click_value", None), ("impression_cost", None))
)


class CurvePoint[V: Value = Array](NamedTuple):
    """The base columns of the threshold table, from which the others are derived."""

    threshold: V
    tp: V
    fp: V
    tn: V
    fn: V
    value: V
    """The total click value of the true positives."""
    cost: V
    """The total impression cost of the predicted positives."""
    is_top: V
    """1 in each group's first row."""

    def to_confusion_counts(self, ops: Ops[V]) -> ConfusionCounts[V]:
        return ConfusionCounts(ops, self.tp, self.fp, self.tn, self.fn)


def compute_table_columns[V: Value](
    ops: Ops[V], point: CurvePoint[V], beta: float, include_profit: bool
) -> dict[str, V]:
    """Return the public columns of the threshold table for `point`."""
    confusion = point.to_confusion_counts(ops)
    columns = {
        **{name: getattr(point, name) for name in ("threshold", "tp", "fp", "tn", "fn")},
        "tpr": confusion.compute_tpr(),
        "fpr": confusion.compute_fpr(),
        "precision": confusion.compute_precision(),
        "predicted_positive": point.tp + point.fp,
        "fbeta": ops.try_divide(*confusion.compute_fbeta_terms(beta)),
    }
    if include_profit:
        columns |= {
            "roi": ops.try_divide(point.value, point.cost),
            "profit": point.value - point.cost,
        }
    return columns


class CurveMetric[State](RankMetric[State], ABC):
    """A metric that returns rows of the threshold table.

    `click_value` and `impression_cost` are each either a column or a constant of the same name.
    """

    name = "threshold_table"
    parameters: ClassVar[tuple[Parameter | ConstantParameter, ...]] = (
        SCORE,
        LABEL,
        replace(CLICK_VALUE, optional=True),
        replace(IMPRESSION_COST, optional=True),
        WEIGHT,
        CONSTANT_BETA,
        CONSTANT_CLICK_VALUE,
        CONSTANT_IMPRESSION_COST,
    )
    result_type: tuple[str, ...] = CurvePoint._fields
    larger_is_better = None

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        columns = super().get_sort_columns(row)
        if "click_value" in row:
            columns["value"] = row.weight * clamp_label(row.label) * row.click_value
        if "impression_cost" in row:
            columns["cost"] = row.weight * row.impression_cost
        return columns

    def compute_points(self, counts: ThresholdCounts) -> GroupedRows[CurvePoint]:
        tp, fp = counts.get_cumulative_sum("positives"), counts.get_cumulative_sum("negatives")

        def compute_amount(name: str, constant: ConstantParameter, quantity: Floats) -> Floats:
            """Return the cumulative sum of column `name` if present, else `quantity * constant`."""
            if name in counts.weight_sums:
                return counts.get_cumulative_sum(name)
            return quantity * (self.constants.get(constant.name) or 0.0)

        weight_above = counts.get_sum_above("positives") + counts.get_sum_above("negatives")
        point = CurvePoint(
            threshold=counts.score,
            tp=tp,
            fp=fp,
            tn=counts.get_sum_below("negatives"),
            fn=counts.get_sum_below("positives"),
            value=compute_amount("value", CONSTANT_CLICK_VALUE, tp),
            cost=compute_amount("cost", CONSTANT_IMPRESSION_COST, tp + fp),
            is_top=ARRAY_OPS.to_indicator(weight_above == 0),
        )
        return GroupedRows(counts.groups, point)


class AllPoints(CurveMetric[CurvePoint]):
    """The threshold table with a row for every distinct score."""

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[CurvePoint]:
        return self.compute_points(counts)

    def finalize_result(self, partials: GroupedRows[CurvePoint]) -> GroupedRows[CurvePoint]:
        return partials
