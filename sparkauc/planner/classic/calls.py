"""Validates and binds the metric calls in Catalyst expressions."""

import re
from dataclasses import dataclass
from functools import partial

from pyspark.sql import SparkSession

from sparkauc.core.spec.binding import (
    BoundArguments,
    apply_filter,
    bind_arguments,
    bind_to_overload,
)
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.registry import NAMED_ARGUMENTS_MESSAGE
from sparkauc.errors import InputError
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.execution.sql.type_categories import get_type_category
from sparkauc.planner.classic import constants
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.adapters import Adapters
from sparkauc.planner.classic.jvm.bridge import Expression, from_seq
from sparkauc.planner.classic.plan_cache import InputProjection

_MAX_SOURCE_TEXT_LENGTH = 80


def validate_arguments(metric: str, arguments: list[Expression]) -> None:
    """Reject invalid `arguments` during analysis, so that the error is raised at the call site."""
    if any(argument.nodeName() == "NamedArgumentExpression" for argument in arguments):
        raise InputError(NAMED_ARGUMENTS_MESSAGE)
    bound = bind_arguments(metric, arguments, _get_type_category)
    for parameter_name, value in bound.constants.items():
        if not constants.is_constant(value):
            raise _create_non_constant_error(bound.overload, parameter_name, value)
    # A scalar subquery has a value only once the query is planned.
    if all(value.foldable() for value in bound.constants.values()):
        bound.create_metric(_evaluate_literal).get_column_parameters(bound.columns)


def _get_type_category(expression: Expression) -> str:
    return get_type_category(catalyst.get_data_type(expression))


def _evaluate_literal(expression: Expression) -> object:
    return expression.eval(None)


def _create_non_constant_error(
    overload: type[Metric], parameter_name: str, value: Expression
) -> InputError:
    return InputError(
        f"in {overload.format_signature()}, {parameter_name} must be a constant or a scalar "
        f"subquery, but it is {_format_expression(value)}. Check the order of the arguments."
    )


def _format_expression(expression: Expression) -> str:
    return re.sub(r"#\d+L?", "", expression.toString())[:_MAX_SOURCE_TEXT_LENGTH]


@dataclass(frozen=True)
class CallBinder:
    """Binds the calls of one query. A call is an AggregateExpression of a placeholder."""

    spark: SparkSession
    adapters: Adapters

    def find_placeholders(self, expression: Expression) -> list[Expression]:
        return [node for node in catalyst.walk_tree(expression) if self.get_metric_name(node)]

    def get_metric_name(self, expression: Expression) -> str | None:
        if expression.nodeName() != "AggregateExpression":
            return None
        return self.adapters.get_metric_name(expression.aggregateFunction())

    def bind_call(self, call: Expression, inputs: InputProjection, output: str) -> MetricCall:
        """Return `call` as a `MetricCall` named `output`, and add its columns to `inputs`."""
        overload, arguments = self.resolve_arguments(call)
        bound = bind_to_overload(overload, arguments)
        originals = self._bind_original_arguments(call, overload).columns
        return MetricCall(
            bound.create_metric(_evaluate_literal),
            {name: inputs.add_expression(value) for name, value in bound.columns.items()},
            output,
            bool(call.isDistinct()),
            {name: _format_expression(original) for name, original in originals.items()},
        )

    def resolve_arguments(self, call: Expression) -> tuple[type[Metric], list[Expression]]:
        """Return the overload and the arguments, with literal constants and FILTER applied."""
        children, condition = from_seq(call.aggregateFunction().children()), call.filter()
        bound = bind_arguments(str(self.get_metric_name(call)), children, _get_type_category)
        overload, by_name = bound.overload, dict(bound.columns)
        for name, value in bound.constants.items():
            if not constants.is_constant(value):  # The optimizer has moved it into a projection.
                value = self._bind_original_arguments(call, overload).constants[name]
            if not constants.is_constant(value):
                raise _create_non_constant_error(overload, name, value)
            by_name[name] = constants.evaluate_to_literal(
                self.spark, value, self.adapters.get_current_query
            )
        arguments = [by_name[parameter.name] for parameter in overload.parameters[: len(children)]]
        if condition.isDefined():
            nullify = partial(catalyst.build_value_or_null, condition.get())
            arguments = apply_filter(overload, arguments, nullify, lambda value: value.foldable())
        return overload, arguments

    def _bind_original_arguments(
        self, call: Expression, overload: type[Metric]
    ) -> BoundArguments[Expression]:
        originals = self.adapters.get_original_arguments(call.aggregateFunction())
        return bind_to_overload(overload, originals)
