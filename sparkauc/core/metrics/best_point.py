"""Constrained optimization over the rows of the threshold table."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Booleans, Columns, Floats
from sparkauc.core.metrics.operating_points import (
    MAX_FPR,
    MIN_PRECISION,
    MIN_RECALL,
    RELATIVE_TOLERANCE,
    is_at_least,
    is_at_most,
)
from sparkauc.core.metrics.thresholds import CurveMetric, CurvePoint
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import ConstantParameter, is_finite_nonnegative

OBJECTIVES = ("fbeta", "youden", "profit", "recall", "precision")
MAXIMIZE = ConstantParameter(
    "maximize", f"one of {', '.join(OBJECTIVES)}", OBJECTIVES.__contains__, str
)
_MAX_PREDICTED_POSITIVE = ConstantParameter(
    "max_predicted_positive", "a number that is not negative", is_finite_nonnegative
)
CONSTRAINTS = tuple(
    replace(constraint, optional=True)
    for constraint in (MIN_PRECISION, MIN_RECALL, MAX_FPR, _MAX_PREDICTED_POSITIVE)
)


class _CandidatePoint(NamedTuple):
    point: CurvePoint
    next_score: Floats
    """The highest score below the threshold. NaN if the bin has none."""


class BestPoint(CurveMetric[_CandidatePoint]):
    """The row that maximizes an objective among those that satisfy all constraints.

    Ties go to the highest threshold.
    """

    parameters = (*CurveMetric.parameters, MAXIMIZE, *CONSTRAINTS)
    result_type = (*CurvePoint._fields, "next_score")

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_CandidatePoint]:
        """Return the bin's best point, and its exact maximum for comparison with other bins."""
        points = self.compute_points(counts)
        groups, is_feasible = points.groups, self._is_feasible(points.columns)
        is_near_max, is_max = self._find_maxima(points, is_feasible)
        is_selected = _select_first_per_group(groups, is_near_max)
        is_selected |= _select_first_per_group(groups, is_max)
        is_selected |= _select_first_per_group(groups, is_feasible)
        # The first row supplies the previous bin's next_score, and the totals if none is feasible.
        is_selected[groups.first_indices] = True
        candidates = _CandidatePoint(points.columns, _get_next_thresholds(points))
        return GroupedRows(groups, candidates).filter_rows(is_selected)

    def finalize_result(self, partials: GroupedRows[_CandidatePoint]) -> GroupedRows[Columns]:
        groups, (point, next_score) = partials.groups, partials.columns
        points, is_feasible = GroupedRows(groups, point), self._is_feasible(point)
        is_near_max, _ = self._find_maxima(points, is_feasible)
        is_group_infeasible = np.repeat(groups.count(is_feasible) == 0, groups.sizes)
        is_rejected = ~is_feasible
        if self.constants["maximize"] == "profit":
            profit, tolerance = self._compute_objective(point)
            is_rejected |= profit < -tolerance
        columns = _mask_as_all_negative(point, is_rejected)._asdict()
        columns["next_score"] = np.fmax(next_score, _get_next_thresholds(points))
        return GroupedRows(groups, columns).filter_rows(
            _select_first_per_group(groups, is_near_max | is_group_infeasible)
        )

    def _is_feasible(self, point: CurvePoint) -> Booleans:
        confusion = point.to_confusion_counts(ARRAY_OPS)
        is_feasible = np.ones(len(point.threshold), np.bool_)
        for name, satisfies_bound, compute_values in (
            ("min_precision", is_at_least, confusion.compute_precision),
            ("min_recall", is_at_least, confusion.compute_tpr),
            ("max_fpr", is_at_most, confusion.compute_fpr),
            ("max_predicted_positive", is_at_most, lambda: point.tp + point.fp),
        ):
            if self.constants[name] is not None:
                is_feasible &= satisfies_bound(compute_values(), self.constants[name])
        return is_feasible

    def _find_maxima(
        self, points: GroupedRows[CurvePoint], is_feasible: Booleans
    ) -> tuple[Booleans, Booleans]:
        """Return masks of the rows at their group's maximum: within the tolerance, and exactly."""
        objective, tolerance = self._compute_objective(points.columns)
        objective = ARRAY_OPS.nullify_unless(is_feasible, objective)
        maximum = points.groups.broadcast(points.groups.max(objective))
        return objective >= maximum - tolerance, objective == maximum

    def _compute_objective(self, point: CurvePoint) -> tuple[Floats, Floats | float]:
        """Return each row's objective value and its tolerance for rounding error."""
        confusion = point.to_confusion_counts(ARRAY_OPS)
        match self.constants["maximize"]:
            case "profit":
                return point.value - point.cost, RELATIVE_TOLERANCE * (point.value + point.cost)
            case "youden":
                return confusion.compute_tpr() - confusion.compute_fpr(), RELATIVE_TOLERANCE
            case "recall":
                rate = confusion.compute_tpr()
            case "precision":
                rate = confusion.compute_precision()
            case _:
                rate = ARRAY_OPS.try_divide(*confusion.compute_fbeta_terms(self.constants["beta"]))
        return rate, RELATIVE_TOLERANCE * rate


def _get_next_thresholds(points: GroupedRows[CurvePoint]) -> Floats:
    """Return the threshold of each row's successor in its group, or NaN for the last row."""
    thresholds: Floats = np.roll(points.columns.threshold, -1)
    thresholds[points.groups.last_indices] = np.nan
    return thresholds


def _mask_as_all_negative(point: CurvePoint, mask: Booleans) -> CurvePoint:
    """Replace the rows in `mask` by the point of an infinite threshold: no predicted positives."""
    negatives, positives = point.tn + point.fp, point.fn + point.tp
    masked = CurvePoint(*(np.where(mask, 0, field) for field in point))
    return masked._replace(
        threshold=np.where(mask, inf, point.threshold),
        tn=np.where(mask, negatives, point.tn),
        fn=np.where(mask, positives, point.fn),
    )


def _select_first_per_group(groups: Segments, mask: Booleans) -> Booleans:
    """Return a mask of the first row of each group that is set in `mask`."""
    indices = np.flatnonzero(mask)
    masked_groups = Segments(np.diff(np.searchsorted(indices, groups.offsets)))
    is_first = np.zeros(len(mask), dtype=np.bool_)
    is_first[indices[masked_groups.first_indices]] = True
    return is_first
