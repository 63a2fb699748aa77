"""Rewrites the metrics of `DataFrame.observe` into built-in `sum` aggregates."""

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sparkauc.errors import InputError
from sparkauc.execution.plan.aggregate import build_native_sql, is_native
from sparkauc.execution.sql.arguments import ArgumentPlan
from sparkauc.planner.classic.calls import CallBinder
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import Plan, copy_node, from_seq, to_seq
from sparkauc.planner.classic.plan_cache import InputProjection, substitute_input

_METRICS_INDEX, _CHILD_INDEX = 1, 2


def plan_observation(spark: SparkSession, node: Plan, binder: CallBinder) -> Plan:
    inputs, child, metrics = InputProjection(), node.child(), from_seq(node.metrics())
    input_attributes = {
        inputs.add_expression(attribute): attribute for attribute in from_seq(child.output())
    }
    placeholders = [call for metric in metrics for call in binder.find_placeholders(metric)]
    calls = [
        binder.bind_call(placeholder, inputs, f"value{index}")
        for index, placeholder in enumerate(placeholders)
    ]
    for call in calls:
        if not is_native(call):
            raise InputError(
                f"{call.metric.name} has to sort or regroup the rows, which observe cannot do. "
                "Observe an additive metric such as logloss, or use agg or evaluate."
            )
    input_plan = inputs.build_plan(child)
    arguments = ArgumentPlan(inputs.create_stub_frame(spark, input_plan)[0], calls)
    sums = [F.expr(build_native_sql(arguments, call)) for call in calls]
    template = catalyst.run_optimizer(arguments.build_validated_frame().observe("sparkauc", *sums))

    # The user's other metrics read the original attributes, and the sums read the template's.
    rows = substitute_input(template.child(), input_plan)
    attributes = {attribute.name(): attribute for attribute in from_seq(rows.output())}
    original_aliases = [
        catalyst.create_alias(attributes[name], original.name(), original.exprId())
        for name, original in input_attributes.items()
    ]
    rows = catalyst.create_project([*original_aliases, *attributes.values()], rows)
    native_calls = (alias.child() for alias in from_seq(template.metrics()))
    replacements = list(zip(placeholders, native_calls, strict=True))
    metrics = [catalyst.replace_nodes(metric, replacements) for metric in metrics]
    observed = copy_node(node, {_METRICS_INDEX: to_seq(metrics), _CHILD_INDEX: rows})
    return catalyst.create_project(from_seq(node.output()), observed)
