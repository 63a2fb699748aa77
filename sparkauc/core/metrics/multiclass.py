"""Multiclass metrics of one score per class. Most average a binary metric over the K classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.pair_counts import PairCount
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.auc import Auc, SubgroupAuc, compute_mean_auc
from sparkauc.core.metrics.confusion import ConfusionCounts
from sparkauc.core.metrics.probability import compute_negative_log_likelihood
from sparkauc.core.metrics.rank import AveragePrecision
from sparkauc.core.spec.metric import AdditiveMetric, Metric
from sparkauc.core.spec.operators import (
    ExplodeClasses,
    Generate,
    GroupBy,
    Operator,
    SortAggregate,
    SumAggregate,
)
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import (
    LABEL,
    WEIGHT,
    Parameter,
    is_finite_nonnegative,
    is_number,
    make_choice_parameter,
)
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.type_categories import CLASS_SCORES
from sparkauc.core.spec.validation import MAX_CLASS_COUNT
from sparkauc.core.spec.values import Array, ClassScores, Value, get_magnitude


def _is_nonnegative_integer[V: Value](value: V) -> V:
    return is_finite_nonnegative(value) & (value % 1 == 0)


def _is_probability_vector[V: Value](probs: ClassScores[V]) -> V:
    # The margin above 0.001 covers the rounding of FLOAT probabilities.
    return (probs.min() >= 0) & (get_magnitude(probs.sum() - 1) <= 1e-3 + 1e-6)


SCORES = Parameter(
    "scores",
    "an array or a Vector of numbers, none of them NaN",
    CLASS_SCORES,
    is_number,
    keyword_override="score",
    is_class_scores=True,
)
PROBS = replace(
    SCORES,
    name="probs",
    requirement="an array or a Vector of probabilities that sum to 1",
    class_scores_validator=_is_probability_vector,
    fix_hint="Turn logits into probabilities with a softmax, and do not round them.",
)
CLASS_LABEL = replace(
    LABEL,
    requirement="a class from 0 to K - 1, where K is the number of scores",
    validator=_is_nonnegative_integer,
    fix_hint=(
        "Subtract 1 from labels that start at 1. For names, use array_position(names, label) - 1."
    ),
    is_class_index=True,
    is_binary_label=False,
)
TOP_K = Parameter(
    "k",
    "a whole number above 0",
    validator=lambda k: _is_nonnegative_integer(k) & (k > 0),
    example=2,
)
LENGTH_MISMATCH_MESSAGE = (
    "the rows differ in their number of scores. Give every row one score per class."
)
# A subgroup ID is K * SUBGROUP_ID_STRIDE + an index, so that rows with different K are detected.
SUBGROUP_ID_STRIDE = MAX_CLASS_COUNT**2


def _require_equal_lengths[V: Value](ops: Ops[V], size: V, result: V) -> V:
    return ops.raise_error_if(ops.has_multiple_values(size), LENGTH_MISMATCH_MESSAGE, result)


def _explode_one_vs_rest(scores: Floats, label: Floats) -> dict[str, Array | int]:
    class_index = np.arange(len(scores))[:, None]
    subgroup = len(scores) * SUBGROUP_ID_STRIDE + class_index
    return {"score": scores, "label": label == class_index, "subgroup": subgroup}


def _explode_micro_average(scores: Floats, label: Floats) -> dict[str, Array | int]:
    return _explode_one_vs_rest(scores, label) | {"subgroup": len(scores) * SUBGROUP_ID_STRIDE}


def _explode_one_vs_one(scores: Floats, label: Floats) -> dict[str, Array | int]:
    """Emit the rows of each subgroup (i, j): classes i and j under score i, with i as positive.

    Subgroup (i, i) has only positives, so it is excluded from the mean.
    """
    class_count, actual = len(scores), label.astype(np.int64)
    other = np.arange(class_count)[:, None]
    # Sampled rows are not validated, so `label` may be out of range.
    actual_score = scores[np.clip(actual, 0, class_count - 1), np.arange(len(actual))]
    pair_index = np.concatenate([other * class_count + actual, actual * class_count + other])
    return {
        "score": np.concatenate([scores, np.broadcast_to(actual_score, scores.shape)]),
        "label": np.concatenate([actual == other, np.ones(scores.shape, np.bool_)]),
        "subgroup": class_count * SUBGROUP_ID_STRIDE + pair_index,
    }


@register_metric
class MulticlassAuc(Metric):
    name = "multiclass_auc"
    description = "The multiclass AUC, averaged one-vs-rest or one-vs-one."
    parameters = (
        SCORES,
        CLASS_LABEL,
        make_choice_parameter("average", ("macro", "weighted", "micro", "ovo")),
        WEIGHT,
    )

    def get_operators(self) -> Sequence[Operator]:
        average = self.constants["average"]
        explode_by_average = {"micro": _explode_micro_average, "ovo": _explode_one_vs_one}
        weighting = "positives" if average == "weighted" else "uniform"
        return [
            ExplodeClasses(explode_by_average.get(average, _explode_one_vs_rest)),
            GroupBy(("subgroup",)),
            SubgroupAuc(weighting),
            SumAggregate(self._average_over_classes),
        ]

    def _average_over_classes[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        scaled_class_count = row["subgroup"] - row["subgroup"] % SUBGROUP_ID_STRIDE
        return _require_equal_lengths(ops, scaled_class_count, compute_mean_auc(ops, row))


class _AreasPartial(NamedTuple):
    pair_counts: PairCount
    precision_sums: Any


class _ClassAreasAggregate(SortAggregate[_AreasPartial]):
    fields = ("weight", "auc", "average_precision")

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_AreasPartial]:
        pair_counts = Auc().compute_partial(counts).columns
        precision_sums = AveragePrecision().compute_partial(counts).columns
        return build_single_row_groups(counts.groups, _AreasPartial(pair_counts, precision_sums))

    def finalize_result(self, partials: GroupedRows[_AreasPartial]) -> Columns:
        bins, (pairs, precisions) = partials.groups, partials.columns
        return {
            "weight": np.ones(len(bins)),
            "auc": Auc().finalize_result(GroupedRows(bins, pairs)),
            "average_precision": AveragePrecision().finalize_result(GroupedRows(bins, precisions)),
        }


class ClassAreas(Metric):
    """The one-vs-rest AUC and average precision, with one result row for each of the K classes."""

    name = "class_report"
    parameters = (SCORES, CLASS_LABEL, WEIGHT)
    result_type = ("subgroup", *_ClassAreasAggregate.fields)

    def get_operators(self) -> Sequence[Operator]:
        return [
            ExplodeClasses(_explode_one_vs_rest),
            GroupBy(("subgroup",)),
            _ClassAreasAggregate(),
        ]


def _predict_class[V: Value](_: Ops[V], row: Row[V]) -> list[dict[str, V | float]]:
    scores = row.get_class_scores("scores")
    return [{"class_count": scores.size(), "actual": row.label, "predicted": scores.argmax()}]


def _generate_class_counts[V: Value](ops: Ops[V], cell: Row[V]) -> list[dict[str, V | float]]:
    class_count, correct = cell["class_count"], ops.to_indicator(cell.actual == cell.predicted)
    return [
        {
            "class_count": class_count,
            "class_index": cell.actual,
            "tp": correct,
            "fp": 0.0,
            "fn": 1 - correct,
        },
        {
            "class_count": class_count,
            "class_index": cell.predicted,
            "tp": 0.0,
            "fp": 1 - correct,
            "fn": 0.0,
        },
    ]


def _sum_class_counts[V: Value](ops: Ops[V], row: Row[V]) -> Mapping[str, V]:
    # The mean is 1, or undefined for a subgroup of skipped rows.
    return {"weight": ops.mean(1.0), **{name: ops.sum(row[name]) for name in ("tp", "fp", "fn")}}


def build_class_confusion[V: Value](ops: Ops[V], row: Row[V]) -> ConfusionCounts[V]:
    """Return one class's confusion counts. `tn` is NaN, as no multiclass metric reads it."""
    return ConfusionCounts(ops, row["tp"], row["fp"], ops.to_constant(np.nan), row["fn"])


