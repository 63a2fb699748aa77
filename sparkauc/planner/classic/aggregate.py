"""Rewrites an Aggregate node that has metric calls into the engine's plan."""

from dataclasses import dataclass, field
from functools import partial

from pyspark.sql import SparkSession

from sparkauc.execution.plan.aggregate import BuiltinAggregates, group_by, is_native
from sparkauc.execution.plan.inputs import InputProperties
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.planner.classic.calls import CallBinder
from sparkauc.planner.classic.input_analysis import inspect_plan
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import Expression, Plan, from_seq
from sparkauc.planner.classic.plan_cache import InputProjection, PlanCache, substitute_input

# Spark's aggregates whose result is known not to depend on the order of the rows.
_ORDER_INSENSITIVE_AGGREGATES = {
    *("Average", "Count", "Max", "Min", "Sum", "HyperLogLogPlusPlus", "Percentile"),
    *("StddevPop", "StddevSamp", "VariancePop", "VarianceSamp", "Corr"),
}


@dataclass
class _AggregateSpec:
    """The keys and aggregate expressions of an Aggregate. Output names identify the expressions."""

    inputs: InputProjection
    keys: list[str]
    metric_calls: list[MetricCall] = field(default_factory=list)
    count_outputs: list[str] = field(default_factory=list)
    """The outputs that are `count(*)`."""
    other_aggregates: dict[str, tuple[Expression, list[tuple[Expression, str]]]] = field(
        default_factory=dict
    )
    """The expression, and each of its leaves with the name of the input column."""
    python_outputs: list[str] = field(default_factory=list)
    is_order_sensitive: bool = False

    def add_aggregate(self, output: str, expression: Expression, binder: CallBinder) -> None:
        function_name = expression.aggregateFunction().nodeName()
        if binder.get_metric_name(expression):
            self.metric_calls.append(binder.bind_call(expression, self.inputs, output))
        elif function_name == "Count" and expression.sql() == "count(1)":
            self.count_outputs.append(output)
        else:
            if function_name == "PythonUDAF":
                self.python_outputs.append(output)
                # Only Spark's rewrite of DISTINCT gives it a filter, which the keys already imply.
                expression = catalyst.remove_filter(expression)
            self.other_aggregates[output] = expression, self.inputs.add_leaves(expression)
            self.is_order_sensitive |= function_name not in _ORDER_INSENSITIVE_AGGREGATES


def plan_aggregate(spark: SparkSession, node: Plan, binder: CallBinder, cache: PlanCache) -> Plan:
    keys, aggregates, results = catalyst.split_aggregate(node)
    inputs = InputProjection()
    key_names = [
        inputs.add_expression(key.child() if key.nodeName() == "Alias" else key) for key in keys
    ]
    outputs = [f"value{index}" for index in range(len(aggregates))]
    spec = _AggregateSpec(inputs, list(dict.fromkeys(key_names)))
    for output, aggregate in zip(outputs, aggregates, strict=True):
        spec.add_aggregate(output, aggregate, binder)

    child = node.child() if spec.is_order_sensitive else _remove_ordering(node.child())
    input_plan, properties = inputs.build_plan(child), InputProperties()
    needs_python = spec.python_outputs or not all(map(is_native, spec.metric_calls))
    if needs_python and not input_plan.isStreaming():
        input_plan, properties = inspect_plan(spark, input_plan)
    build_template = partial(_build_template, spark, spec, input_plan, properties)
    if spec.other_aggregates:  # The SQL of an arbitrary expression is not a unique cache key.
        template = build_template()
    else:
        cache_key = _build_cache_key(spark, spec, input_plan, properties)
        template = cache.get_or_build(cache_key, build_template)
    result_plan = substitute_input(template, input_plan)

    attributes = {attribute.name(): attribute for attribute in from_seq(result_plan.output())}
    values = [attributes[name] for name in (*key_names, *outputs)]
    originals = [key.toAttribute() for key in keys]
    originals += [aggregate.resultAttribute() for aggregate in aggregates]
    aliased_plan = catalyst.alias_as_attributes(values, originals, result_plan)
    return catalyst.create_project(results, aliased_plan)


def _build_cache_key(
    spark: SparkSession, spec: _AggregateSpec, input_plan: Plan, properties: InputProperties
) -> object:
    return (
        input_plan.schema().json(),
        input_plan.isStreaming(),
        properties,
        catalyst.serialize_session_config(spark),
        tuple(spec.keys),
        tuple(spec.count_outputs),
        *map(_serialize_call, spec.metric_calls),
        *spec.inputs.get_constants_sql(),
    )


def _serialize_call(call: MetricCall) -> str:
    metric = type(call.metric), call.metric.constants
    return repr((*metric, call.columns, call.output, call.is_distinct, call.source_texts))


def _build_template(
    spark: SparkSession, spec: _AggregateSpec, input_plan: Plan, properties: InputProperties
) -> Plan:
    frame, attributes = spec.inputs.create_stub_frame(spark, input_plan)
    columns = {}
    for output, (expression, leaves) in spec.other_aggregates.items():
        replacements = [(leaf, attributes[name]) for leaf, name in leaves]
        columns[output] = catalyst.to_column(catalyst.replace_nodes(expression, replacements))
    python_columns = {output: columns.pop(output) for output in spec.python_outputs}
    builtin_aggregates = BuiltinAggregates(
        spec.count_outputs, columns, python_columns, spec.is_order_sensitive
    )
    result = group_by(
        frame, spec.keys, spec.metric_calls, lambda rows: (rows, properties), builtin_aggregates
    )
    return catalyst.run_optimizer(result)


def _remove_ordering(plan: Plan) -> Plan:
    """Return `plan` without the ORDER BY, SORT BY and DISTRIBUTE BY that Hivemall's `auc` needs."""
    name = plan.nodeName()
    if name in ("Sort", "RepartitionByExpression"):
        return _remove_ordering(plan.child())
    if name in ("Project", "Filter", "Expand") and plan.deterministic():
        return catalyst.replace_children(plan, [_remove_ordering(plan.child())])
    return plan
