"""Shared code of the metrics that histogram scores into buckets, which the user docs call bins."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.segments import Segments, find_runs
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Floats
from sparkauc.core.metrics.operating_points import RELATIVE_TOLERANCE
from sparkauc.core.spec.metric import RankMetric
from sparkauc.core.spec.parameters import ConstantParameter

N_BINS = ConstantParameter(
    "n_bins",
    "a whole number from 1 to 1,000,000",
    lambda count: 1 <= count <= 1e6 and count % 1 == 0,
    default=10,
    optional=True,
    example=4,
)


class Buckets(NamedTuple):
    bucket_id: Floats
    max_score: Floats
    min_score: Floats
    positives: Floats
    negatives: Floats
    score_sum: Floats

    @property
    def weight(self) -> Floats:
        return self.positives + self.negatives


class BucketedMetric(RankMetric[Buckets], ABC):
    """A rank metric whose partials are the nonempty buckets, in descending score order."""

    @abstractmethod
    def assign_buckets(self, counts: ThresholdCounts) -> Floats:
        """Return the bucket ID of each distinct score. Equal IDs must be contiguous."""

    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[Buckets]:
        score = counts.score
        class_weights = counts.weight_sums["positives"], counts.weight_sums["negatives"]
        score_sum = score * sum(class_weights)
        per_score = Buckets(self.assign_buckets(counts), score, score, *class_weights, score_sum)
        return merge_buckets(GroupedRows(counts.groups, per_score))


def merge_buckets(buckets: GroupedRows[Buckets]) -> GroupedRows[Buckets]:
    """Merge each group's adjacent `buckets` that have the same `bucket_id`."""
    bucket_id, max_score, min_score, *sums = buckets.columns
    runs = find_runs(buckets.groups.mark_run_starts(bucket_id))
    merged = Buckets(
        runs.first(bucket_id), runs.first(max_score), runs.last(min_score), *map(runs.sum, sums)
    )
    return GroupedRows(buckets.groups.group_subsegments(runs), merged)


def compute_bucket_index(fraction: Floats, bucket_count: float) -> Floats:
    """Return the index of `fraction` among `bucket_count` equal, left-closed parts of [0, 1]."""
    scaled = fraction * bucket_count * (1 + RELATIVE_TOLERANCE)
    index: Floats = np.minimum(np.floor(scaled), bucket_count - 1)
    return index


def normalize_by_group(groups: Segments, values: Floats) -> Floats:
    fractions: Floats = values / groups.broadcast(groups.sum(values))
    return fractions