_CONFUSION_OPERATORS: list[Operator] = [
    Generate(_predict_class),
    GroupBy(("class_count", "actual", "predicted")),
    SumAggregate(lambda ops, _: {"weight": ops.sum(1.0)}),
]
_CLASS_COUNT_OPERATORS = [
    *_CONFUSION_OPERATORS,
    Generate(_generate_class_counts),
    GroupBy(("class_count", "class_index")),
    SumAggregate(_sum_class_counts),
]


class ClassConfusion(Metric):
    """The multiclass confusion matrix, with one result row per nonempty cell."""

    name = "class_confusion"
    parameters = ClassAreas.parameters
    result_type = ("class_count", "actual", "predicted", "weight")

    def get_operators(self) -> Sequence[Operator]:
        return _CONFUSION_OPERATORS


class ClassCounts(Metric):
    """The confusion counts of each class that occurs as a label or as a prediction."""

    name = "class_report"
    parameters = ClassAreas.parameters
    result_type = ("class_count", "class_index", "weight", "tp", "fp", "fn")

    def get_operators(self) -> Sequence[Operator]:
        return _CLASS_COUNT_OPERATORS


@register_metric
class MulticlassF1(Metric):
    name = "multiclass_f1"
    description = "The F1 score averaged over classes, predicting the class with the highest score."
    parameters = (
        SCORES,
        CLASS_LABEL,
        make_choice_parameter("average", ("macro", "weighted", "micro")),
        WEIGHT,
    )

    def get_operators(self) -> Sequence[Operator]:
        return [*_CLASS_COUNT_OPERATORS, SumAggregate(self._average_over_classes)]

    def _average_over_classes[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        numerator, denominator = build_class_confusion(ops, row).compute_fbeta_terms(1.0)
        weight_by_average: dict[str, V | float] = {
            "macro": 1.0,
            "weighted": row["tp"] + row["fn"],
            "micro": denominator,
        }
        weight = weight_by_average[self.constants["average"]]
        mean_f1 = ops.sum(weight * (numerator / denominator)) / ops.sum(weight)
        return _require_equal_lengths(ops, row["class_count"], mean_f1)


_CLASS_INDEX = replace(CLASS_LABEL, requirement="a class index from 0", is_class_index=False)


class PredictedClassF1(MulticlassF1):
    """`multiclass_f1` of a column of predicted class indices, as MLlib's models output."""

    parameters = (
        _CLASS_INDEX.with_name("predicted", keyword="score"),
        _CLASS_INDEX,
        *MulticlassF1.parameters[2:],
    )

    def get_operators(self) -> Sequence[Operator]:
        return [Generate(_read_predicted_class), *super().get_operators()[1:]]


def _read_predicted_class[V: Value](_: Ops[V], row: Row[V]) -> list[dict[str, V | float]]:
    return [{"class_count": 0.0, "actual": row.label, "predicted": row.predicted}]


def _compute_cross_entropy[V: Value](ops: Ops[V], probs: ClassScores[V], label: V) -> V:
    losses = compute_negative_log_likelihood(ops, probs.get_element(label))
    return _require_equal_lengths(ops, probs.size(), ops.mean(losses))


@register_metric
class MulticlassLogLoss(AdditiveMetric):
    name = "multiclass_logloss"
    description = "The mean negative logarithm of the probability predicted for the true class."
    parameters = (PROBS, CLASS_LABEL, WEIGHT)
    larger_is_better = False

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        return _compute_cross_entropy(ops, row.get_class_scores("probs"), row.label)


class MulticlassLogLossIfProbabilities(MulticlassLogLoss):
    """Returns NULL instead of failing if the scores are not probabilities. The CLI uses it."""

    parameters = (SCORES, CLASS_LABEL, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        scores = row.get_class_scores("scores")
        has_invalid_row = ops.has_matching_row(~_is_probability_vector(scores))
        return ops.nullify_unless(~has_invalid_row, _compute_cross_entropy(ops, scores, row.label))


@register_metric
class TopKAccuracy(AdditiveMetric):
    name = "top_k_accuracy"
    description = "The fraction of rows whose true class has one of the k highest scores."
    parameters = (SCORES, CLASS_LABEL, TOP_K, WEIGHT)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        scores = row.get_class_scores("scores")
        actual_score = scores.get_element(row.label)
        # Classes that tie with the true class divide the remaining top-k positions equally.
        credit = (row.k - scores.count_above(actual_score)) / scores.count_equal(actual_score)
        error = ops.maximum(1 - ops.maximum(credit, 0.0), 0.0)
        return _require_equal_lengths(ops, scores.size(), ops.mean(1 - error))
