"""Rewrites a Window node that has metric calls."""

from pyspark.sql import SparkSession

from sparkauc.execution.plan.aggregate import is_native
from sparkauc.execution.plan.inputs import InputProperties, can_rescan
from sparkauc.execution.plan.key_encoding import is_normalizable
from sparkauc.execution.plan.windows import Window, add_window_columns
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.planner.classic.calls import CallBinder
from sparkauc.planner.classic.input_analysis import inspect_plan
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import Expression, Plan, copy_node, from_seq, to_seq
from sparkauc.planner.classic.plan_cache import InputProjection, substitute_input
from sparkauc.planner.classic.sequential_fallback import plan_sequential_fallback

_EXPRESSIONS_INDEX, _CHILD_INDEX = 0, 3


def plan_window(spark: SparkSession, node: Plan, binder: CallBinder) -> Plan:
    inputs, child = InputProjection(), node.child()
    outputs = {
        inputs.add_expression(attribute): attribute for attribute in from_seq(child.output())
    }
    partition = tuple(map(inputs.add_expression, from_seq(node.partitionSpec())))
    order = tuple(
        (inputs.add_expression(key.child()), f"{key.direction().sql()} {key.nullOrdering().sql()}")
        for key in from_seq(node.orderSpec())
    )
    metric_calls: list[tuple[MetricCall, Window, Expression]] = []
    unplanned: list[Expression] = []
    for index, expression in enumerate(from_seq(node.windowExpressions())):
        if binder.adapters.has_placeholder(expression):
            windowed = expression.child()
            call = binder.bind_call(windowed.windowFunction(), inputs, f"value{index}")
            window = Window(partition, order, windowed.windowSpec().frameSpecification().sql())
            metric_calls.append((call, window, expression))
        else:
            unplanned.append(expression)

    input_plan, properties = inputs.build_plan(child), InputProperties()
    if not all(is_native(call) for call, _, _ in metric_calls):
        input_plan, properties = inspect_plan(spark, input_plan)
    frame, _ = inputs.create_stub_frame(spark, input_plan)
    planned = []
    for call, window, expression in metric_calls:
        can_join = can_rescan(frame, properties) and all(
            is_normalizable(frame.schema[key]) for key in window.keys
        )
        if not call.is_distinct and (is_native(call) or (window.has_shared_frames and can_join)):
            planned.append((call, window))
            outputs[call.output] = expression.toAttribute()
        else:
            unplanned.append(expression)

    if planned:
        template = catalyst.run_optimizer(add_window_columns(frame, planned, properties))
        result_plan = substitute_input(template, input_plan)
        attributes = {attribute.name(): attribute for attribute in from_seq(result_plan.output())}
        child = catalyst.alias_as_attributes(
            [attributes[name] for name in outputs], [*outputs.values()], result_plan
        )
    if unplanned:
        child = copy_node(node, {_EXPRESSIONS_INDEX: to_seq(unplanned), _CHILD_INDEX: child})
        if any(map(binder.adapters.has_placeholder, unplanned)):
            child = plan_sequential_fallback(child, binder)
    return catalyst.create_project(from_seq(node.output()), child)
