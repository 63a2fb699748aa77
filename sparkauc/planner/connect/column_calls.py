"""Finds the metric calls among the Column expressions of one relation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import Column, SparkSession, Window
from pyspark.sql import functions as F

from sparkauc.core.spec.registry import resolve_overload
from sparkauc.execution.sql.udfs import create_finalizer_udf, find_tagged_metric
from sparkauc.planner.connect import client
from sparkauc.planner.connect.client import Message, ProtoExpression
from sparkauc.planner.connect.context import RewriteContext
from sparkauc.planner.connect.safe_path import CallSite
from sparkauc.planner.connect.size_limits import create_buffered_rows_udf
from sparkauc.planner.connect.sql_calls import TextCall, find_calls
from sparkauc.planner.connect.sql_text import SqlText

_FUNCTION_FIELDS = "unresolved_function", "call_function", "common_inline_user_defined_function"


def get_function(expression: ProtoExpression) -> Message:
    """Return the message with `function_name` and `arguments`, or None if this is not a call."""
    field = expression.WhichOneof("expr_type")
    return getattr(expression, field) if field in _FUNCTION_FIELDS else None


class ColumnCall(CallSite[Column]):
    """A metric call that is a Column expression."""

    def __init__(self, spark: SparkSession, expression: ProtoExpression, metric: str) -> None:
        """`expression` is the call, or a window expression over it."""
        self._spark, self.expression = spark, expression
        self.window = expression.window if expression.HasField("window") else None
        self._function: Any = get_function(
            self.window.window_function if self.window else expression
        )
        self.is_distinct: bool = getattr(self._function, "is_distinct", False)
        super().__init__(metric, self._function.function_name.lower())
        resolve_overload(metric, ["null"] * len(self._function.arguments))

    def get_arguments(self) -> list[Column]:
        return [*map(client.to_column, self._function.arguments)]

    def get_source_texts(self) -> list[str]:
        return [
            argument.unresolved_attribute.unparsed_identifier
            for argument in self._function.arguments
        ]

    def parse(self, sql: str) -> Column:
        return F.expr(sql)

    def call(self, function: str, *arguments: Column) -> Column:
        return client.to_column(self._build_function(function, arguments))

    def aggregate(self, function: str, *arguments: Column) -> Column:
        expression = self._build_function(function, arguments)
        expression.unresolved_function.is_distinct = self.is_distinct
        if self.window:
            windowed = client.copy_message(self.expression)
            windowed.window.window_function.CopyFrom(expression)
            expression = windowed
        return client.to_column(expression)

    def finalize(self, *arguments: Column) -> Column:
        return create_finalizer_udf(self.metric)(*arguments)

    def count_buffered_rows(self, row_count: Column) -> Column:
        return create_buffered_rows_udf()(row_count)

    def build_first_in_partition(self, value: Column, keys: Sequence[Column]) -> Column:
        return F.first(value).over(Window.partitionBy(*keys))

    def build_greater_than(self, value: Column, limit: int) -> Column:
        return value > limit

    def has_subquery(self) -> bool:
        for expression in client.find_expressions(self.expression):
            sql = SqlText(expression.expression_string.expression)
            if expression.HasField("subquery_expression") or sql.has_query(sql.span):
                return True
        return False

    def build_safe_expression(self, max_rows: int) -> Column:
        if not self.window:
            return self.build_collected(max_rows)
        windowed = client.copy_message(self.expression)
        function: Any = get_function(windowed.window.window_function)
        keys = [*map(client.to_column, self.window.partition_spec)]
        # Spark splits the partitions of a Python window aggregate by the bytes of their keys.
        first_keys = [self.build_first_in_partition(key, keys) for key in keys]
        targets = [*function.arguments, *windowed.window.partition_spec]
        replacements = [*self.build_window_arguments(), *first_keys]
        for target, column in zip(targets, replacements, strict=True):
            target.CopyFrom(client.to_expression(self._spark, column))
        return client.to_column(windowed)

    def _build_function(self, name: str, arguments: Sequence[Column]) -> ProtoExpression:
        expression = client.proto.Expression()
        expression.unresolved_function.function_name = name
        for argument in arguments:
            expression.unresolved_function.arguments.add().CopyFrom(
                client.to_expression(self._spark, argument)
            )
        return expression


type AnyCall = ColumnCall | TextCall


@dataclass(frozen=True)
class LocatedCall:
    """A metric call and the protobuf expression to replace for it."""

    call: AnyCall
    expression: ProtoExpression
    """The call itself, or the SQL string that contains it."""

    @property
    def is_aggregate(self) -> bool:
        """Whether it aggregates the rows of this relation, and not a window or a subquery."""
        is_in_subquery = isinstance(self.call, TextCall) and self.call.is_in_subquery
        return not self.call.window and not is_in_subquery


def locate_calls(context: RewriteContext, message: Message) -> list[LocatedCall]:
    """Return the calls of `message` in a fixed order, each after those in its arguments."""
    located: list[LocatedCall] = []
    expressions = client.find_expressions(message)
    window_functions = {
        id(node.window.window_function) for node in expressions if node.HasField("window")
    }
    for expression in reversed(expressions):
        if text := expression.expression_string.expression:
            calls = find_calls(SqlText(text), context.resolve_function, is_expression=True)
            located += [LocatedCall(call, expression) for call in calls]
        elif id(expression) not in window_functions:
            is_window = expression.HasField("window")
            function = expression.window.window_function if is_window else expression
            if metric := _find_metric(context, function):
                call = ColumnCall(context.spark, expression, metric)
                located.append(LocatedCall(call, expression))
    return located


def parse_window_functions(context: RewriteContext, message: Message) -> None:
    """Turn the SQL text of each `F.expr("auc(...)").over(window)` into a Column call, in place."""
    for expression in client.find_expressions(message):
        if not expression.HasField("window"):
            continue
        function = expression.window.window_function
        sql = SqlText(function.expression_string.expression)
        span = sql.span
        while (
            span and sql.get_keyword(span.start) == "(" and sql.tokens[span.start].stop == span.stop
        ):
            span = sql.get_contents(span.start)
        for call in find_calls(sql, context.resolve_function, is_expression=True):
            if call.span == span and not call.window:
                function.unresolved_function.function_name = call.name
                function.unresolved_function.is_distinct = call.is_distinct
                for argument in call.apply_filter(call.get_arguments()):
                    function.unresolved_function.arguments.add().expression_string.expression = (
                        argument
                    )


def _find_metric(context: RewriteContext, expression: ProtoExpression) -> str | None:
    function = get_function(expression)
    if function is None or any(
        argument.HasField("unresolved_star") for argument in function.arguments
    ):
        return None
    if expression.HasField("common_inline_user_defined_function"):
        return find_tagged_metric(function.python_udf.command)
    return context.resolve_function(function.function_name)


def replace_calls(
    spark: SparkSession, calls: Sequence[LocatedCall], build: Callable[[int, Any], Column | str]
) -> None:
    """Replace each call by `build(index, call)`. That may be SQL text for a call of either kind."""
    for index, located in enumerate(calls):
        if isinstance(located.call, TextCall):
            located.call.sql.replace(located.call.span, partial(build, index, located.call))  # type: ignore[arg-type]
    for index, located in enumerate(calls):
        if isinstance(located.call, TextCall):
            located.expression.expression_string.expression = located.call.sql.render_all()
        else:
            replacement = build(index, located.call)
            column = F.expr(replacement) if isinstance(replacement, str) else replacement
            located.expression.CopyFrom(client.to_expression(spark, column))
