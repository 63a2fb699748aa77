"""The Python side of the optimizer rule, which replaces each placeholder aggregate by a plan."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from sparkauc.core.spec.registry import METRICS
from sparkauc.errors import InputError
from sparkauc.execution.code_archive import distribute_package
from sparkauc.execution.sql.udfs import to_spark_type
from sparkauc.planner.classic.aggregate import plan_aggregate
from sparkauc.planner.classic.calls import CallBinder, validate_arguments
from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.adapters import Adapters, register_function
from sparkauc.planner.classic.jvm.bridge import (
    Expression,
    Plan,
    get_active_session,
    get_gateway,
    to_map,
    to_seq,
)
from sparkauc.planner.classic.observe import plan_observation
from sparkauc.planner.classic.plan_cache import PlanCache
from sparkauc.planner.classic.sequential_fallback import plan_sequential_fallback
from sparkauc.planner.classic.window import plan_window
from sparkauc.planner.fallback import warn_about_fallback
lazy from sparkauc.planner.classic.jvm.api_errors import JVM_API_ERRORS

# Set only by `register(planner=False)`. It is a setting so that a stream's session inherits it.
PLANNER_ENABLED_KEY = "spark.sparkauc.planner"

_lock = threading.Lock()


def install_planner(spark: SparkSession) -> Planner:
    """Add the optimizer rule to `spark`, and return the planner.

    Raise one of `JVM_API_ERRORS` if this build of Spark lacks an API that placeholders require.
    """
    with _lock:
        planner = _get_planner(get_gateway())
        planner.install_rule(spark)
    return planner


@cache
def _get_planner(_gateway: Any) -> Planner:
    return Planner()


def _remove_metric_pruning_filters(plan: Plan) -> Plan:
    """Return `plan` without the dynamic partition filters that would compute a metric twice.

    Such a filter only saves I/O, since its join drops the same rows. Spark assumes that its
    subquery is deterministic, but the engine's plan is marked as nondeterministic.
    """
    filters = [
        node
        for subplan in catalyst.list_plan_and_subqueries(plan)
        if catalyst.contains_pattern(subplan, "DYNAMIC_PRUNING_SUBQUERY")
        for node in catalyst.walk_tree(subplan)
        if node.nodeName() == "Filter"
    ]
    replacements = [
        (expression, catalyst.create_literal(True))
        for node in filters
        for expression in catalyst.walk_tree(node.condition())
        if expression.nodeName() == "DynamicPruningSubquery"
        and not expression.plan().deterministic()
    ]
    return (
        plan.transformAllExpressionsWithSubqueries(to_map(replacements)) if replacements else plan
    )


class Planner:
    """Validates and replaces the placeholders in the queries of all sessions."""

    def __init__(self) -> None:
        self.adapters = Adapters(self)
        self._plan_cache = PlanCache()
        self._is_fallback_verified = False

    def install_rule(self, spark: SparkSession) -> None:
        if not self._is_fallback_verified:
            # Verify the last fallback first: replacing a placeholder by a Python aggregate.
            query = spark.range(1).agg(self.create_column(spark, "auc", [F.col("id"), F.col("id")]))
            binder = CallBinder(get_active_session(), self.adapters)
            plan_sequential_fallback(catalyst.get_analyzed_plan(query), binder)
            self._is_fallback_verified = True
        self.adapters.add_rule(spark)

    def register_metric(self, spark: SparkSession, metric: str, name: str) -> None:
        register_function(spark, name, self._get_function_builder(spark, metric, name))

    def create_column(
        self, spark: SparkSession, metric: str, arguments: Sequence[Column]
    ) -> Column:
        expressions = to_seq(map(catalyst.to_expression, arguments))
        call = self._get_function_builder(spark, metric, metric).apply(expressions)
        return catalyst.to_column(call.toAggregateExpression())

    def _get_function_builder(self, spark: SparkSession, metric: str, name: str) -> Any:
        return self.adapters.get_function_builder(
            spark, metric, to_spark_type(METRICS[metric].result_type), name
        )

    def validate_call(self, metric: str, arguments: list[Expression]) -> None:
        try:
            validate_arguments(metric, arguments)
        except InputError:
            raise
        except JVM_API_ERRORS:
            # For example, Python cannot parse a type, or Spark cannot evaluate a constant before
            # optimization. `rewrite_node` validates the call again.
            return

    def rewrite_node(self, node: Plan) -> Plan:
        spark = get_active_session()
        distribute_package(spark)
        binder = CallBinder(spark, self.adapters)
        try:
            is_enabled = spark.conf.get(PLANNER_ENABLED_KEY, "true") != "false"
            match node.nodeName() if is_enabled else None:
                case "Aggregate":
                    return plan_aggregate(spark, node, binder, self._plan_cache)
                case "Window":
                    return plan_window(spark, node, binder)
                case "CollectMetrics":
                    return plan_observation(spark, node, binder)
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 - The fallback is exact after any failure.
            warn_about_fallback("a query cannot be planned in parallel", error)
        return plan_sequential_fallback(node, binder)

    def finalize_plan(self, query: Plan) -> Plan:
        try:
            return _remove_metric_pruning_filters(query)
        except (*JVM_API_ERRORS, RecursionError) as error:
            warn_about_fallback(
                "dynamic partition filters cannot be inspected",
                error,
                "a metric may be computed twice",
            )
            return query
