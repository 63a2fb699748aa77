"""Plans `groupBy(keys).agg(...)` for metric calls, together with any other aggregates.

The plan is split into branches, each of which computes some of the outputs of every group.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.operators import SumAggregate
from sparkauc.errors import InputError
from sparkauc.execution.code_archive import distribute_package
from sparkauc.execution.plan import collect_fallback
from sparkauc.execution.plan.branches import Branch, merge_branches
from sparkauc.execution.plan.compiler import (
    compile_operators,
    get_key_columns,
    get_operator_signature,
)
from sparkauc.execution.plan.inputs import (
    InputAnalyzer,
    InputProperties,
    can_rescan,
    materialize_by_shuffle,
    restore_input_order,
)
from sparkauc.execution.plan.key_encoding import is_normalizable
from sparkauc.execution.sql.arguments import ArgumentPlan, MetricCall, build_formula_sql
from sparkauc.execution.sql.expressions import SqlOps
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.worker.sort_spec import ROW_COUNT_COLUMN


@dataclass(frozen=True)
class BuiltinAggregates:
    """The aggregates of a query that are not metric calls, by output name."""

    count_outputs: Sequence[str] = ()
    """The outputs of `count(*)`. A sort can often compute it without a second scan, and without a
    hash aggregation, which takes longer than the AUC if there are many groups."""
    jvm_aggregates: Mapping[str, Column] = field(default_factory=dict)
    python_aggregates: Mapping[str, Column] = field(default_factory=dict)
    """Aggregate UDFs, which Spark cannot run in one aggregation with JVM aggregates."""
    is_order_sensitive: bool = False
    """Whether one of them, such as `first`, may depend on the order of the rows."""


def group_by(
    frame: DataFrame,
    keys: Sequence[str],
    calls: Sequence[MetricCall],
    analyze_input: InputAnalyzer,
    builtins: BuiltinAggregates,
) -> DataFrame:
    """Return a row per group with `keys` and the outputs of `calls` and `builtins`, unordered."""
    distribute_package(frame.sparkSession)
    outputs = [*builtins.jvm_aggregates, *builtins.python_aggregates]
    outputs += [call.output for call in calls]
    properties = None
    if builtins.python_aggregates or not all(map(is_native, calls)):
        frame, properties = analyze_branch_input(frame, keys, calls, analyze_input)
    if properties:
        branches = _build_branches(frame, keys, calls, properties, builtins)
        result = merge_branches(branches, keys, outputs)
    else:
        result = build_single_aggregate(frame, keys, calls, builtins).frame
    row_counts = [f"coalesce({ROW_COUNT_COLUMN}, 0) AS {name}" for name in builtins.count_outputs]
    return result.selectExpr(*keys, *outputs, *row_counts)


def is_native(call: MetricCall) -> bool:
    """Return whether `call` compiles to Spark's built-in aggregates over the input."""
    return not call.is_distinct and [*map(type, call.get_operators())] == [SumAggregate]


def build_native_sql(arguments: ArgumentPlan, call: MetricCall, over_clause: str = "") -> str:
    """Return aliased SQL for the native `call`. An `over_clause` makes it a window function."""
    row, labels = arguments.rows[call.output], arguments.labels[call.output]
    ops = SqlOps(row.weight, over_clause)
    return f"{build_formula_sql(call, ops, row, labels)} AS {call.output}"


def analyze_branch_input(
    frame: DataFrame, keys: Sequence[str], calls: Sequence[MetricCall], analyze_input: InputAnalyzer
) -> tuple[DataFrame, InputProperties | None]:
    """Return the frame to read, and its properties, or None if branches could differ on it."""
    validate_streaming_calls(frame, calls)
    frame, properties = analyze_input(frame)
    can_branch = _has_normalizable_keys(frame, keys) and can_rescan(frame, properties)
    return frame, properties if can_branch else None


def validate_streaming_calls(frame: DataFrame, calls: Sequence[MetricCall]) -> None:
    if frame.isStreaming:
        for call in calls:
            validate_streaming_metric(call.metric)


def validate_streaming_metric(metric: Metric) -> None:
    """Raise if a streaming aggregation cannot compute `metric`."""
    if metric.is_rank_metric():
        raise InputError(
            f"{metric.name} has to sort all the scores, which a streaming aggregation "
            "cannot do. Roll the stream up instead: store count(*) AS n per (day, score, label), "
            "and run auc(score, label, n) or any other rank metric on that table. "
            "See Roll-ups in docs/streaming.md."
        )
    if sum(isinstance(operator, SumAggregate) for operator in metric.get_operators()) > 1:
        raise InputError(
            f"{metric.name} aggregates twice, which a streaming aggregation cannot do. Store the "
            "rows, or each batch's sparkauc.class_confusion, and evaluate that table."
        )


