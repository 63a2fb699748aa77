"""Exact counts of concordant pairs: (positive, negative) pairs whose positive scores higher.

A trillion rows have about 2^78 pairs, so a count is stored as two limbs, `high * 2^32 + low`. Both
limbs, and their sums over bins, are integers that are exact in a double. A tied pair counts as 1/2,
so all counts are doubled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkauc.core.kernels.segments import EXACT_INTEGER_LIMIT, Segments, is_integral
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Floats

LIMB_BASE = 2.0**32
# Below this, the rounding error of a floating-point sum of products is far less than LIMB_BASE.
_EXACT_PAIR_COUNT_LIMIT = 2.0**81


def sum_products(groups: Segments, left: Floats, right: Floats) -> tuple[Floats, Floats] | None:
    """Return each group's exact sum of `left * right` as (high, low) limbs.

    Return None if a factor is not an exact integer, or if a sum reaches `_EXACT_PAIR_COUNT_LIMIT`.
    """
    rounded_sums = groups.sum(left * right)
    if not (
        rounded_sums.max() < _EXACT_PAIR_COUNT_LIMIT
        and _is_exact_count_array(left)
        and _is_exact_count_array(right)
    ):
        return None
    if rounded_sums.max() < EXACT_INTEGER_LIMIT:
        low = rounded_sums % LIMB_BASE
    else:
        # Unsigned arithmetic is modulo 2^64, so the low bits are exact.
        wrapped_sums = groups.sum(left.astype(np.uint64) * right.astype(np.uint64), np.uint64)
        low = wrapped_sums.astype(np.uint32).astype(np.float64)
    return np.round((rounded_sums - low) / LIMB_BASE), low


def _is_exact_count_array(values: Floats) -> bool:
    return is_integral(values) and bool(values.max(initial=0) < EXACT_INTEGER_LIMIT)


def compute_positive_placements(counts: ThresholdCounts) -> Floats:
    """Return a positive's placement at each threshold: 2 * lower negatives + tied negatives."""
    return 2 * counts.get_sum_below("negatives") + counts.weight_sums["negatives"]


def compute_negative_placements(counts: ThresholdCounts) -> Floats:
    """Return a negative's placement at each threshold: 2 * higher positives + tied positives."""
    return 2 * counts.get_sum_above("positives") + counts.weight_sums["positives"]


class PairCount(NamedTuple):
    """Twice the concordant pairs of one bin's positives: (high * 2^32 + low) * 2^exponent."""

    positives: Floats
    """The group's total over all bins, as is `negatives`."""
    negatives: Floats
    high: Floats
    low: Floats
    exponent: Floats


def count_pairs(
    counts: ThresholdCounts, groups: Segments, weight: Floats, placement: Floats
) -> PairCount:
    """Count a bin's concordant pairs from the `weight` and `placement` of its positives."""
    positives, negatives = counts.get_total("positives"), counts.get_total("negatives")
    exponent = np.zeros(len(groups))
    limbs = sum_products(groups, weight, placement)
    if limbs is None:
        # Scaling by powers of two is exact, and keeps the products of finite weights in range.
        positive_exponent, negative_exponent = np.frexp(positives)[1], np.frexp(negatives)[1]
        exponent += positive_exponent + negative_exponent
        scaled_weight = np.ldexp(weight, -groups.broadcast(positive_exponent))
        scaled_placement = np.ldexp(placement, -groups.broadcast(negative_exponent))
        limbs = np.zeros(len(groups)), groups.sum(scaled_weight * scaled_placement)
    return PairCount(positives, negatives, *limbs, exponent)


def count_bin_pairs(counts: ThresholdCounts) -> PairCount:
    return count_pairs(
        counts, counts.groups, counts.weight_sums["positives"], compute_positive_placements(counts)
    )


def sum_concordant_pairs(
    bins: Segments, pairs: PairCount, scale_exponent: NDArray[np.int32] | int = 0
) -> Floats:
    """Sum `pairs` over each group's `bins`, divided by 2^`scale_exponent`. Round only once."""
    shift = pairs.exponent - bins.broadcast(np.zeros(len(bins)) + scale_exponent)
    high, low = (
        bins.sum(np.ldexp(limb, shift.astype(np.int32))) for limb in (pairs.high, pairs.low)
    )
    concordant_pairs: Floats = (high * LIMB_BASE + low) / 2
    return concordant_pairs


def compute_auc_from_pairs(bins: Segments, pairs: PairCount) -> Floats:
    """Return each group's AUC. It is 0 / 0, and so NaN, unless the group has both classes."""
    positive_mantissa, positive_exponent = np.frexp(bins.first(pairs.positives))
    negative_mantissa, negative_exponent = np.frexp(bins.first(pairs.negatives))
    scaled_pairs = sum_concordant_pairs(bins, pairs, positive_exponent + negative_exponent)
    auc: Floats = scaled_pairs / (positive_mantissa * negative_mantissa)
    return np.minimum(auc, 1.0)
