"""Compiles the operators of some calls to a DataFrame: one branch of an aggregation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from sparkauc.core.spec.operators import (
    ExplodeClasses,
    Generate,
    GroupBy,
    KeyedRankAggregate,
    Operator,
    RankWindow,
    SortAggregate,
    SortOperator,
    SumAggregate,
)
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import GroupKey
from sparkauc.execution.plan.inputs import InputProperties
from sparkauc.execution.plan.key_encoding import NormalizedKeys
from sparkauc.execution.plan.plan_state import CallState, PlanState, RowCountSource
from sparkauc.execution.plan.range_sort import RangeSortPlan
from sparkauc.execution.plan.sort_input import sample_frame
from sparkauc.execution.sql.arguments import ArgumentPlan, MetricCall
from sparkauc.execution.sql.expressions import Sql, SqlOps, result_to_sql, to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.worker.class_explosion import SUBGROUP
from sparkauc.execution.worker.sort_spec import LABEL_SET_FIELD, ROW_COUNT_COLUMN, get_field_column


def get_operator_signature(call: MetricCall) -> tuple[object, ...]:
    """Return a key that is equal for calls whose operators can run in lockstep in one branch."""
    signature: list[object] = []
    for operator in call.get_operators():
        match operator:
            case GroupBy():
                columns = (call.columns.get(name, call.output) for name in operator.key_names)
                signature.append(tuple(columns))
            case Generate() | ExplodeClasses() | RankWindow():
                signature.append(call.output)
            case _:
                signature.append(isinstance(operator, SumAggregate))
    return tuple(signature)


def get_key_columns(call: MetricCall) -> list[str]:
    return [
        column for parameter, column in call.get_columns_by_parameter().items() if parameter.is_key
    ]


def compile_operators(
    frame: DataFrame, keys: Sequence[str], calls: Sequence[MetricCall], properties: InputProperties
) -> PlanState:
    """Compile `calls`, which must have one operator signature.

    The resulting frame has `keys`, the calls' outputs and, if available, `ROW_COUNT_COLUMN`.
    """
    state, normalized = _build_initial_state(frame, keys, calls, properties)
    # Each item has one operator per call, all of the same kind.
    remaining: list[Any] = list(zip(*(call.get_operators() for call in calls), strict=True))
    while remaining:
        operators = remaining.pop(0)
        match operators[0]:
            case Generate():
                state = _compile_generate(state, operators[0])
            case ExplodeClasses():
                state = _defer_explode(state, operators[0])
            case GroupBy():
                state = replace(state, subgroup_keys=operators[0].key_names)
            case SumAggregate():
                state = _compile_sum_aggregate(state, operators)
            case SortAggregate():
                state = RangeSortPlan(state, [operators]).build_state()
            case RankWindow():
                # Consecutive sorts are fused, so that their rows stay in Python.
                sorts = [operators]
                while remaining and _can_fuse_sorts(sorts[-1][0], remaining[0][0]):
                    sorts.append(remaining.pop(0))
                state = RangeSortPlan(state, sorts).build_state()
    return replace(state, frame=normalized.restore_keys(state.frame, keys))


def _can_fuse_sorts(operator: SortOperator, next_operator: Operator) -> bool:
    keeps_rows = isinstance(operator, RankWindow) and not isinstance(operator, KeyedRankAggregate)
    return keeps_rows and isinstance(next_operator, SortOperator)


def compile_partials_table(
    frame: DataFrame,
    keys: Sequence[str],
    call: MetricCall,
    properties: InputProperties,
    names: Sequence[str],
) -> DataFrame:
    """Return `keys` and the columns `names` of the partials of `call`, a single SortAggregate."""
    state, normalized = _build_initial_state(frame, keys, [call], properties)
    [operator] = call.get_operators()
    assert isinstance(operator, SortAggregate)
    partials = RangeSortPlan(state, [[operator]]).build_partials_table(names)
    return normalized.restore_keys(partials, keys)


def _build_initial_state(
    frame: DataFrame, keys: Sequence[str], calls: Sequence[MetricCall], properties: InputProperties
) -> tuple[PlanState, NormalizedKeys]:
    """Decode the arguments, and normalize every key until the end of the branch."""
    arguments = ArgumentPlan(frame, calls)
    all_keys = [*keys, *(column for call in calls for column in get_key_columns(call))]
    normalized = NormalizedKeys(frame, list(dict.fromkeys(all_keys)), properties.normalized_keys)
    call_states = []
    for call in calls:
        row = arguments.rows[call.output]
        for name in row.get_group_keys():
            key = GroupKey(map(Sql, normalized.get_columns([call.columns[name]])))
            row = row.with_fields(**{name: key})
        is_weighted, labels = "weight" in call.columns, arguments.labels[call.output]
        call_states.append(
            CallState(call.output, call.metric.result_type, row, is_weighted, labels)
        )
    is_exploded = isinstance(calls[0].get_operators()[0], ExplodeClasses)
    sample = arguments.add_computed_columns(sample_frame(arguments.unvalidated_frame, is_exploded))
    state = PlanState(
        normalized.add_key_columns(arguments.build_validated_frame()),
        properties,
        normalized.get_columns(keys),
        call_states,
        RowCountSource.FRAME_ROWS,
        sample=normalized.add_key_columns(sample),
    )
    return state, normalized


def _defer_explode(state: PlanState, operator: ExplodeClasses) -> PlanState:
    """Defer `operator` to the map task of the next sort."""
    [call] = state.calls
    return replace(
        state,
        properties=replace(state.properties, is_small=False),
        calls=[replace(call, row=call.row.with_fields(subgroup=Sql(SUBGROUP)))],
        row_count_source=RowCountSource.UNAVAILABLE,
        pending_explode=operator,
    )


def _compile_generate(state: PlanState, operator: Generate) -> PlanState:
    [call] = state.calls
    generated_rows = [
        {**fields, "weight": call.row.weight} for fields in operator.generator(SqlOps(), call.row)
    ]
    columns = {
        name: get_field_column(call.output, f"generated_{name}") for name in generated_rows[0]
    }
    structs = []
    for fields in generated_rows:
        values = (f"{to_sql(fields[name])} AS {column}" for name, column in columns.items())
        structs.append(f"struct({', '.join(values)})")
    frame = state.frame.selectExpr(*state.keys, f"inline(array({', '.join(structs)}))")
    row = Row[Sql](**{name: Sql(column) for name, column in columns.items()})
    calls = [replace(call, row=row)]
    return PlanState(frame, state.properties, state.keys, calls, RowCountSource.UNAVAILABLE)


def _compile_sum_aggregate(state: PlanState, operators: Sequence[SumAggregate]) -> PlanState:
    aggregates, next_calls = [], []
    for call, operator in zip(state.calls, operators, strict=True):
        ops = SqlOps(call.row.weight)
        result = operator.formula(ops, call.row)
        if call.labels and LABEL_SET_FIELD in call.row:
            assert isinstance(result, Sql)
            # The sort has checked each subgroup, but not their union.
            result = ops.reject_three_labels(Sql(f"int({call.row[LABEL_SET_FIELD].text})"), result)
        if state.subgroup_keys:
            assert isinstance(result, Mapping)
            for name, value in result.items():
                aggregates.append(f"{to_sql(value)} AS {get_field_column(call.output, name)}")
            next_calls.append(state.build_subgroup_state(call, result))
        else:
            aggregates.append(f"{result_to_sql(result)} AS {call.output}")
    row_count_source = RowCountSource.UNAVAILABLE
    if row_count_sql := state.build_row_count_sql():
        aggregates.append(f"{row_count_sql} AS {ROW_COUNT_COLUMN}")
        row_count_source = RowCountSource.COLUMN
    frame = aggregate_by_keys(state.frame, state.all_keys, aggregates)
    return state.with_shuffle(frame, next_calls, row_count_source)
