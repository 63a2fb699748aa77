"""A numeric table with any number of rows per group, for partial states and curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.types import Booleans, Integers


@dataclass(frozen=True)
class GroupedRows[Fields]:
    """Rows in columnar form, in which the rows of each group are contiguous."""

    groups: Segments
    columns: Fields
    """An array, or a nested NamedTuple or dict of equal-length arrays. A field may be None."""

    def filter_rows(self, mask: Booleans) -> GroupedRows[Fields]:
        indices = np.flatnonzero(mask)
        groups = Segments(np.diff(np.searchsorted(indices, self.groups.offsets)))
        return GroupedRows(groups, map_arrays(lambda values: values[indices], self.columns))

    def slice_groups(self, start: int, stop: int) -> GroupedRows[Fields]:
        """Return the groups with indices in [`start`, `stop`)."""
        row_range = slice(self.groups.offsets[start], self.groups.offsets[stop])
        columns = map_arrays(lambda values: values[row_range], self.columns)
        return GroupedRows(Segments(self.groups.sizes[start:stop]), columns)


def build_single_row_groups[Fields](groups: Segments, columns: Fields) -> GroupedRows[Fields]:
    return GroupedRows(Segments(np.ones(len(groups), dtype=np.int64)), columns)


def concat_grouped_rows[Fields](
    tables: Sequence[GroupedRows[Fields]], group_ids: Integers, group_count: int
) -> GroupedRows[Fields]:
    """Concatenate `tables` into `group_count` groups, keeping the row order within each group.

    `group_ids` has the output group of each input group, in the order of `tables`.
    """
    row_group_ids = np.repeat(group_ids, np.concatenate([table.groups.sizes for table in tables]))
    order = np.argsort(row_group_ids, kind="stable")
    columns = map_arrays(
        lambda *arrays: np.concatenate(arrays)[order], *(table.columns for table in tables)
    )
    return GroupedRows(Segments(np.bincount(row_group_ids, minlength=group_count)), columns)


def map_arrays(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` to corresponding arrays of `trees`, and keep their common structure."""
    first = trees[0]
    if isinstance(first, dict):
        return {name: map_arrays(function, *(tree[name] for tree in trees)) for name in first}
    if isinstance(first, tuple):
        return type(first)(*(map_arrays(function, *fields) for fields in zip(*trees, strict=True)))
    return None if first is None else function(*trees)
