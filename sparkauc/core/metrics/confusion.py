"""Metrics of the confusion matrix at one threshold."""

from dataclasses import dataclass

from sparkauc.core.spec.metric import MAP_RESULT, AdditiveMetric
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import (
    BETA,
    CLICK_VALUE,
    IMPRESSION_COST,
    LABEL,
    SCORE,
    THRESHOLD,
    WEIGHT,
    clamp_label,
)
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value


@dataclass(frozen=True)
class ConfusionCounts[V: Value]:
    """A weighted confusion matrix, or one row's contribution to it, and the derived rates."""

    ops: Ops[V]
    tp: V
    fp: V
    tn: V
    fn: V

    @classmethod
    def from_outcomes(cls, ops: Ops[V], predicted: V, actual: V) -> ConfusionCounts[V]:
        """Return each row's contribution. `predicted` and `actual` are 0 or 1."""
        predicted_negative, actual_negative = 1 - predicted, 1 - actual
        return cls(
            ops,
            tp=predicted * actual,
            fp=predicted * actual_negative,
            tn=predicted_negative * actual_negative,
            fn=predicted_negative * actual,
        )

    def sum_rows(self) -> ConfusionCounts[V]:
        return ConfusionCounts(self.ops, *map(self.ops.sum, (self.tp, self.fp, self.tn, self.fn)))

    def compute_precision(self) -> V:
        return self.ops.try_divide(self.tp, self.tp + self.fp)

    def compute_tpr(self) -> V:
        return self.ops.try_divide(self.tp, self.tp + self.fn)

    def compute_fpr(self) -> V:
        return self.ops.try_divide(self.fp, self.fp + self.tn)

    def compute_fbeta_terms(self, beta: V | float) -> tuple[V, V]:
        """Return the numerator and denominator of F-beta. Both are additive over rows."""
        numerator = (1 + beta * beta) * self.tp
        return numerator, numerator + beta * beta * self.fn + self.fp


def _classify_row[V: Value](ops: Ops[V], row: Row[V]) -> ConfusionCounts[V]:
    return ConfusionCounts.from_outcomes(
        ops, ops.to_indicator(row.score >= row.threshold), clamp_label(row.label)
    )


@register_metric
class ConfusionMatrix(AdditiveMetric):
    name = "confusion_matrix"
    description = "The counts of true and false positives and negatives at a threshold."
    parameters = (SCORE, LABEL, THRESHOLD, WEIGHT)
    result_type = MAP_RESULT
    larger_is_better = None

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> dict[str, V]:
        confusion = _classify_row(ops, row).sum_rows()
        return {"tn": confusion.tn, "fp": confusion.fp, "fn": confusion.fn, "tp": confusion.tp}


@register_metric
class Precision(AdditiveMetric):
    name = "precision_score"
    description = "The precision at a threshold: true positives divided by predicted positives."
    parameters = (SCORE, LABEL, THRESHOLD, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return _classify_row(ops, row).sum_rows().compute_precision()


@register_metric
class Recall(AdditiveMetric):
    name = "recall_score"
    description = "The recall at a threshold: true positives divided by actual positives."
    parameters = (SCORE, LABEL, THRESHOLD, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return _classify_row(ops, row).sum_rows().compute_tpr()


@register_metric
class Accuracy(AdditiveMetric):
    name = "accuracy_score"
    description = "The fraction of rows that are classified correctly at a threshold."
    parameters = (SCORE, LABEL, THRESHOLD, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        confusion = _classify_row(ops, row)
        return ops.mean(confusion.tp + confusion.tn)


@register_metric
class FBeta(AdditiveMetric):
    name = "fbeta_score"
    description = (
        "The weighted harmonic mean of precision and recall. Beta below 1 favors precision."
    )
    parameters = (SCORE, LABEL, THRESHOLD, BETA, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return ops.try_divide(*map(ops.sum, _classify_row(ops, row).compute_fbeta_terms(row.beta)))


@register_metric
class Roi(AdditiveMetric):
    name = "roi"
    description = (
        "The return on investment: the value of the true positives divided by the cost of the "
        "predicted positives. 1 is break-even."
    )
    parameters = (SCORE, LABEL, THRESHOLD, CLICK_VALUE, IMPRESSION_COST, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        is_predicted_positive = ops.to_indicator(row.score >= row.threshold)
        is_true_positive = is_predicted_positive * clamp_label(row.label)
        total_value = ops.sum(is_true_positive * row.click_value)
        total_cost = ops.sum(is_predicted_positive * row.impression_cost)
        return ops.try_divide(total_value, total_cost)
