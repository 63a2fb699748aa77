"""Single-process execution of a metric's operators on the rows of one group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa

from sparkauc.core.kernels.arrow import to_arrow
from sparkauc.core.kernels.group_keys import factorize_keys, sum_by_key, to_double_pair
from sparkauc.core.kernels.grouped_rows import GroupedRows
from sparkauc.core.kernels.lists import NumberLists
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.sort import sort_rows
from sparkauc.core.kernels.threshold_counts import ThresholdCounts
from sparkauc.core.kernels.types import Columns, Integers
from sparkauc.core.spec.arrow_reader import (
    decode_rows,
    get_arrow_type_category,
    select_rows,
    take_rows,
)
from sparkauc.core.spec.binding import bind_arguments
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.operators import (
    ExplodeClasses,
    Generate,
    GroupBy,
    KeyedRankAggregate,
    Operator,
    PythonProject,
    RankWindow,
    SortAggregate,
    SortOperator,
    SumAggregate,
    build_output_row,
    evaluate_rank_window,
    get_key_column_names,
    get_payload_key_columns,
)
from sparkauc.core.spec.ops import ARRAY_OPS, ArrayOps
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Array
from sparkauc.errors import InputError


def evaluate_function(name: str, arguments: Sequence[pa.Array]) -> pa.Scalar:
    """Evaluate the metric `name`. As in a Spark UDAF, even constant `arguments` are columns."""
    bound = bind_arguments(name, arguments, lambda array: get_arrow_type_category(array.type))
    constants = {
        parameter_name: _extract_constant(parameter_name, column)
        for parameter_name, column in bound.constants.items()
        if len(column)
    }
    return evaluate_metric(bound.overload(**constants), bound.columns)


def _extract_constant(parameter_name: str, column: pa.Array) -> object:
    if (value_count := len(column.unique())) > 1:
        raise InputError(
            f"{parameter_name} must be a constant, but got {value_count} values in one group."
        )
    return column[0].as_py()


def evaluate_metric(metric: Metric, columns: Mapping[str, pa.Array]) -> pa.Scalar:
    parameters = metric.get_column_parameters(columns)
    with np.errstate(all="ignore"):
        row = decode_rows({parameter: columns[parameter.name] for parameter in parameters})
    return execute_operators(metric.get_operators(), row)


@np.errstate(all="ignore")
def execute_operators(operators: Sequence[Operator], row: Row[Array]) -> pa.Scalar:
    """Run `operators` on `row`, which must be decoded and contain no skipped rows."""
    result: Any = None
    subgroups: _Subgroups | None = None
    for operator in operators:
        if not len(row.weight):
            return pa.scalar(None)
        match operator:
            case PythonProject():
                row = Row(**operator.function(row), weight=row.weight)
            case Generate():
                row = _generate_rows(operator, row)
            case ExplodeClasses():
                scores = cast("NumberLists", row.get_class_scores("scores"))
                row = _concat_generated_rows(row, list(operator.generate_rows(scores, row.label)))
            case GroupBy():
                subgroups = _Subgroups.from_row(row, operator.key_names)
            case KeyedRankAggregate():
                row = _aggregate_by_key(operator, _compute_window_output(operator, row))
            case RankWindow():
                row = build_output_row(operator, _compute_window_output(operator, row))
            case SortAggregate():
                counts = _build_threshold_counts(operator, row, subgroups)
                result = operator.finalize_result(operator.compute_partial(counts))
            case SumAggregate():
                ops = ArrayOps(row.weight, subgroups.subgroup_ids if subgroups else None)
                result = operator.formula(ops, row)
        if subgroups and not isinstance(operator, GroupBy):
            row = subgroups.key_values.with_fields(**result)
            row = select_rows(row, np.flatnonzero(result["weight"] > 0))
            result, subgroups = GroupedRows(Segments([len(row.weight)]), dict(row.fields)), None
    return to_arrow(result)[0]


def _generate_rows(operator: Generate, row: Row[Array]) -> Row[Array]:
    source_indices = np.arange(len(row.weight))
    batches = [(source_indices, fields) for fields in operator.generator(ARRAY_OPS, row)]
    return _concat_generated_rows(row, batches)


def _concat_generated_rows(
    row: Row[Array], batches: Sequence[tuple[Integers, Mapping[str, Array | float]]]
) -> Row[Array]:
    """Concatenate the generated `batches`. Each row gets the weight of its source in `row`."""
    columns = []
    for source_indices, fields in batches:
        values = np.broadcast_arrays(*fields.values())
        columns.append([*values, np.resize(row.weight[source_indices], len(values[0]))])
    names = [*batches[0][1], "weight"]
    return Row(**dict(zip(names, map(np.concatenate, zip(*columns, strict=True)), strict=True)))


@dataclass(frozen=True)
class _Subgroups:
    """The assignment of rows to subgroups by a GroupBy operator."""

    subgroup_ids: Integers
    """One per row."""
    subgroup_count: int
    key_values: Row[Array]
    """The grouping key of each subgroup."""

    @classmethod
    def from_row(cls, row: Row[Array], key_names: Sequence[str]) -> _Subgroups:
        columns = [
            column if isinstance(column, pa.Array) else pa.array(column)
            for column in row.get_key_columns(key_names)
        ]
        subgroup_ids, _, subgroup_count = factorize_keys(columns, len(row.weight))
        representative_rows = np.empty(subgroup_count, np.int64)
        representative_rows[subgroup_ids] = np.arange(len(subgroup_ids))
        key_values = take_rows(row.select_fields(key_names), representative_rows)
        return cls(subgroup_ids, subgroup_count, key_values)


def _compute_window_output(operator: RankWindow, row: Row[Array]) -> Columns:
    return evaluate_rank_window(operator, _build_threshold_counts(operator, row, None))


def _aggregate_by_key(operator: KeyedRankAggregate, columns: Columns) -> Row[Array]:
    table = sum_by_key(pa.table(columns), [], get_payload_key_columns(operator))
    sums = {name: table[name].to_numpy() for name in columns}
    return build_output_row(operator, sums | {"weight": np.ones(len(table))})


def _build_threshold_counts(
    operator: SortOperator, row: Row[Array], subgroups: _Subgroups | None
) -> ThresholdCounts:
    row_count = len(row.weight)
    columns = {
        name: np.broadcast_to(values, row_count)
        for name, values in operator.get_sort_columns(row).items()
    }
    for name in operator.payload_keys:
        key_columns = to_double_pair([pa.array(_Subgroups.from_row(row, [name]).subgroup_ids)])
        columns.update(zip(get_key_column_names(name), key_columns, strict=True))
    if (row.weight != 1).any():
        columns["weight"] = row.weight
    if subgroups is None:
        return ThresholdCounts(sort_rows(columns))
    return ThresholdCounts(sort_rows(columns, subgroups.subgroup_ids, subgroups.subgroup_count))
