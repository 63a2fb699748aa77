"""Replaces placeholders by sequential Python aggregates, for calls without a parallel plan."""

from sparkauc.errors import InputError
from sparkauc.execution.sql.udfs import create_aggregate_udf
from sparkauc.planner.classic.calls import CallBinder
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import Expression, Plan, copy_node, from_seq, to_seq

# The indexes of constructor arguments in Spark's case classes.
_AGGREGATE_RESULTS_INDEX = 1
_WINDOW_EXPRESSIONS_INDEX, _WINDOW_PARTITION_INDEX, _WINDOW_ORDER_INDEX, _WINDOW_CHILD_INDEX = (
    range(4)
)


def plan_sequential_fallback(node: Plan, binder: CallBinder) -> Plan:
    name = node.nodeName()
    if name == "Aggregate":
        outputs = from_seq(node.aggregateExpressions())
        results = [_replace_placeholders(output, binder) for output in outputs]
        return copy_node(node, {_AGGREGATE_RESULTS_INDEX: to_seq(results)})
    if name != "Window":
        raise InputError(
            "without the planner, a metric must be in an aggregation or a window, but it is in "
            f"a {name} operator."
        )
    # Spark evaluates Python window functions in a separate node.
    metric_calls, builtin_calls = [], []
    for expression in from_seq(node.windowExpressions()):
        if binder.adapters.has_placeholder(expression):
            metric_calls.append(_replace_placeholders(expression, binder))
        else:
            builtin_calls.append(expression)
    if builtin_calls:
        child = copy_node(node, {_WINDOW_EXPRESSIONS_INDEX: to_seq(builtin_calls)})
    else:
        child = node.child()
    partition = from_seq(node.partitionSpec())
    if not all(map(catalyst.is_binary_stable, partition)):
        # That node compares keys by their bytes, so each row gets its partition's first key.
        first_keys = [
            catalyst.create_alias(catalyst.build_first_in_partition(key, partition), "key")
            for key in partition
        ]
        changes = {_WINDOW_EXPRESSIONS_INDEX: to_seq(first_keys), _WINDOW_ORDER_INDEX: to_seq([])}
        child = copy_node(node, {**changes, _WINDOW_CHILD_INDEX: child})
        partition = [key.toAttribute() for key in first_keys]
    changes = {
        _WINDOW_EXPRESSIONS_INDEX: to_seq(metric_calls),
        _WINDOW_PARTITION_INDEX: to_seq(partition),
    }
    return catalyst.create_project(
        from_seq(node.output()), copy_node(node, {**changes, _WINDOW_CHILD_INDEX: child})
    )


def _replace_placeholders(expression: Expression, binder: CallBinder) -> Expression:
    replacements = []
    for call in binder.find_placeholders(expression):
        overload, arguments = binder.resolve_arguments(call)
        if call.isDistinct():
            raise InputError(
                f"{overload.name} takes DISTINCT only in an aggregation that is planned."
            )
        bound_arguments = zip(overload.parameters, arguments, strict=False)
        for index, (parameter, argument) in enumerate(bound_arguments):
            if parameter.type_categories is None and not catalyst.is_binary_stable(argument):
                arguments[index] = catalyst.build_collation_key(argument)
        function = catalyst.call_python_aggregate(create_aggregate_udf(overload.name), arguments)
        python_call = catalyst.replace_children(catalyst.remove_filter(call), [function])
        replacements.append((call, python_call))
    return catalyst.replace_nodes(expression, replacements)
