"""Drift of the score distribution from a reference, such as an earlier week."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows, build_single_row_groups
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats
from sparkauc.core.metrics.buckets import (
    N_BINS,
    BucketedMetric,
    Buckets,
    compute_bucket_index,
    merge_buckets,
    normalize_by_group,
)
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.operators import GroupBy, Operator, RankWindow, SortAggregate
from sparkauc.core.spec.ops import ARRAY_OPS, Ops
from sparkauc.core.spec.parameters import LABEL, SCORE, WEIGHT, Parameter, is_number
from sparkauc.core.spec.registry import register_metric
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value

# Current rows are sorted as positives, and reference rows as negatives.
IS_CURRENT = replace(
    LABEL.with_name("is_current"),
    requirement="true or 1 in a current row, and false or 0 in the reference",
    fix_hint="Write a condition, such as day >= '2026-03-01'.",
)
_MIN_BUCKET_FRACTION = 1e-4


def compute_psi_term[V: Value](ops: Ops[V], current: V, reference: V) -> V:
    """Return one bucket's PSI term from its two fractions. It is 0 if both are 0."""
    current = ops.maximum(current, _MIN_BUCKET_FRACTION)
    reference = ops.maximum(reference, _MIN_BUCKET_FRACTION)
    return (current - reference) * ops.log(current / reference)


def _assign_quantile_buckets(left_cdf: Floats, cdf: Floats, bucket_count: float) -> Floats:
    """Return each score's bucket, given the reference's P(X < score) and P(X <= score).

    A score is above edge k if k / `bucket_count` of the reference is below it. A score equal to two
    or more edges gets the next bucket, which no other score can be in.
    """
    first = compute_bucket_index(np.nan_to_num(left_cdf), bucket_count)
    last = compute_bucket_index(np.nan_to_num(cdf), bucket_count)
    buckets: Floats = first + (last - first >= 2)
    return buckets


@register_metric
class Psi(BucketedMetric):
    name = "psi"
    description = "The population stability index of the current scores against reference scores."
    parameters = (SCORE, IS_CURRENT, N_BINS, WEIGHT)
    larger_is_better = None

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        return {"score": row.score, "positive": row["is_current"] == 1}

    def assign_buckets(self, counts: ThresholdCounts) -> Floats:
        left_cdf, cdf = _compute_cdfs(counts, "negatives")
        return _assign_quantile_buckets(left_cdf, cdf, self.constants["n_bins"])

    def finalize_result(self, partials: GroupedRows[Buckets]) -> Floats:
        merged = merge_buckets(partials)
        groups, buckets = merged.groups, merged.columns
        current = normalize_by_group(groups, buckets.positives)
        reference = normalize_by_group(groups, buckets.negatives)
        terms = compute_psi_term(ARRAY_OPS, current, reference)
        psi: Floats = ARRAY_OPS.nullify_unless(groups.is_nonempty, groups.sum(terms))
        return psi


class _ReferenceCdfWindow(RankWindow):
    """Adds the reference's P(X < score) and P(X <= score) to each row."""

    fields = ("reference_left_cdf", "reference_cdf")

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        payload = {
            "source_score": row.score,
            "hash_high": row["hash_high"],
            "hash_low": row["hash_low"],
        }
        return {"score": row.score, "positive": row["is_current"] == 1, **payload}

    def compute_window_columns(self, counts: ThresholdCounts) -> Columns:
        row_cdfs = map(counts.broadcast_to_rows, _compute_cdfs(counts, "negatives"))
        return dict(zip(self.fields, row_cdfs, strict=True))


def _compute_cdfs(counts: ThresholdCounts, class_name: str) -> list[Floats]:
    """Return P(X < score) and P(X <= score) within `class_name`, at each distinct score."""
    bounds = counts.compute_tie_bounds(class_name)
    return [counts.divide_by_total(bound, class_name) for bound in bounds]


class _DriftAggregate(SortAggregate[Columns]):
    """A subgroup's KS distance from the reference, and its fraction in each bucket."""

    can_combine_ties = False

    def __init__(self, fraction_columns: Sequence[str]) -> None:
        self._fraction_columns = fraction_columns
        self.fields = ("weight", "ks", *fraction_columns)

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        payload = {name: row[name] for name in _ReferenceCdfWindow.fields}
        return {"score": row["source_score"], "positive": row.weight > 0, **payload}

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[Columns]:
        rows, groups, bucket_count = counts.rows, counts.rows.groups, len(self._fraction_columns)
        reference_left_cdf = rows.payload["reference_left_cdf"]
        reference_cdf = rows.payload["reference_cdf"]
        # The distance is largest at one of the subgroup's scores, or just below one.
        left_cdf, cdf = map(counts.broadcast_to_rows, _compute_cdfs(counts, "positives"))
        distances = np.fmax(reference_left_cdf - left_cdf, cdf - reference_cdf)
        bucket = _assign_quantile_buckets(reference_left_cdf, reference_cdf, bucket_count)
        flat_index = groups.get_segment_ids() * bucket_count + bucket.astype(np.int64)
        histogram = np.bincount(flat_index, rows.get_weights(), len(groups) * bucket_count)
        weights = histogram.reshape(-1, bucket_count).T.astype(np.float64)
        weight_by_bucket = dict(zip(self._fraction_columns, weights, strict=True))
        return build_single_row_groups(groups, {"ks": groups.max(distances), **weight_by_bucket})

    def finalize_result(self, partials: GroupedRows[Columns]) -> Columns:
        bins, columns = partials.groups, partials.columns
        weights = {name: bins.sum(columns[name]) for name in self._fraction_columns}
        total = np.sum(list(weights.values()), axis=0)
        fractions = {name: weight / total for name, weight in weights.items()}
        return {"weight": total, "ks": np.clip(bins.max(columns["ks"]), 0, 1), **fractions}


class Drift(Metric):
    """Compares each subgroup with the reference rows of all subgroups, in one result row each.

    `hash_high` and `hash_low` identify the subgroup's key. The reference is sorted once with
    all rows, not once per subgroup.
    """

    name = "drift"
    parameters = (
        *(SCORE, IS_CURRENT),
        *(Parameter(name, "a number", validator=is_number) for name in ("hash_high", "hash_low")),
        replace(
            N_BINS, requirement="a whole number from 1 to 100", validator=range(1, 101).__contains__
        ),
        WEIGHT,
    )
    larger_is_better = None

    def __init__(self, **constants: object) -> None:
        super().__init__(**constants)
        bucket_count = int(self.constants["n_bins"])
        self.fraction_columns = [f"bucket_fraction{index}" for index in range(bucket_count)]
        self.result_type = ("hash_high", "hash_low", "weight", "ks", *self.fraction_columns)

    def get_operators(self) -> Sequence[Operator]:
        return [
            _ReferenceCdfWindow(),
            GroupBy(("hash_high", "hash_low")),
            _DriftAggregate(self.fraction_columns),
        ]
