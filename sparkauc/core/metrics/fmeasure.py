"""Hivemall's F-measure, of binary labels or of arrays of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from sparkauc.core.kernels.list_matching import find_list_matches
from sparkauc.core.kernels.types import Columns
from sparkauc.core.metrics.confusion import ConfusionCounts
from sparkauc.core.metrics.recommendation import RELEVANT_ITEMS, validate_item_ids
from sparkauc.core.spec.metric import AdditiveMetric, Metric
from sparkauc.core.spec.operators import Operator, PythonProject, SumAggregate
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import LABEL, ConstantParameter, clamp_label
from sparkauc.core.spec.registry import register_metric, register_overload
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Array, Value
from sparkauc.errors import InputError

_BETA = ConstantParameter("-beta", "a number above 0", lambda beta: 0 < beta < inf)
_AVERAGE = ConstantParameter("-average", "micro or binary", ("micro", "binary").__contains__, str)


@dataclass(frozen=True)
class FMeasureOptions:
    beta: float = 1.0
    average: str = "micro"

    @classmethod
    def from_string(cls, text: str) -> FMeasureOptions:
        parameters = {"beta": _BETA, "average": _AVERAGE}
        tokens, values = iter(text.split()), {}
        for token in tokens:
            name = token.lstrip("-")
            if name not in parameters or name == token:
                raise InputError(f"fmeasure has no option {token}. It takes {OPTIONS.requirement}.")
            values[name] = parameters[name].parse_value(next(tokens, "nothing"))
        return cls(**values)


OPTIONS = ConstantParameter(
    "options",
    "a string such as '-beta 2 -average binary'",
    lambda _: True,
    FMeasureOptions.from_string,
    frozenset({"text"}),
    default=FMeasureOptions(),
    example="-beta 2 -average binary",
    optional=True,
)


@register_metric
class FMeasure(AdditiveMetric):
    name = "fmeasure"
    description = "The F-measure of binary labels or of arrays of labels, as in Hivemall."
    parameters = (LABEL.with_name("actual"), LABEL.with_name("predicted", keyword="score"), OPTIONS)

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        options = self.constants["options"]
        predicted, actual = clamp_label(row.predicted), clamp_label(row.actual)
        confusion = ConfusionCounts.from_outcomes(ops, predicted, actual)
        if options.average == "micro":
            # Each error is one false positive and one false negative, so this is the accuracy.
            return ops.mean(confusion.tp + confusion.tn)
        return ops.try_divide(*map(ops.sum, confusion.compute_fbeta_terms(options.beta)))


def count_set_overlap(row: Row[Array]) -> Columns:
    validate_item_ids(row.actual, row.predicted)
    matches = find_list_matches(row.predicted, row.actual)
    overlap = np.bincount(matches.row_index, minlength=len(row.actual)).astype(np.float64)
    return {
        "tp": overlap,
        "fp": find_list_matches(row.predicted, row.predicted).truth_size - overlap,
        "fn": matches.truth_size - overlap,
    }


_ARRAY_PARAMETERS = (
    RELEVANT_ITEMS.with_name("actual"),
    RELEVANT_ITEMS.with_name("predicted", keyword="score"),
)


@register_overload
class ArrayFMeasure(Metric):
    name = "fmeasure"
    parameters = (*_ARRAY_PARAMETERS, OPTIONS)

    def __init__(self, **constants: object) -> None:
        super().__init__(**constants)
        self._options = self.constants.get("options", OPTIONS.default)
        if self._options.average == "binary":
            raise InputError("-average binary needs one label a row. For arrays use micro.")

    def get_operators(self) -> Sequence[Operator]:
        return [
            PythonProject(count_set_overlap, ("tp", "fp", "fn")),
            SumAggregate(self.compute_aggregate),
        ]

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        confusion = ConfusionCounts(ops, row["tp"], row["fp"], ops.to_constant(0.0), row["fn"])
        return ops.try_divide(*map(ops.sum, confusion.compute_fbeta_terms(self._options.beta)))


@register_metric
class F1Score(ArrayFMeasure):
    name = "f1score"
    description = "The micro-averaged F1 score of arrays of labels."
    parameters = _ARRAY_PARAMETERS  # type: ignore[assignment]
