"""Reads and builds the plans and expressions of Catalyst, Spark's optimizer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.types import DataType, _parse_datatype_json_string

from sparkauc.planner.classic.jvm.bridge import (
    Expression,
    Plan,
    copy_node,
    from_seq,
    get_classic_class,
    get_gateway,
    get_java_class,
    get_scala_object,
    get_spark_class,
    to_map,
    to_option,
    to_seq,
)

_FILTER_INDEX = 3  # The index of `filter` in the constructor of AggregateExpression.

# Inspection


def walk_tree(tree: Plan | Expression) -> Iterator[Any]:
    yield tree
    for child in from_seq(tree.children()):
        yield from walk_tree(child)


def list_plan_and_subqueries(plan: Plan) -> list[Plan]:
    return [plan, *from_seq(plan.subqueriesAll())]


def contains_pattern(tree: Plan | Expression, pattern: str) -> bool:
    """Return whether `tree` matches `pattern`, the name of a value of Spark's TreePattern."""
    return bool(tree.containsPattern(_get_tree_pattern(get_gateway(), pattern)))


@cache
def _get_tree_pattern(_gateway: Any, name: str) -> Any:
    return getattr(get_spark_class("sql.catalyst.trees.TreePattern"), name)()


def split_aggregate(plan: Plan) -> tuple[list[Expression], list[Expression], list[Expression]]:
    """Return the keys and aggregate expressions of `plan`, and its results in terms of both."""
    parts = get_spark_class("sql.catalyst.planning.PhysicalAggregation").unapply(plan).get()
    return from_seq(parts._1()), from_seq(parts._2()), from_seq(parts._3())


def get_data_type(expression: Expression) -> DataType:
    return _parse_datatype_json_string(expression.dataType().json())


def get_optimized_plan(frame: DataFrame) -> Plan:
    return frame._jdf.queryExecution().optimizedPlan()


def serialize_session_config(spark: SparkSession) -> str:
    """Return every explicitly set session setting, including the application id, as text."""
    return str(spark._jsparkSession.sessionState().conf().getAllConfs().toString())


# Expressions


def create_alias(expression: Expression, name: str, expression_id: Any = None) -> Expression:
    if expression_id is None:
        expression_id = get_spark_class("sql.catalyst.expressions.NamedExpression").newExprId()
    empty_seq, none = _get_empty_seq_and_none(get_gateway())
    alias_class = get_spark_class("sql.catalyst.expressions.Alias")
    return alias_class(expression, name, expression_id, empty_seq, none, empty_seq)


@cache
def _get_empty_seq_and_none(_gateway: Any) -> tuple[Any, Any]:
    return to_seq([]), to_option(None)


def create_literal(value: object) -> Expression:
    return get_scala_object("sql.catalyst.expressions.Literal").apply(value)


def build_value_or_null(condition: Expression, value: Expression) -> Expression:
    null = get_spark_class("sql.catalyst.expressions.Literal")(None, value.dataType())
    return get_spark_class("sql.catalyst.expressions.If")(condition, value, null)


def remove_filter(aggregate: Expression) -> Expression:
    return copy_node(aggregate, {_FILTER_INDEX: to_option(None)})


def build_first_in_partition(value: Expression, partition: Sequence[Expression]) -> Expression:
    """Return `first(value) OVER (PARTITION BY partition)`."""
    package = "sql.catalyst.expressions"
    bounds = ("RowFrame", "UnboundedPreceding", "UnboundedFollowing")
    frame = get_spark_class(f"{package}.SpecifiedWindowFrame")(
        *(get_scala_object(f"{package}.{name}") for name in bounds)
    )
    window = get_spark_class(f"{package}.WindowSpecDefinition")(
        to_seq(partition), to_seq([]), frame
    )
    first = get_spark_class(f"{package}.aggregate.First")(value, False).toAggregateExpression()
    return get_spark_class(f"{package}.WindowExpression")(first, window)


