"""Regression metrics."""

from sparkauc.core.spec.metric import AdditiveMetric
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import WEIGHT, Parameter, is_finite
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.type_categories import NUMERIC
from sparkauc.core.spec.values import Value, get_magnitude

_PREDICTED = Parameter(
    "predicted", "a finite number", NUMERIC | {"boolean"}, is_finite, keyword_override="score"
)
_PARAMETERS = (_PREDICTED, _PREDICTED.with_name("actual", keyword="label"), WEIGHT)


def _compute_mean_squared_error[V: Value](ops: Ops[V], row: Row[V]) -> V:
    error = row.predicted - row.actual
    return ops.mean(error * error)


@register_metric
class Mae(AdditiveMetric):
    name = "mae"
    description = "The mean absolute error."
    parameters = _PARAMETERS
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return ops.mean(get_magnitude(row.predicted - row.actual))


@register_metric
class Mse(AdditiveMetric):
    name = "mse"
    description = "The mean squared error."
    parameters = _PARAMETERS
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return _compute_mean_squared_error(ops, row)


@register_metric
class Rmse(AdditiveMetric):
    name = "rmse"
    description = "The root mean squared error."
    parameters = _PARAMETERS
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return ops.sqrt(_compute_mean_squared_error(ops, row))


@register_metric
class R2(AdditiveMetric):
    name = "r2"
    description = "The coefficient of determination: the fraction of the variance explained."
    parameters = _PARAMETERS

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return 1 - ops.try_divide(_compute_mean_squared_error(ops, row), ops.variance(row.actual))