def _has_normalizable_keys(frame: DataFrame, keys: Sequence[str]) -> bool:
    return all(is_normalizable(frame.schema[key]) for key in keys)


def _build_branches(
    frame: DataFrame,
    keys: Sequence[str],
    calls: Sequence[MetricCall],
    properties: InputProperties,
    builtins: BuiltinAggregates,
) -> list[Branch]:
    ordered = frame
    if not properties.is_repeatable:
        frame = materialize_by_shuffle(frame, builtins.is_order_sensitive)
        ordered = restore_input_order(frame) if builtins.is_order_sensitive else frame
    native_calls = [*filter(is_native, calls)]
    non_distinct_calls = [call for call in calls if not call.is_distinct]
    branches = _build_operator_branches(frame, keys, non_distinct_calls, properties)
    # A branch with row counts also outputs the groups whose rows are all skipped.
    has_row_count = any(branch.has_row_count for branch in branches)
    if native_calls or builtins.jvm_aggregates or not has_row_count:
        jvm_builtins = replace(builtins, python_aggregates={})
        branches.append(build_single_aggregate(ordered, keys, native_calls, jvm_builtins))
    if builtins.python_aggregates:
        # Spark crashes if a global Python aggregate is combined with another global aggregate.
        with_key = ordered.withColumn("constant_key", F.lit(0))
        columns = [column.alias(name) for name, column in builtins.python_aggregates.items()]
        branches.append(Branch(aggregate_by_keys(with_key, keys or ["constant_key"], columns)))
    distinct_calls = [call for call in calls if call.is_distinct]
    return branches + _build_distinct_branches(frame, keys, distinct_calls, properties)


def _build_operator_branches(
    frame: DataFrame, keys: Sequence[str], calls: Sequence[MetricCall], properties: InputProperties
) -> list[Branch]:
    """Return a branch for each operator signature among the non-native `calls`."""
    by_signature: dict[object, list[MetricCall]] = {}
    for call in calls:
        if not is_native(call):
            by_signature.setdefault(get_operator_signature(call), []).append(call)
    branches = []
    for branch_calls in by_signature.values():
        if _has_normalizable_keys(frame, get_key_columns(branch_calls[0])):
            state = compile_operators(frame, keys, branch_calls, properties)
            branches.append(Branch(state.frame, state.rows_per_group))
        else:
            branches.append(build_single_aggregate(frame, keys, branch_calls, BuiltinAggregates()))
    return branches


def _build_distinct_branches(
    frame: DataFrame, keys: Sequence[str], calls: Sequence[MetricCall], properties: InputProperties
) -> list[Branch]:
    by_columns: dict[tuple[str, ...], list[MetricCall]] = {}
    for call in calls:
        columns = tuple(sorted({*call.columns.values()} - {*keys}))
        by_columns.setdefault(columns, []).append(replace(call, is_distinct=False))
    branches = []
    for columns, column_calls in by_columns.items():
        rows = aggregate_by_keys(frame, [*keys, *columns], ["count(*) AS duplicate_count"])
        branches += _build_operator_branches(rows, keys, column_calls, properties.with_shuffle())
        if native_calls := [*filter(is_native, column_calls)]:
            branches.append(build_single_aggregate(rows, keys, native_calls, BuiltinAggregates()))
    # These branches count the distinct rows, not the input rows.
    return [replace(branch, frame=branch.frame.drop(ROW_COUNT_COLUMN)) for branch in branches]


def build_single_aggregate(
    frame: DataFrame, keys: Sequence[str], calls: Sequence[MetricCall], builtins: BuiltinAggregates
) -> Branch:
    """Return one Spark aggregation: sums for native `calls`, the collect fallback for the rest."""
    arguments = ArgumentPlan(frame, calls)
    columns = {**builtins.jvm_aggregates, **builtins.python_aggregates}
    aggregates: list[Column | str] = [column.alias(name) for name, column in columns.items()]
    for call in calls:
        if is_native(call):
            aggregates.append(build_native_sql(arguments, call))
        else:
            aggregates.append(collect_fallback.build_collect_sql(arguments, call))
    aggregates.append(f"count(*) AS {ROW_COUNT_COLUMN}")
    groups = aggregate_by_keys(arguments.build_validated_frame(), keys, aggregates)
    if collected_calls := [call for call in calls if not is_native(call)]:
        groups = collect_fallback.finalize_collected_groups(groups, arguments, collected_calls)
    return Branch(groups)
