"""Merges the branches of one aggregation into one row per group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkauc.errors import InputError
from sparkauc.execution.plan.key_encoding import has_incomparable_type, to_comparable
from sparkauc.execution.sql.expressions import to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.worker.sort_spec import ROW_COUNT_COLUMN

INPUT_CHANGED_ERROR = InputError(
    "the input changed while the query was reading it, so its parts saw different rows. "
    "Run it again, or on a copy of the input that nothing writes to."
)


@dataclass(frozen=True)
class Branch:
    """A subplan that computes some outputs of an aggregation, for every group."""

    frame: DataFrame
    """The keys, some of the outputs, and optionally `ROW_COUNT_COLUMN`."""
    rows_per_group: int = 1

    @property
    def has_row_count(self) -> bool:
        return ROW_COUNT_COLUMN in self.frame.columns


def merge_branches(
    branches: Sequence[Branch], keys: Sequence[str], outputs: Sequence[str]
) -> DataFrame:
    """Merge `branches` by union and GROUP BY, which unlike a join defines which keys are equal."""
    # Without keys, even an empty input must return a row, and only an aggregation does.
    if keys and [branch.rows_per_group for branch in branches] == [1]:
        return branches[0].frame
    names = [*outputs, ROW_COUNT_COLUMN]

    def add_missing_columns(frame: DataFrame) -> DataFrame:
        present = frame.columns
        columns = (name if name in present else f"NULL AS {name}" for name in names)
        return frame.selectExpr(*keys, *columns)

    frames = (add_missing_columns(branch.frame) for branch in branches)
    union = reduce(lambda left, right: left.union(right), frames)
    first_values = [f"first({name}, true) AS {name}" for name in outputs]
    counts = [
        f"max({ROW_COUNT_COLUMN}) AS {ROW_COUNT_COLUMN}",
        f"sum({ROW_COUNT_COLUMN}) AS row_count_sum",
    ]
    merged = _aggregate_by_sortable_keys(union, keys, [*first_values, *counts])
    counting_branches = [branch for branch in branches if branch.has_row_count]
    if len(counting_branches) == 1:
        return merged
    # Fail if the branches' row counts differ: the table changed between scans.
    rows_per_group = sum(branch.rows_per_group for branch in counting_branches)
    counts_match = f"row_count_sum <=> {ROW_COUNT_COLUMN} * {rows_per_group}"
    return require_consistent_input(merged, counts_match)


def require_consistent_input(frame: DataFrame, is_consistent: str) -> DataFrame:
    error = f"boolean(raise_error({to_sql(str(INPUT_CHANGED_ERROR))}))"
    return frame.where(f"if({is_consistent}, true, {error})")


def _aggregate_by_sortable_keys(
    frame: DataFrame, keys: Sequence[str], aggregates: Sequence[str]
) -> DataFrame:
    """Aggregate by sortable forms of `keys`: `first` of a map needs a sort-based aggregation."""
    types = {key: frame.schema[key].dataType for key in keys}
    unsortable = [key for key in keys if has_incomparable_type(types[key])]
    if unsortable:
        sortable = {f"{key}_sortable": to_comparable(F.col(key), types[key]) for key in unsortable}
        frame = frame.withColumns(sortable)
        keys = [*(key for key in keys if key not in unsortable), *sortable]
    return aggregate_by_keys(
        frame, keys, [*aggregates, *(f"first({key}) AS {key}" for key in unsortable)]
    )
