"""Metrics of predicted probabilities."""

from sparkauc.core.spec.metric import AdditiveMetric
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import LABEL, PROB, SCORE, SOFT_LABEL, WEIGHT, clamp_label
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value

_MIN_PROBABILITY = 1e-15
_SWAPPED_ARGUMENTS_MESSAGE = (
    "logloss got a group in which every prob is 0 or 1, and some label is a fraction. That is "
    "scikit-learn's order of arguments: swap them, to logloss(prob, label)."
)


def compute_negative_log_likelihood[V: Value](ops: Ops[V], likelihood: V) -> V:
    """Return -log(`likelihood`), with `likelihood` clipped at `_MIN_PROBABILITY`."""
    return 0.0 - ops.log(ops.maximum(likelihood, _MIN_PROBABILITY))


def compute_log_loss[V: Value](ops: Ops[V], prob: V, label: V) -> V:
    target = clamp_label(label)
    # A label of 0 or 1, the usual case, needs only one logarithm.
    hard_loss = compute_negative_log_likelihood(ops, target * prob + (1 - target) * (1 - prob))
    positive_loss = compute_negative_log_likelihood(ops, prob)
    negative_loss = compute_negative_log_likelihood(ops, 1 - prob)
    soft_loss = target * positive_loss + (1 - target) * negative_loss
    return ops.mean(ops.where(target * (1 - target) == 0, hard_loss, soft_loss))


@register_metric
class LogLoss(AdditiveMetric):
    name = "logloss"
    description = "The mean logarithmic loss (cross-entropy) of the predicted probabilities."
    parameters = (PROB, SOFT_LABEL, WEIGHT)
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        has_fractional_label = ops.has_matching_row(ops.is_fractional(row.label))
        has_fractional_prob = ops.has_matching_row(ops.is_fractional(row.prob))
        loss = compute_log_loss(ops, row.prob, row.label)
        is_swapped = has_fractional_label & ~has_fractional_prob
        return ops.raise_error_if(is_swapped, _SWAPPED_ARGUMENTS_MESSAGE, loss)


class LogLossIfProbabilities(LogLoss):
    """Returns NULL instead of failing if the scores are not probabilities. `evaluate` uses it."""

    parameters = (SCORE, SOFT_LABEL, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        assert PROB.validator
        invalid_weight = ops.sum(1 - ops.to_indicator(PROB.validator(row.score)))
        return ops.nullify_unless(invalid_weight == 0, compute_log_loss(ops, row.score, row.label))


@register_metric
class Brier(AdditiveMetric):
    name = "brier"
    description = "The Brier score: the mean squared error of the predicted probabilities."
    parameters = (PROB, SOFT_LABEL, WEIGHT)
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        error = row.prob - clamp_label(row.label)
        return ops.mean(error * error)


@register_metric
class NormalizedEntropy(AdditiveMetric):
    name = "normalized_entropy"
    description = (
        "The log loss divided by the entropy of the base rate. Below 1 is better than always "
        "predicting that rate."
    )
    parameters = (PROB, LABEL, WEIGHT)
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        # Each class's rate is summed separately, so a group with one class gives exactly log(0).
        label = clamp_label(row.label)
        base_rate, negative_rate = ops.mean(label), ops.mean(1 - label)
        entropy = 0.0 - base_rate * ops.log(base_rate) - negative_rate * ops.log(negative_rate)
        return ops.try_divide(compute_log_loss(ops, row.prob, row.label), entropy)


@register_metric
class CalibrationRatio(AdditiveMetric):
    name = "calibration_ratio"
    description = "The sum of the predicted probabilities divided by the number of positives."
    parameters = (PROB, LABEL, WEIGHT)
    larger_is_better = None

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return ops.try_divide(ops.sum(row.prob), ops.sum(clamp_label(row.label)))
