"""Partial AUC results, one per score range, that users store and merge later."""

from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.pair_counts import (
    LIMB_BASE,
    PairCount,
    count_bin_pairs,
    sum_concordant_pairs,
    sum_products,
)
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.spec.metric import MAP_RESULT, RankMetric
from sparkauc.core.spec.ops import ARRAY_OPS
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT, Parameter, is_number
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value
from sparkauc.errors import InputError


class StoredPartial(NamedTuple):
    """The fields of an `auc_partial` map. docs/stored-formats.md says what may change."""

    min_score: Floats
    max_score: Floats
    positives: Floats
    negatives: Floats
    pairs_won: Floats


PARTIAL = Parameter(
    "partial",
    f"a map of {', '.join(StoredPartial._fields)}",
    frozenset({"map", "struct"}),
    is_number,
    "Pass the result of auc_partial.",
    fields=StoredPartial._fields,
)


class _BinPartial(NamedTuple):
    min_score: Floats
    max_score: Floats
    pair_counts: PairCount


@register_metric
class AucPartial(RankMetric[_BinPartial]):
    name = "auc_partial"
    description = "The intermediate AUC result for one score range, which auc_merge combines."
    parameters = (SCORE, LABEL, WEIGHT)
    result_type = MAP_RESULT
    larger_is_better = None

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[_BinPartial]:
        min_score, max_score = counts.groups.last(counts.score), counts.groups.first(counts.score)
        partial = _BinPartial(min_score, max_score, count_bin_pairs(counts))
        return build_single_row_groups(counts.groups, partial)

    def finalize_result(self, partials: GroupedRows[_BinPartial]) -> Columns:
        bins, (min_score, max_score, pairs) = partials.groups, partials.columns
        stored = StoredPartial(
            min_score=bins.min(min_score),
            max_score=bins.max(max_score),
            positives=bins.first(pairs.positives),
            negatives=bins.first(pairs.negatives),
            pairs_won=sum_concordant_pairs(bins, pairs),
        )
        has_rows = ~np.isnan(stored.max_score)
        fields = stored._asdict()
        return {name: ARRAY_OPS.nullify_unless(has_rows, values) for name, values in fields.items()}


@register_metric
class AucMerge(RankMetric[StoredPartial]):
    """Sorts the partials by `min_score`. Adjacent partials merge into a single partial."""

    name = "auc_merge"
    description = "The exact AUC from auc_partial values whose score ranges do not overlap."
    parameters = (PARTIAL,)
    larger_is_better = None
    can_combine_ties = False

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        return {
            "score": row["min_score"],
            "positive": row["positives"] > 0,
            "max_score": row["max_score"],
            "positive_rows": row["positives"],
            "negative_rows": row["negatives"],
            "pairs_won": row["pairs_won"],
        }

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[StoredPartial]:
        rows = counts.rows
        # Duplicate partials may have been combined into one row. Two copies expose their overlap.
        copy_counts = np.minimum(rows.get_weights(), 2).astype(np.int64)
        columns = rows.score, *rows.payload.values()
        stored = StoredPartial(*(column.repeat(copy_counts) for column in columns))
        merged = _merge_partials(Segments(rows.groups.sum(copy_counts, np.int64)), stored)
        return build_single_row_groups(counts.groups, merged).filter_rows(counts.groups.is_nonempty)

    def finalize_result(self, partials: GroupedRows[StoredPartial]) -> Floats:
        merged = _merge_partials(partials.groups, partials.columns)
        auc: Floats = ARRAY_OPS.try_divide(merged.pairs_won, merged.positives * merged.negatives)
        return np.minimum(auc, 1.0)


def _merge_partials(groups: Segments, stored: StoredPartial) -> StoredPartial:
    """Merge each group's partials, which are in descending score order.

    The concordant pairs are those within each partial, plus each of its positives paired with every
    negative of a lower score range.
    """
    _validate_partials(groups, stored)
    terms = [
        (stored.positives, 2 * groups.reverse_exclusive_cumsum(stored.negatives)),
        (2 * stored.pairs_won, np.ones(len(stored.pairs_won))),
    ]
    zeros = np.zeros(len(groups))
    sums = [
        sum_products(groups, left, right) or (zeros, groups.sum(left * right))
        for left, right in terms
    ]
    high, low = np.sum(sums, axis=0)
    return StoredPartial(
        min_score=groups.last(stored.min_score),
        max_score=groups.first(stored.max_score),
        positives=groups.sum(stored.positives),
        negatives=groups.sum(stored.negatives),
        pairs_won=(high * LIMB_BASE + low) / 2,
    )


def _validate_partials(groups: Segments, stored: StoredPartial) -> None:
    min_score, max_score = stored.min_score, stored.max_score
    counts = np.array([stored.positives, stored.negatives, stored.pairs_won])
    is_invalid = (min_score > max_score) | (counts < 0).any(axis=0)
    if is_invalid.any():
        index = int(np.argmax(is_invalid))
        fields = ", ".join(f"{name}={values[index]}" for name, values in stored._asdict().items())
        raise InputError(
            f"a partial has a negative count, or a min_score above its max_score: {fields}. "
            f"{PARTIAL.fix_hint}"
        )
    overlaps = np.append(False, max_score[1:] >= min_score[:-1])[: len(min_score)]
    overlaps[groups.first_indices] = False
    if overlaps.any():
        index = int(np.argmax(overlaps))
        lower, upper = (f"[{min_score[row]}, {max_score[row]}]" for row in (index, index - 1))
        raise InputError(
            f"auc_merge got partials whose score ranges overlap: {lower} and {upper}. Group "
            "auc_partial by a range of the score, such as floor(score / 0.2), and merge only "
            "partials of the same rows."
        )
