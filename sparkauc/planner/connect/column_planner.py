"""The parallel path for `agg`, `select` and `observe`, with its allowlist of expressions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkauc.execution.plan.aggregate import validate_streaming_calls
from sparkauc.execution.plan.inline import build_inline_sql, can_inline
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.planner.connect import client
from sparkauc.planner.connect.aggregate_rewrite import (
    KeySets,
    ResultLookup,
    UnboundCall,
    expand_cube,
    expand_rollup,
    require_order_insensitive,
    require_valid_plan,
    share_input,
)
from sparkauc.planner.connect.client import Message, ProtoExpression, Relation
from sparkauc.planner.connect.column_calls import AnyCall, get_function, locate_calls, replace_calls
from sparkauc.planner.connect.context import Purpose, RewriteContext
from sparkauc.planner.connect.input_analysis import analyze_input, has_unrepeatable_call
from sparkauc.planner.connect.sql_calls import TextCall
from sparkauc.planner.connect.sql_text import SqlText
from sparkauc.planner.fallback import UnsupportedPlanError

_OUTPUT_FIELDS = {
    "aggregate": "aggregate_expressions",
    "project": "expressions",
    "collect_metrics": "metrics",
}
# The kinds of expression whose meaning does not change when the input gets more columns.
_KNOWN_EXPRESSIONS = {
    *("literal", "unresolved_attribute", "unresolved_extract_value", "update_fields", "alias"),
    *("unresolved_function", "call_function", "common_inline_user_defined_function", "cast"),
    *("lambda_function", "unresolved_named_lambda_variable", "named_argument_expression"),
    *("window", "sort_order", "expression_string"),
}


def get_outputs(relation: Relation) -> Sequence[ProtoExpression]:
    """Return the output expressions of a relation that can aggregate, and none of any other."""
    kind = relation.WhichOneof("rel_type")
    return getattr(getattr(relation, kind), _OUTPUT_FIELDS[kind]) if kind in _OUTPUT_FIELDS else []


class ColumnPlanner:
    """Rewrites the metric calls of one relation to the parallel path."""

    def __init__(
        self, context: RewriteContext, relation: Relation, readers: Sequence[Relation]
    ) -> None:
        """`readers` are the relations above `relation` that may read the columns of its input."""
        self._context, self._spark, self._readers = context, context.spark, readers
        self._relation = client.copy_message(relation)
        self._kind = relation.WhichOneof("rel_type")
        self._node = getattr(self._relation, self._kind)
        self._prefix = f"sparkauc_{relation.common.plan_id}"
        self._inputs: dict[str, Column] = {}
        self._input_names: dict[bytes, str] = {}

    def plan(self, build_safe: Callable[[int, Any], Column | str]) -> Relation:
        """Return the rewritten relation, or raise UnsupportedPlanError or AnalysisException."""
        located_calls = locate_calls(self._context, self._relation)
        self._require_known_expressions()
        if not all(located.is_aggregate or located.call.window for located in located_calls):
            raise UnsupportedPlanError("it has a metric in a subquery within a Column")
        unbound = {
            located.call: self._add_arguments(located.call)
            for located in located_calls
            if located.is_aggregate
        }
        source = client.to_frame(self._spark, self._node.input)
        inputs = self._select_inputs(source)
        types = {field.name: field.dataType for field in inputs.schema}
        bound = {
            call: call.bind(types, f"value{index}", self._evaluate_constant)
            for index, call in enumerate(dict.fromkeys(unbound.values()))
        }
        is_streaming = inputs.isStreaming
        result_sql = {
            call.output: build_inline_sql(call, types, is_streaming)
            for call in bound.values()
            if can_inline(call, types)
        }
        rows = self._select_inputs(source, "*")
        if joined_calls := [call for call in bound.values() if call.output not in result_sql]:
            validate_streaming_calls(inputs, joined_calls)
            if is_streaming or self._kind == "collect_metrics":
                raise UnsupportedPlanError(
                    f"{joined_calls[0].metric.name} cannot be computed as sums over the rows"
                )
            metric_names = {located.call.name for located in located_calls}
            rows, lookup = self._join_results(source, inputs, joined_calls, metric_names)
            result_sql |= {
                call.output: lookup.build_result_sql(call.output, {}) for call in joined_calls
            }

        def build_replacement(index: int, call: AnyCall) -> Column | str:
            if call in unbound:
                return result_sql[bound[unbound[call]].output]
            return build_safe(index, call)

        replace_calls(self._spark, located_calls, build_replacement)
        self._node.input.CopyFrom(client.to_relation(rows))
        result = client.to_frame(self._spark, self._relation)
        result = result.drop(*self._inputs) if self._kind == "collect_metrics" else result
        require_valid_plan(result, is_streaming)
        return client.to_relation(result)

    def _require_known_expressions(self) -> None:
        if self._kind not in _OUTPUT_FIELDS:
            raise UnsupportedPlanError(f"it has a metric in a {self._kind} operation")
        expressions = client.find_expressions(self._relation)
        count_stars = filter(_is_count_star, expressions)
        star_ids = {id(count.unresolved_function.arguments[0]) for count in count_stars}
        for expression in expressions:
            if id(expression) in star_ids:
                continue
            kind = expression.WhichOneof("expr_type")
            sql = SqlText(expression.expression_string.expression)
            if kind not in _KNOWN_EXPRESSIONS or sql.has_star(sql.span):
                raise UnsupportedPlanError(f"it has a * or another expression of kind {kind}")

    def _add_arguments(self, call: AnyCall) -> UnboundCall:
        if isinstance(call, TextCall):
            source_texts = call.get_arguments()
            arguments = [*map(F.expr, call.apply_filter(source_texts))]
        else:
            source_texts, arguments = call.get_source_texts(), call.get_arguments()
        columns = tuple(
            self._add_input(client.to_expression(self._spark, argument)) for argument in arguments
        )
        return UnboundCall(call.metric, columns, tuple(source_texts), call.is_distinct)

    def _add_input(self, expression: ProtoExpression) -> str:
        """Return the input column for `expression`. Equal ones share a column, and so a sort."""
        identity = client.copy_message(expression)
        for node in client.find_expressions(identity):
            node.ClearField("common")  # It contains the call site in the user's code.
        name = self._input_names.setdefault(
            identity.SerializeToString(deterministic=True),
            f"{self._prefix}_input{len(self._inputs)}",
        )
        self._inputs.setdefault(name, client.to_column(expression))
        return name

    def _select_inputs(self, source: DataFrame, *other_columns: str) -> DataFrame:
        return source.select(
            *other_columns, *(column.alias(name) for name, column in self._inputs.items())
        )

    def _evaluate_constant(self, name: str) -> object:
        return self._spark.range(1).select().select(self._inputs[name]).collect()[0][0]

    def _join_results(
        self,
        source: DataFrame,
        inputs: DataFrame,
        calls: Sequence[MetricCall],
        metric_names: set[str],
    ) -> tuple[DataFrame, ResultLookup]:
        key_sets = self._add_keys()
        inputs = self._select_inputs(source) if any(key_sets) else inputs
        analysis = analyze_input(inputs)
        names = (
            name for output in get_outputs(self._relation) for name in _find_function_names(output)
        )
        require_order_insensitive(analysis, (name for name in names if name not in metric_names))
        rows = self._select_inputs(source, "*")
        if not analysis.is_repeatable:
            # Spark cannot prune a shared input, and a malformed column would drop rows.
            readers = self._relation, *self._readers
            referenced = {name for reader in readers for name in _find_column_names(reader)}
            unused = [
                name
                for name in source.columns
                if name.isidentifier() and name.lower() not in referenced
            ]
            rows = share_input(self._context, rows.drop(*unused) if unused else rows, analysis)
        self._group_by_input_columns(source)
        may_scan = analysis.is_repeatable and self._context.purpose is Purpose.EXECUTE
        lookup = ResultLookup(rows, inputs.schema, key_sets, calls, self._prefix, may_scan)
        return lookup.join_to(rows), lookup

    def _add_keys(self) -> KeySets:
        if self._kind != "aggregate":
            return [()]
        node, group_types = self._node, client.proto.Aggregate
        keys = [*map(self._add_input, node.grouping_expressions)]
        match node.group_type:
            case group_types.GROUP_TYPE_GROUPBY:
                return [tuple(keys)]
            case group_types.GROUP_TYPE_PIVOT:
                return [(*keys, self._add_input(node.pivot.col))]
            case group_types.GROUP_TYPE_ROLLUP:
                return expand_rollup([(key,) for key in keys])
            case group_types.GROUP_TYPE_CUBE:
                return expand_cube([(key,) for key in keys])
            case group_types.GROUP_TYPE_GROUPING_SETS:
                return [
                    tuple(map(self._add_input, key_set.grouping_set))
                    for key_set in node.grouping_sets
                ]
        raise UnsupportedPlanError("it has an unknown kind of grouping")

    def _group_by_input_columns(self, source: DataFrame) -> None:
        """Replace each grouping key that must be evaluated only once by its input column.

        A second evaluation of `window` would multiply the rows, and of `rand` would change keys.
        """
        for key in self._relation.aggregate.grouping_expressions:
            names = list(_find_function_names(key))
            has_udf = any(
                node.HasField("common_inline_user_defined_function")
                for node in client.find_expressions(key)
            )
            is_unrepeatable = any(has_unrepeatable_call(f"{name}(") for name in names)
            if has_udf or "window" in names or is_unrepeatable:
                [column_name] = source.select(client.to_column(key)).columns
                column = F.col(self._add_input(key)).alias(column_name)
                key.CopyFrom(client.to_expression(self._spark, column))


def _is_count_star(expression: ProtoExpression) -> bool:
    function = expression.unresolved_function
    if function.function_name != "count" or function.is_distinct or len(function.arguments) != 1:
        return False
    [argument] = function.arguments
    return argument.HasField("unresolved_star") and not argument.unresolved_star.ListFields()


def _find_function_names(message: Message) -> Iterator[str]:
    for expression in client.find_expressions(message):
        sql = SqlText(expression.expression_string.expression)
        yield from sql.find_function_names(sql.span)
        if (function := get_function(expression)) is not None:
            yield function.function_name.lower()


def _find_column_names(message: Message) -> Iterator[str]:
    """Yield every name that may be a column, in lower case."""
    for expression in client.find_expressions(message):
        identifier = expression.unresolved_attribute.unparsed_identifier
        sql = SqlText(identifier or expression.expression_string.expression)
        yield from (token.name for token in sql.tokens)
