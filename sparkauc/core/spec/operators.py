"""The logical operators that define a metric. Distributed and local execution both run them.

Each operator consumes the rows of the preceding one. The last, a `SumAggregate` or a
`SortAggregate`, returns each group's result.

    logloss             SumAggregate
    auc                 SortAggregate
    ndcg                PythonProject, SumAggregate
    gauc                GroupBy, SortAggregate, SumAggregate
    auc_test            RankWindow, SortAggregate
    clustered_auc_ci    KeyedRankAggregate, SortAggregate
    multiclass_auc      ExplodeClasses, GroupBy, SortAggregate, SumAggregate
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.lists import NumberLists
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Floats, Integers
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Array, GroupKey, Value


class Formula(Protocol):
    """Computes a group's result, or its named result fields, from sums over `row`."""

    def __call__[V: Value](self, ops: Ops[V], row: Row[V], /) -> V | Mapping[str, V]: ...


class RowGenerator(Protocol):
    """Returns the fields of each output row for the input `row`."""

    def __call__[V: Value](
        self, ops: Ops[V], row: Row[V], /
    ) -> Sequence[Mapping[str, V | float]]: ...


@dataclass(frozen=True)
class PythonProject:
    """A projection from array arguments to numeric `fields`, in Python. It must come first."""

    function: Callable[[Row[Array]], Columns]
    """Its input has no skipped rows. Array arguments are Arrow columns, and numeric ones NumPy."""
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Generate:
    """Generates one or more output rows per input row, each with the input row's weight."""

    generator: RowGenerator


@dataclass(frozen=True)
class ExplodeClasses:
    """Explodes a row's `scores` and `label` into one or two binary-labelled rows per class.

    The output has `score`, `label`, `subgroup` and `weight`. A `GroupBy` on `subgroup` and a
    `SortAggregate` must follow, because the rows are generated in Python as the input of that sort.
    """

    function: Callable[[Floats, Floats], Mapping[str, Array | int]]
    """Maps a score matrix, with one column per row, and the labels to broadcastable fields."""

    def generate_rows(
        self, scores: NumberLists, label: Floats
    ) -> Iterator[tuple[Integers, dict[str, Array]]]:
        """Yield batches of (source indices, output columns). The output cycles over the sources."""
        for source_indices, score_matrix in scores.iter_matrices():
            matrices = self.function(score_matrix, label[source_indices])
            columns = map(np.ravel, np.broadcast_arrays(*matrices.values()))
            yield source_indices, dict(zip(matrices, columns, strict=True))


@dataclass(frozen=True)
class GroupBy:
    """Makes the next operator, an aggregate, output one row per distinct value of `key_names`.

    Each name is a group key or a numeric field, and is kept in the output. The aggregate's result
    must have a `weight`, and a row whose `weight` is undefined is dropped. If no operator follows
    the aggregate, the metric returns these rows as an array.
    """

    key_names: tuple[str, ...]


@dataclass(frozen=True)
class SumAggregate:
    """An aggregate whose `formula` is a scalar expression over sums of per-row terms."""

    formula: Formula


class SortOperator:
    """An operator that reads rows in descending score order, one bin at a time."""

    can_combine_ties: ClassVar[bool] = True
    """Whether rows with equal scores may be summed into one. If not, a tie may span bins."""
    payload_keys: ClassVar[tuple[str, ...]] = ()
    """The group keys that pass through the sort to a later operator."""
    fields: tuple[str, ...] = ()
    """The numeric fields that it computes for a later operator."""
    needs_group_statistics: bool = False
    needs_weight_moments: bool = False
    """Whether it reads the `WeightMoments` of combined rows."""

    def get_sort_columns[V: Value](self, row: Row[V]) -> dict[str, V]:
        """Return the input columns of the sort: `score`, `positive` and any numeric payload."""
        return {"score": row.score, "positive": row.label == 1}


class RankWindow(SortOperator, ABC):
    """A window function over the score order, which appends `fields` to each row.

    The output has `label`, `weight`, the payload columns, the `payload_keys` and the `fields`.
    """

    can_combine_ties = False

    @abstractmethod
    def compute_window_columns(self, counts: ThresholdCounts) -> Columns:
        """Return the `fields`, with one value per row of `counts.rows`."""


class KeyedRankAggregate(RankWindow, ABC):
    """A `RankWindow` whose output is aggregated to one row per value of its payload key.

    That row has the key, a `weight` of 1, and the sums of the `fields`.
    """


class SortAggregate[State](SortOperator, ABC):
    """An aggregate that computes a partial state per bin, and merges each group's partials."""

    @abstractmethod
    def compute_partial(self, counts: ThresholdCounts) -> GroupedRows[State]:
        """Return the partial state of each group in the bin of `counts`."""

    def compact_partials(self, partials: GroupedRows[State]) -> GroupedRows[State]:
        """Reduce the `partials` of consecutive bins to fewer rows. The merge may call this."""
        return partials

    @abstractmethod
    def finalize_result(self, partials: GroupedRows[State]) -> Floats | Columns | GroupedRows[Any]:
        """Return each group's scalar, fields or rows from `partials` in descending score order."""


type Operator = PythonProject | Generate | ExplodeClasses | GroupBy | SumAggregate | SortOperator


def get_key_column_names(name: str) -> tuple[str, str]:
    """Return the names of the two payload columns that encode the group key `name` in a sort."""
    return f"{name}_high", f"{name}_low"


def get_payload_key_columns(operator: SortOperator) -> list[str]:
    return [column for name in operator.payload_keys for column in get_key_column_names(name)]


def build_output_row[V: Value](operator: RankWindow, columns: Mapping[str, V]) -> Row[V]:
    """Build the output row of `operator`, with its payload keys restored from `columns`."""
    fields = dict(columns)
    keys = {
        name: GroupKey(map(fields.pop, get_key_column_names(name)))
        for name in operator.payload_keys
    }
    return Row(**fields, **keys)


def evaluate_rank_window(operator: RankWindow, counts: ThresholdCounts) -> dict[str, Array]:
    """Return the output columns of `operator`. For a `KeyedRankAggregate`, they are unsummed."""
    rows = counts.rows
    if isinstance(operator, KeyedRankAggregate):
        key_columns = {name: rows.payload[name] for name in get_payload_key_columns(operator)}
        return key_columns | operator.compute_window_columns(counts)
    input_columns = {"label": rows.positive.astype(float), "weight": rows.get_weights()}
    return input_columns | rows.payload | operator.compute_window_columns(counts)
