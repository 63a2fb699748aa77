"""Infers the `InputProperties` of a Catalyst plan, such as whether it can be scanned twice."""

import weakref
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sparkauc.execution.plan.inputs import InputProperties, get_bin_rows
from sparkauc.planner.classic.jvm import catalyst, leaf_relations
from sparkauc.planner.classic.jvm.bridge import Plan, from_seq
from sparkauc.planner.classic.jvm.row_packing import can_pack_rows, pack_rows, pack_rows_as_arrow

# Plan nodes that are repeatable if their input and their expressions are.
_REORDERING_NODES = {"RebalancePartitions", "Repartition", "RepartitionByExpression", "Sort"}
_NARROW_NODES = {"Expand", "Filter", "Generate", "Project", "Union"}
_REPEATABLE_NODES = {"Join", *_NARROW_NODES, *_REORDERING_NODES}
# Plan nodes whose output has at most as many rows as their input.
_NON_EXPANDING_NODES = {
    *("Aggregate", "Window", "WindowGroupLimit", "GlobalLimit", "LocalLimit", "Offset"),
    *("Filter", "Project", "Union", "ArrowEvalPython", "BatchEvalPython", *_REORDERING_NODES),
}
# A UDF or a subquery may be expensive or nondeterministic.
_UNREPEATABLE_PATTERNS = ("PYTHON_UDF", "SCALA_UDF", "PLAN_EXPRESSION")

# The SparkContexts in which a large query has been planned.
_warm_contexts: weakref.WeakSet[Any] = weakref.WeakSet()


def inspect_classic_frame(frame: DataFrame) -> tuple[DataFrame, InputProperties]:
    spark, plan = frame.sparkSession, catalyst.get_optimized_plan(frame)
    shared_plan = leaf_relations.convert_live_scans_to_rdds(spark, plan)
    if shared_plan is not plan:
        frame = catalyst.to_frame(spark, shared_plan)
    return frame, _track_cold_start(spark, _infer_input_properties(spark, shared_plan))


def inspect_plan(spark: SparkSession, plan: Plan) -> tuple[Plan, InputProperties]:
    """Return an equivalent of `plan` for the engine to read, and its properties.

    `plan` must be about to run, since this lists its catalog partitions.
    """
    plan = leaf_relations.convert_live_scans_to_rdds(
        spark, leaf_relations.pin_catalog_partitions(spark, plan)
    )
    return plan, _track_cold_start(spark, _infer_input_properties(spark, plan))


def _track_cold_start(spark: SparkSession, properties: InputProperties) -> InputProperties:
    """Return `properties`, with `is_cold_start` set for the first large input of a SparkContext."""
    if properties.is_small or spark.sparkContext in _warm_contexts:
        return properties
    _warm_contexts.add(spark.sparkContext)
    return replace(properties, is_cold_start=True)


def _infer_input_properties(spark: SparkSession, plan: Plan) -> InputProperties:
    inner_nodes = {
        node.nodeName() for node in catalyst.walk_tree(plan) if node.children().nonEmpty()
    }
    leaves = from_seq(plan.collectLeaves())
    is_repeatable = (
        inner_nodes <= _REPEATABLE_NODES
        and plan.deterministic()
        and not any(catalyst.contains_pattern(plan, pattern) for pattern in _UNREPEATABLE_PATTERNS)
        and all(leaf_relations.is_snapshot(spark, leaf) for leaf in leaves)
    )
    bin_rows = get_bin_rows(spark)
    max_row_count = _get_max_row_count(spark, plan, bin_rows)
    # The optimizer evaluates filters over a local table on the driver, where no task owns a block.
    has_local_table = any(leaf.nodeName() == "LocalRelation" for leaf in leaves)
    packer = pack_rows_as_arrow if has_local_table else pack_rows
    return InputProperties(
        is_repeatable=is_repeatable,
        is_small=max_row_count is not None and max_row_count <= bin_rows,
        batch_packer=packer if can_pack_rows(spark) else None,
        is_scan=is_repeatable and inner_nodes <= _NARROW_NODES,
    )


def _get_max_row_count(spark: SparkSession, plan: Plan, limit: int) -> int | None:
    """Return an upper bound on the row count of each node in `plan`, or None if none is known."""
    name, children = plan.nodeName(), from_seq(plan.children())
    if not children:
        return leaf_relations.get_max_row_count(spark, plan, limit)
    if name != "Expand" and name not in _NON_EXPANDING_NODES:
        return None
    total = 0
    for child in children:
        row_count = _get_max_row_count(spark, child, limit)
        if row_count is None:
            return None
        total += row_count
    return total * int(plan.projections().size()) if name == "Expand" else total
