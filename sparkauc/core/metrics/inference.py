"""Confidence intervals and tests from an AUC and its variance, and the `weight_kind` parameter."""

import math
from abc import ABC
from collections.abc import Collection
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import (
    SCORE,
    WEIGHT,
    ConstantParameter,
    Parameter,
    is_valid_weight,
    make_choice_parameter,
)
from sparkauc.errors import InputError

SCORE_A, SCORE_B = SCORE.with_name("score_a"), SCORE.with_name("score_b", keyword="score_b")
LEVEL = ConstantParameter(
    "level",
    "between 0 and 1, such as 0.95",
    lambda level: 0 < level < 1,
    default=0.95,
    example=0.9,
    optional=True,
)
WEIGHT_KINDS = ("counts", "sampling")
WEIGHT_KIND = replace(
    make_choice_parameter("weight_kind", WEIGHT_KINDS), default=None, example="sampling"
)
_FREQUENCY_WEIGHT = replace(
    WEIGHT,
    requirement="a whole number from 0 to 1e100 when weight_kind is 'counts'",
    validator=lambda weight: is_valid_weight(weight) & (weight % 1 == 0),
    fix_hint="If the weights are inverse sampling rates, pass weight_kind 'sampling'.",
)
# Sums of fractional weights differ by this much between two sorts of the same rows.
_ABSOLUTE_TOLERANCE = 1e-13


class IndependentRowsMetric(Metric, ABC):
    """A metric whose variance assumes independent rows, and so depends on `weight_kind`."""

    def has_sampling_weights(self) -> bool:
        return bool(self.constants["weight_kind"] == "sampling")

    def get_column_parameters(self, names: Collection[str]) -> list[Parameter]:
        weight_kind = self.constants["weight_kind"]
        if "weight" in names and weight_kind is None:
            raise InputError(
                f"a weight in {self.name} needs a weight_kind after it: 'counts' if each weight "
                "counts identical rows, or 'sampling' if the weights are inverse sampling rates, "
                "such as 100 for negatives sampled at 1%."
            )
        return [
            _FREQUENCY_WEIGHT if parameter is WEIGHT and weight_kind == "counts" else parameter
            for parameter in super().get_column_parameters(names)
        ]


def compute_confidence_interval(
    auc: Floats, variance: Floats, pair_count: Floats, level: float
) -> Columns:
    """Return the fields of `auc_ci`, by the normal approximation.

    `pair_count` is the smaller of the numbers of independent positives and negatives.
    """
    margin = -NormalDist().inv_cdf((1 - level) / 2) * np.sqrt(variance)
    lower, upper = np.clip([auc - margin, auc + margin], 0, 1)
    # Perfectly separated classes have zero variance. With a true AUC of b, `pair_count` disjoint
    # pairs are all concordant with probability b ** pair_count, which gives an exact bound.
    bound = ((1 - level) / 2) ** (1 / pair_count)
    lower = np.where(auc > 1 - _ABSOLUTE_TOLERANCE, np.minimum(lower, bound), lower)
    upper = np.where(auc < _ABSOLUTE_TOLERANCE, np.maximum(upper, 1 - bound), upper)
    return {"auc": auc, "variance": variance, "lower": lower, "upper": upper}


def compute_paired_test(auc_a: Floats, auc_b: Floats, variance: Floats) -> Columns:
    """Return the fields of `auc_test`. `variance` is the variance of `auc_a - auc_b`."""
    difference, standard_error = auc_a - auc_b, np.sqrt(variance)
    z = ARRAY_OPS.nullify_unless(standard_error >= _ABSOLUTE_TOLERANCE, difference / standard_error)
    # Scores that rank all rows identically have zero difference and zero variance, and z is 0.
    has_equal_aucs = np.abs(difference) < 10 * _ABSOLUTE_TOLERANCE
    z = np.where(has_equal_aucs & (standard_error < _ABSOLUTE_TOLERANCE), 0.0, z)
    p_value = np.vectorize(math.erfc, otypes=[float])(np.abs(z) / math.sqrt(2))
    return {"auc_a": auc_a, "auc_b": auc_b, "difference": difference, "z": z, "p_value": p_value}
