"""Evaluates constant arguments: expressions that read no column, such as a scalar subquery."""

from collections.abc import Callable

from pyspark.sql import SparkSession

from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import Expression, Plan


def is_constant(expression: Expression) -> bool:
    reads_rows = expression.references().nonEmpty() or any(
        node.nodeName() == "OuterReference" for node in catalyst.walk_tree(expression)
    )
    return bool(expression.deterministic()) and not reads_rows


def evaluate_to_literal(
    spark: SparkSession, expression: Expression, get_query: Callable[[], Plan]
) -> Expression:
    """Evaluate `expression`, and return its value as a string literal.

    A subquery runs as a job, and may read the CTEs of the plan that `get_query` returns.
    """
    if expression.foldable():
        value = expression.eval(None)
    else:
        scalar_query = catalyst.build_scalar_query(expression, get_query())
        [[value]] = catalyst.to_frame(spark, scalar_query).collect()
    return catalyst.create_literal(None if value is None else str(value))
