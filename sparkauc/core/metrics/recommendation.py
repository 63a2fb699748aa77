"""Metrics of one ranked list per row against its relevant items, averaged over rows.

A hit is an item of `ranked` that is in `truth`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkauc.core.kernels.arrow import is_not_null
from sparkauc.core.kernels.list_matching import find_list_matches
from sparkauc.core.kernels.lists import flatten_lists, get_element_indices
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.spec.arrow_reader import decode_elements, get_arrow_type_category
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.operators import Operator, PythonProject, SumAggregate
from sparkauc.core.spec.ops import ARRAY_OPS, Ops
from sparkauc.core.spec.parameters import Parameter, is_finite, is_finite_nonnegative
from sparkauc.core.spec.registry import register_metric, register_overload
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.type_categories import NUMERIC
from sparkauc.core.spec.values import Array, Value
from sparkauc.errors import InputError

RANKED_ITEMS = Parameter(
    "ranked",
    "an array of integers or strings",
    frozenset(f"array of {category}" for category in (*NUMERIC, "null")),
    keyword_override="score",
    skips_null_rows=False,
)
RELEVANT_ITEMS = replace(RANKED_ITEMS, name="truth", keyword_override="label", skips_null_rows=True)
RANK_CUTOFF = Parameter(
    "k",
    "a whole number that is not negative",
    validator=lambda k: is_finite_nonnegative(k) & (k % 1 == 0),
    fix_hint="Leave k out to use the whole list.",
    optional=True,
    example=10,
)
_ITEM = Parameter(
    "an item",
    "a whole number or a string",
    validator=lambda item: is_finite(item) & (item % 1 == 0),
    fix_hint="These metrics take the ids of items, best first, and not their scores.",
)
_RELEVANCE = Parameter(
    "a relevance",
    "a number below 1000",
    validator=lambda relevance: relevance < 1000,
    fix_hint="Use grades such as 0 to 5.",
)


def _compute_discount(rank_index: Array) -> Floats:
    discount: Floats = 1 / np.log2(rank_index + 2)
    return discount


def validate_item_ids(*arrays: pa.Array) -> None:
    for array in arrays:
        if get_arrow_type_category(array.type) == "array of fraction":
            decode_elements(_ITEM, array.flatten())


def compute_hit_statistics(row: Row[Array]) -> Columns:
    """Return the per-row statistics of all list metrics, so that they share one Python call."""
    validate_item_ids(row["ranked"], row["truth"])
    matches = find_list_matches(row["ranked"], row["truth"])
    top_k_size = np.minimum(row.k if "k" in row else inf, matches.ranked_size)
    is_in_top_k = matches.rank_index < top_k_size[matches.row_index]
    rank_index = matches.rank_index[is_in_top_k]
    hits = Segments(np.bincount(matches.row_index[is_in_top_k], minlength=len(top_k_size)))
    preceding_hits = get_element_indices(hits)
    ideal_hits = np.minimum(top_k_size, matches.truth_size).astype(np.int64)
    ideal_dcg = np.append(0, np.cumsum(_compute_discount(np.arange(ideal_hits.max(initial=0)))))
    cutoff = row.k if "k" in row else top_k_size
    return {
        "top_k_size": top_k_size,
        "hit_count": hits.sizes.astype(np.float64),
        "truth_size": matches.truth_size.astype(np.float64),
        "max_hit_count": np.minimum(cutoff, matches.truth_size).astype(np.float64),
        "both_empty": ARRAY_OPS.to_indicator(matches.ranked_size + matches.truth_size == 0),
        "first_rank": np.nan_to_num(hits.first(rank_index.astype(np.float64) + 1)),
        "precision_sum": hits.sum((preceding_hits + 1) / (rank_index + 1)),
        "misses_above_hits": hits.sum(rank_index - preceding_hits),
        "dcg": hits.sum(_compute_discount(rank_index)),
        "ideal_dcg": ideal_dcg[ideal_hits],
    }


class _ListMetric(Metric):
    """A mean over rows of a ratio of per-row statistics of a ranked list."""

    parameters = (RANKED_ITEMS, RELEVANT_ITEMS, RANK_CUTOFF)
    projection = PythonProject(
        compute_hit_statistics,
        (
            *("top_k_size", "hit_count", "truth_size", "both_empty", "first_rank"),
            *("max_hit_count", "precision_sum", "misses_above_hits", "dcg", "ideal_dcg"),
        ),
    )

    def get_operators(self) -> Sequence[Operator]:
        return [self.projection, SumAggregate(self.compute_aggregate)]

    @abstractmethod
    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        """Return the numerator and denominator of `row`, and its value if the latter is zero."""

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V:
        numerator, denominator, default = self.get_ratio_terms(row)
        return ops.mean(ops.where(denominator > 0, numerator / denominator, default))


@register_metric
class PrecisionAt(_ListMetric):
    name = "precision_at"
    description = "The mean fraction of the top k ranked items that are relevant."

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return row["hit_count"], row["top_k_size"], row["both_empty"]


@register_metric
class RecallAt(_ListMetric):
    name = "recall_at"
    description = "The mean fraction of the relevant items that are ranked in the top k."

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return row["hit_count"], row["truth_size"], row["both_empty"]


@register_overload
class ListAveragePrecision(_ListMetric):
    name = "average_precision"

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return row["precision_sum"], row["hit_count"], row["both_empty"]


@register_metric
class MapAt(_ListMetric):
    name = "map_at"
    description = (
        "The mean average precision: each list's sum of the precision at its relevant items in the "
        "top k, divided by min(k, number of relevant items)."
    )

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return row["precision_sum"], row["max_hit_count"], 0.0


@register_metric
class Mrr(_ListMetric):
    name = "mrr"
    description = "The mean reciprocal rank of the first relevant item."

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return 1.0, row["first_rank"], 0.0


@register_metric
class HitRate(_ListMetric):
    name = "hitrate"
    description = "The fraction of ranked lists with a relevant item in the top k."

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return row["hit_count"], row["hit_count"], 0.0


@register_overload
class ListAuc(_ListMetric):
    name = "auc"

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        pair_count = row["hit_count"] * (row["top_k_size"] - row["hit_count"])
        return pair_count - row["misses_above_hits"], pair_count, 0.5


@register_metric
class Ndcg(_ListMetric):
    name = "ndcg"
    description = "The mean normalized discounted cumulative gain of the ranked lists."

    def get_ratio_terms[V: Value](self, row: Row[V]) -> tuple[V | float, V, V | float]:
        return row["dcg"], row["ideal_dcg"], 0.0


def compute_graded_dcg(row: Row[Array]) -> Columns:
    ranked_lists, items = flatten_lists(row["ranked"])
    truth_lists, truth_relevances = flatten_lists(row["truth"])
    cutoff = row.k if "k" in row else ranked_lists.sizes

    def compute_gains(relevances: pa.Array) -> Floats:
        """Return 2^relevance - 1, or 0 for a NULL relevance."""
        values = np.zeros(len(relevances))
        values[is_not_null(relevances)] = decode_elements(_RELEVANCE, relevances)
        return np.exp2(values) - 1

    def compute_dcg(lists: Segments, gains: Floats) -> Floats:
        rank_index = get_element_indices(lists)
        is_in_top_k = rank_index < np.repeat(cutoff, lists.sizes)
        return lists.sum(np.where(is_in_top_k, gains * _compute_discount(rank_index), 0.0))

    truth_gains = compute_gains(truth_relevances)
    relevances = pc.struct_field(items, [0]) if pa.types.is_struct(items.type) else items
    dcg = compute_dcg(ranked_lists, compute_gains(relevances))
    ideal_order = np.lexsort((-truth_gains, truth_lists.get_segment_ids()))
    ideal_dcg = compute_dcg(truth_lists, truth_gains[ideal_order])
    invalid_rows = np.flatnonzero(dcg > ideal_dcg + 1e-9 * np.abs(ideal_dcg))
    if len(invalid_rows):
        index = invalid_rows[0]
        raise InputError(
            f"ranked has a discounted gain of {dcg[index]:.6g}, more than its ideal gain of "
            f"{ideal_dcg[index]:.6g}. In graded ndcg the first field of each struct is the "
            "item's true relevance, and truth has the relevances of all relevant items."
        )
    return {"dcg": dcg, "ideal_dcg": ideal_dcg}


@register_overload
class GradedNdcg(Ndcg):
    parameters = (
        replace(
            RANKED_ITEMS,
            requirement="an array of structs",
            type_categories=frozenset({"array of struct"}),
        ),
        replace(RELEVANT_ITEMS, requirement="an array of relevances"),
        RANK_CUTOFF,
    )
    projection = PythonProject(compute_graded_dcg, ("dcg", "ideal_dcg"))
