"""Compiles an additive metric to one SQL expression, for a query that allows no new column."""

from collections.abc import Mapping

from pyspark.sql import types as T

from sparkauc.core.spec.operators import SumAggregate
from sparkauc.core.spec.validation import decode_arguments
from sparkauc.execution.sql.arguments import (
    MetricCall,
    build_formula_sql,
    get_labels_to_check,
    replace_row_weight,
)
from sparkauc.execution.sql.decoder import ExpressionDecoder, TypedSql, build_error_message_sql
from sparkauc.execution.sql.expressions import Sql, SqlOps, build_call, build_row_weight


def can_inline(call: MetricCall, types: Mapping[str, T.DataType]) -> bool:
    """Return whether `call` is one SumAggregate, without DISTINCT. SQL cannot unwrap a Vector."""
    has_vector = any(isinstance(types[name], T.UserDefinedType) for name in call.columns.values())
    is_one_sum = [*map(type, call.metric.get_operators())] == [SumAggregate]
    return is_one_sum and not call.is_distinct and not has_vector


def build_inline_sql(
    call: MetricCall,
    types: Mapping[str, T.DataType],
    is_streaming: bool,
    sql_by_column: Mapping[str, str] | None = None,
) -> str:
    """Return SQL for `call`. `sql_by_column` has the SQL to substitute for each column name."""
    arguments = {
        parameter: TypedSql(f"({sql_by_column[name]})" if sql_by_column else name, types[name])
        for parameter, name in call.get_columns_by_parameter().items()
    }
    decoded = decode_arguments(ExpressionDecoder(), arguments)
    # Every sum evaluates the weight first, so the weight evaluates the constraints.
    weight = build_row_weight(decoded.row)
    for constraint in reversed(decoded.constraints):
        source_text = call.source_texts.get(constraint.parameter.name)
        error = build_call("raise_error", Sql(build_error_message_sql(constraint, source_text)))
        weight = build_call("if", constraint.is_valid, weight, error)
    row = replace_row_weight(decoded.row, build_call("if", decoded.is_skipped, Sql("NULL"), weight))
    labels = get_labels_to_check(decoded, is_streaming)
    return f"({build_formula_sql(call, SqlOps(row.weight), row, labels)})"
