"""Builds and caches plan templates, and inserts them into a query that Spark has optimized.

The engine builds its DataFrame on a stub relation. That plan is optimized separately into a
template, in which the query's input then replaces the stub.
"""

from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession

from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import Expression, Plan, from_seq, to_map

_MAX_TEMPLATES = 32


class InputProjection:
    """The distinct expressions that a plan node reads, each under a generated column name."""

    def __init__(self) -> None:
        self._columns_by_hash: dict[int, list[tuple[str, Expression]]] = {}
        self._computed_columns: dict[str, Expression] = {}
        self._constant_columns: dict[str, Expression] = {}

    def add_expression(self, expression: Expression) -> str:
        same_hash_columns = self._columns_by_hash.setdefault(expression.semanticHash(), [])
        for name, other in same_hash_columns:
            if expression.semanticEquals(other):
                return name
        name = f"column{len(self._computed_columns) + len(self._constant_columns)}"
        same_hash_columns.append((name, expression))
        # Constants are part of the cache key, so their SQL must identify them.
        if expression.nodeName() == "Literal" and _has_unambiguous_sql(expression):
            self._constant_columns[name] = expression
        else:
            self._computed_columns[name] = catalyst.create_alias(expression, name)
        return name

    def add_leaves(self, expression: Expression) -> list[tuple[Expression, str]]:
        return [
            (leaf, self.add_expression(leaf))
            for leaf in from_seq(expression.collectLeaves())
            if leaf.nodeName() in ("AttributeReference", "ScalarSubquery")
        ]

    def get_constants_sql(self) -> list[tuple[str, str]]:
        return [(name, constant.sql()) for name, constant in self._constant_columns.items()]

    def build_plan(self, child: Plan) -> Plan:
        """Return a Project over `child` with all columns except the constants."""
        return catalyst.create_project([*self._computed_columns.values()], child)

    def create_stub_frame(
        self, spark: SparkSession, input_plan: Plan
    ) -> tuple[DataFrame, dict[str, Expression]]:
        """Return a stub frame with all columns, and the attributes of the computed ones by name.

        The constants are added to the stub, so that the optimizer folds them into the template.
        """
        frame = catalyst.create_empty_frame(spark, input_plan.schema(), input_plan.isStreaming())
        attributes = from_seq(catalyst.get_analyzed_plan(frame).output())
        constants = [
            catalyst.to_column(constant).alias(name)
            for name, constant in self._constant_columns.items()
        ]
        frame = frame.select("*", *constants) if constants else frame
        return frame, dict(zip(self._computed_columns, attributes, strict=True))


def _has_unambiguous_sql(constant: Expression) -> bool:
    type_name = constant.dataType().typeName()
    return bool(type_name.startswith("decimal")) or type_name in (
        *("void", "boolean", "byte", "short", "integer", "long", "float", "double", "string"),
    )


def substitute_input(template: Plan, input_plan: Plan) -> Plan:
    """Return `template` with `input_plan` in place of each stub relation."""
    input_attributes = from_seq(input_plan.output())
    # Spark moves an aggregate that occurs twice into a subquery.
    leaves = [
        leaf
        for plan in catalyst.list_plan_and_subqueries(template)
        for leaf in from_seq(plan.collectLeaves())
    ]
    stubs = [leaf for leaf in leaves if leaf.nodeName() == "LogicalRDD"]
    replacements = [
        (leaf, catalyst.alias_as_attributes(input_attributes, from_seq(leaf.output()), input_plan))
        for leaf in stubs
    ]
    return template.transformUpWithSubqueries(to_map(replacements))


class PlanCache:
    """A cache of templates. Building one takes most of the planning time, and queries repeat."""

    def __init__(self) -> None:
        self._entries: dict[object, tuple[Plan, catalyst.WeakQuerySet]] = {}

    def get_or_build(self, cache_key: object, build_template: Callable[[], Plan]) -> Plan:
        """Return the template for `cache_key`, which must identify it uniquely."""
        template, queries = self._entries.get(cache_key, (None, None))
        # A query must not use a template twice: Spark's rules require unique expression ids.
        if queries is not None and queries.add_current_query():
            return template
        template, queries = build_template(), catalyst.WeakQuerySet()
        queries.add_current_query()
        if len(self._entries) >= _MAX_TEMPLATES:
            self._entries.clear()
        self._entries[cache_key] = template, queries
        return template