def is_binary_stable(expression: Expression) -> bool:
    """Return whether equal values of `expression` have equal bytes. Collated strings do not."""
    row_utils = get_spark_class("sql.catalyst.util.UnsafeRowUtils")
    return bool(row_utils.isBinaryStable(expression.dataType()))


def build_collation_key(expression: Expression) -> Expression:
    """Return an expression whose bytes are equal where Spark finds `expression` equal."""
    return get_scala_object("sql.catalyst.expressions.CollationKey").injectCollationKey(expression)


def to_column(expression: Expression) -> Column:
    return Column(get_classic_class("ExpressionUtils").column(expression))


def to_expression(column: Column) -> Expression:
    return get_classic_class("ExpressionUtils").expression(column._jc)


def call_python_aggregate(udf: Any, arguments: Sequence[Expression]) -> Expression:
    """Return an aggregate function that calls `udf`, a result of `arrow_udf`, on `arguments`."""
    return udf._unwrapped._judf.builder(to_seq(arguments))


# Plans


def create_project(expressions: Sequence[Expression], child: Plan) -> Plan:
    return get_spark_class("sql.catalyst.plans.logical.Project")(to_seq(expressions), child)


def alias_as_attributes(
    values: Sequence[Expression], attributes: Sequence[Expression], plan: Plan
) -> Plan:
    """Return a Project of `values` over `plan`, with the names and ids of `attributes`."""
    pairs = zip(values, attributes, strict=True)
    aliases = [create_alias(value, target.name(), target.exprId()) for value, target in pairs]
    return create_project(aliases, plan)


def replace_children(tree: Any, children: Sequence[Any]) -> Any:
    return tree.withNewChildren(to_seq(children))


def replace_nodes(tree: Any, replacements: Iterable[tuple[Any, Any]]) -> Any:
    """Return the plan or expression `tree` with each (old, new) pair of `replacements` applied."""
    return tree.transformUp(to_map(replacements))


def build_scalar_query(expression: Expression, query: Plan) -> Plan:
    """Return a plan for `SELECT expression`, with the CTEs of `query` in scope."""
    package = "sql.catalyst.plans.logical"
    plan = create_project(
        [create_alias(expression, "value")], get_spark_class(f"{package}.OneRowRelation")()
    )
    subplans = list_plan_and_subqueries(query)
    ctes = [
        node
        for subplan in subplans
        for node in walk_tree(subplan)
        if node.nodeName() == "CTERelationDef"
    ]
    return get_spark_class(f"{package}.WithCTE")(plan, to_seq(ctes)) if ctes else plan


def to_frame(spark: SparkSession, plan: Plan) -> DataFrame:
    return DataFrame(get_classic_class("Dataset").ofRows(spark._jsparkSession, plan), spark)


def create_empty_frame(spark: SparkSession, schema: Any, is_streaming: bool = False) -> DataFrame:
    """Return an empty frame that is opaque to the optimizer, so that it is not pruned as empty."""
    empty_rdd = spark.sparkContext._jsc.emptyRDD().rdd()
    java_frame = spark._jsparkSession.internalCreateDataFrame(empty_rdd, schema, is_streaming)
    return DataFrame(java_frame, spark)


def get_analyzed_plan(frame: DataFrame) -> Plan:
    return frame._jdf.queryExecution().analyzed()


def run_optimizer(frame: DataFrame) -> Plan:
    """Return the optimized plan of `frame`. Unlike `get_optimized_plan`, this accepts a stream."""
    optimizer = frame.sparkSession._jsparkSession.sessionState().optimizer()
    return optimizer.execute(get_analyzed_plan(frame))


class WeakQuerySet:
    """A set of weak references to queries."""

    def __init__(self) -> None:
        collections = get_java_class("java.util.Collections")
        weak_set = collections.newSetFromMap(get_java_class("java.util.WeakHashMap")())
        self._trackers = collections.synchronizedSet(weak_set)

    def add_current_query(self) -> bool:
        """Add the query that is being optimized, and return whether it is known to be new."""
        tracker = get_spark_class("sql.catalyst.QueryPlanningTracker").get()
        return bool(tracker.isDefined() and self._trackers.addAll([tracker.get()]))
