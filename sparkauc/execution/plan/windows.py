"""Plans metrics as window functions: a value per row, computed over that row's window frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkauc.errors import InputError
from sparkauc.execution.config import get_config_limit
from sparkauc.execution.plan.aggregate import (
    BuiltinAggregates,
    build_native_sql,
    group_by,
    is_native,
)
from sparkauc.execution.plan.branches import require_consistent_input
from sparkauc.execution.plan.inputs import InputProperties, materialize_by_shuffle
from sparkauc.execution.plan.key_encoding import NormalizedKeys
from sparkauc.execution.sql.arguments import ArgumentPlan, MetricCall
from sparkauc.execution.sql.expressions import to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys

_MAX_FRAME_VALUES_KEY = "spark.sparkauc.maxWindowFrameValues"
_WHOLE_PARTITION = "BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"


@dataclass(frozen=True)
class Window:
    partition_by: tuple[str, ...]
    order_by: tuple[tuple[str, str], ...]
    """Pairs of a column and its direction, such as `ASC NULLS FIRST`."""
    frame_clause: str
    """SQL, such as `RANGE BETWEEN 6 PRECEDING AND CURRENT ROW`."""

    @property
    def is_whole_partition(self) -> bool:
        return self.frame_clause.endswith(_WHOLE_PARTITION)

    @property
    def keys(self) -> list[str]:
        """The columns that determine a row's window frame, if `has_shared_frames`."""
        order = [] if self.is_whole_partition else [column for column, _ in self.order_by]
        return list(dict.fromkeys([*self.partition_by, *order]))

    @property
    def has_shared_frames(self) -> bool:
        return self.is_whole_partition or self.frame_clause.startswith("RANGE")

    def build_over_clause(self) -> str:
        clauses = []
        if self.partition_by:
            clauses.append(f"PARTITION BY {', '.join(self.partition_by)}")
        if self.order_by:
            clauses.append(f"ORDER BY {', '.join(map(' '.join, self.order_by))}")
        return f"OVER ({' '.join(clauses)} {self.frame_clause})"


def add_window_columns(
    frame: DataFrame, calls: Sequence[tuple[MetricCall, Window]], properties: InputProperties
) -> DataFrame:
    """Add each call's output to `frame`. A non-native call's window must have shared frames."""
    by_window: dict[Window, list[MetricCall]] = {}
    for call, window in calls:
        if not is_native(call):
            by_window.setdefault(window, []).append(call)
    rows = frame if properties.is_repeatable or not by_window else materialize_by_shuffle(frame)
    result = rows
    for index, (window, window_calls) in enumerate(by_window.items()):
        normalized = NormalizedKeys(rows, window.keys)
        values = _aggregate_by_window_key(
            normalized.add_key_columns(rows), normalized, window, window_calls, properties
        )
        keys, prefix = normalized.get_columns(window.keys), f"window{index}"
        joined = _left_join_null_safe(normalized.add_key_columns(result), values, keys, prefix)
        # A row without a match came from another version of the input.
        joined = require_consistent_input(joined, f"{prefix}_matched")
        result = joined.select(*result.columns, *(call.output for call in window_calls))
    if native_calls := [(call, window) for call, window in calls if is_native(call)]:
        arguments = ArgumentPlan(result, [call for call, _ in native_calls])
        columns = [
            build_native_sql(arguments, call, window.build_over_clause())
            for call, window in native_calls
        ]
        result = arguments.build_validated_frame().selectExpr(*result.columns, *columns)
    return result


