"""Exact model evaluation as ordinary Spark aggregates."""

# Python workers import this package too, and need none of the lazy imports. Importing any module
# of `sparkauc.core` fills the metric registry.
from sparkauc.errors import InputError, PlannerWarning
lazy from sparkauc.api.class_tables import class_confusion, class_report
lazy from sparkauc.api.curves import (
    best_threshold,
    calibration_curve,
    gains_table,
    pr_curve,
    roc_curve,
    threshold_table,
)
lazy from sparkauc.api.evaluation import compare, evaluate
lazy from sparkauc.api.registration import register
lazy from sparkauc.api.stability import drift

__all__ = [
    "InputError",
    "PlannerWarning",
    "best_threshold",
    "calibration_curve",
    "class_confusion",
    "class_report",
    "compare",
    "drift",
    "evaluate",
    "gains_table",
    "pr_curve",
    "register",
    "roc_curve",
    "threshold_table",
]