def _aggregate_by_window_key(
    rows: DataFrame,
    normalized: NormalizedKeys,
    window: Window,
    calls: Sequence[MetricCall],
    properties: InputProperties,
) -> DataFrame:
    """Return the outputs of `calls` for each distinct value of the normalized `window.keys`."""
    partition = normalized.get_columns(dict.fromkeys(window.partition_by))
    properties = replace(
        properties.with_shuffle(), is_repeatable=True, normalized_keys=frozenset(partition)
    )

    def aggregate(frame: DataFrame, keys: list[str], properties: InputProperties) -> DataFrame:
        return group_by(frame, keys, calls, lambda rows: (rows, properties), BuiltinAggregates())

    if window.is_whole_partition:
        return aggregate(rows, partition, properties)
    # Each window frame is a group, and each row is copied to every frame that contains it.
    keys, frame_keys = normalized.get_columns(window.keys), [*partition, "position"]
    frames = _compute_frame_bounds(rows, keys, partition, window)
    containing_frames = _find_containing_frames(frames, keys, partition)
    frame_rows = _left_join_null_safe(rows, containing_frames, keys, "containing").selectExpr(
        *rows.columns, "explode(sequence(first_frame, last_frame)) AS position"
    )
    values = aggregate(frame_rows, frame_keys, replace(properties, is_small=False))
    joined = _left_join_null_safe(frames, values, frame_keys, "frame")
    return joined.select(*keys, *(call.output for call in calls))


def _compute_frame_bounds(
    rows: DataFrame, keys: list[str], partition: list[str], window: Window
) -> DataFrame:
    """Return each distinct key's position in its partition, and its frame's range of positions.

    Spark's own window computes the range, and so handles NULLs, intervals and DESC.
    """
    order = dict.fromkeys(column for column, _ in window.order_by)
    distinct = aggregate_by_keys(rows, keys, [f"first({column}) AS {column}" for column in order])
    window = replace(window, partition_by=tuple(partition))
    position = f"row_number() {replace(window, frame_clause='').build_over_clause()} AS position"
    frames = distinct.selectExpr("*", position).selectExpr(
        *keys,
        "position",
        f"min(position) {window.build_over_clause()} AS frame_start",
        f"max(position) {window.build_over_clause()} AS frame_end",
    )
    return _limit_frame_width(frames, partition)


def _limit_frame_width(frames: DataFrame, partition: list[str]) -> DataFrame:
    """Fail on a partition's first row if any of its frames is too wide, before a row is copied."""
    limit = get_config_limit(frames.sparkSession, _MAX_FRAME_VALUES_KEY, 10_000)
    error = InputError(
        f"a window frame spans over {limit:,} distinct ORDER BY values, and a rank metric sorts "
        "each row once per frame that contains it. Order by a coarser column, such as the day, or "
        f"raise {_MAX_FRAME_VALUES_KEY}."
    )
    over = Window(tuple(partition), (), "").build_over_clause()
    widths = frames.selectExpr("*", f"max(frame_end - frame_start + 1) {over} AS max_width")
    is_allowed = f"if(max_width > {limit}, boolean(raise_error({to_sql(str(error))})), true)"
    return widths.where(is_allowed).drop("max_width")


def _find_containing_frames(frames: DataFrame, keys: list[str], partition: list[str]) -> DataFrame:
    """Return, for each distinct key, the contiguous range of the frames that contain it."""
    positions = "explode(sequence(frame_start, frame_end)) AS position"
    pairs = frames.selectExpr(*partition, "position AS frame_id", positions)
    position_keys = [*partition, "position"]
    bounds = ["min(frame_id) AS first_frame", "max(frame_id) AS last_frame"]
    ranges = aggregate_by_keys(pairs, position_keys, bounds)
    joined = _left_join_null_safe(frames, ranges, position_keys, "range")
    return joined.select(*keys, "first_frame", "last_frame")


def _left_join_null_safe(
    left: DataFrame, right: DataFrame, keys: list[str], prefix: str
) -> DataFrame:
    """Join on the normalized `keys` with `<=>`. The column `<prefix>_matched` marks a match."""
    renamed = [f"{name} AS {prefix}_{name}" if name in keys else name for name in right.columns]
    conditions = (F.expr(f"{key} <=> {prefix}_{key}") for key in keys)
    right = right.selectExpr(*renamed, f"true AS {prefix}_matched")
    if not keys:  # `right` has one row.
        return left.crossJoin(F.broadcast(right))
    return left.join(right, reduce(and_, conditions), "left")
