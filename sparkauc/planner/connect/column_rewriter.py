"""Rewrites the metric calls among the expressions of one DataFrame operation."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame

from sparkauc.errors import InputError
from sparkauc.execution.code_archive import distribute_package
from sparkauc.planner.connect import client
from sparkauc.planner.connect.client import Relation
from sparkauc.planner.connect.column_calls import (
    AnyCall,
    LocatedCall,
    locate_calls,
    parse_window_functions,
    replace_calls,
)
from sparkauc.planner.connect.column_planner import ColumnPlanner, get_outputs
from sparkauc.planner.connect.context import Purpose, RewriteContext
from sparkauc.planner.connect.safe_path import (
    can_collect,
    decode_column_name,
    divide_row_limit,
    warn_about_safe_path,
)
from sparkauc.planner.connect.size_limits import get_max_collected_rows
from sparkauc.planner.fallback import UnsupportedPlanError


def rewrite_columns(
    context: RewriteContext, relation: Relation, ancestors: Iterator[Relation]
) -> None:
    """Change `relation` in place. `ancestors` starts with its parent."""
    parse_window_functions(context, relation)
    if calls := locate_calls(context, relation):
        distribute_package(context.spark)
        # A sort or a filter can also read the input of the aggregation below it.
        kinds = ("sort", "filter", "with_relations")
        readers = list(takewhile(lambda parent: parent.WhichOneof("rel_type") in kinds, ancestors))
        aggregate_calls = [located.call for located in calls if not located.call.window]
        relation.CopyFrom(_RelationRewriter(context, relation, readers).rewrite(aggregate_calls))


class _RelationRewriter:
    """Rewrites one relation: to the parallel path if possible, else to the safe path."""

    def __init__(
        self, context: RewriteContext, relation: Relation, readers: list[Relation]
    ) -> None:
        self._context, self._readers = context, readers
        self._relation = client.copy_message(relation)

    def rewrite(self, aggregate_calls: list[AnyCall]) -> Relation:
        """Return the rewritten relation. `aggregate_calls` are its calls without OVER."""
        context = self._context
        is_observation = self._relation.HasField("collect_metrics")
        self._add_aliases()
        if context.purpose is Purpose.SCHEMA and not is_observation:
            return self._replace_calls(lambda _, call: call.build_schema_stub())
        max_rows = get_max_collected_rows(context.spark)

        def build_safe(_: int, call: AnyCall) -> Column | str:
            return call.build_safe_expression(max_rows)

        def build_size_check(index: int, call: AnyCall) -> Column | str:
            if call.window:
                return build_safe(index, call)
            return call.build_size_check(divide_row_limit(max_rows, aggregate_calls))

        if not aggregate_calls:
            return self._replace_calls(build_safe)
        try:
            return ColumnPlanner(context, self._relation, self._readers).plan(build_safe)
        except (UnsupportedPlanError, AnalysisException) as error:
            if is_observation:
                raise InputError(
                    f"on Spark Connect, observe cannot take this metric: {error}"
                ) from error
            warn_about_safe_path(error)
        if context.purpose is not Purpose.PLAN:
            size_checks = self._to_frame(self._replace_calls(build_size_check))
            metrics = [call.metric for call in aggregate_calls]
            if not can_collect(size_checks, self._to_frame(self._relation), metrics):
                return self._relation
        return self._replace_calls(build_safe)

    def _replace_calls(self, build: Callable[[int, Any], Column | str]) -> Relation:
        relation = client.copy_message(self._relation)
        replace_calls(self._context.spark, locate_calls(self._context, relation), build)
        return relation

    def _to_frame(self, relation: Relation) -> DataFrame:
        """Return `relation` as a frame, inside the parent that defines its subqueries, if any."""
        if self._readers and self._readers[0].with_relations.root.common == relation.common:
            parent = client.copy_message(self._readers[0])
            parent.with_relations.root.CopyFrom(relation)
            relation = parent
        return client.to_frame(self._context.spark, relation)

    def _add_aliases(self) -> None:
        """Alias each output that is named after a call to the name that classic Spark generates."""
        context, outputs = self._context, get_outputs(self._relation)
        if all(output.HasField("alias") or not locate_calls(context, output) for output in outputs):
            return
        probe = client.copy_message(self._relation)
        if probe.aggregate.HasField("pivot"):  # PIVOT prefixes the names with its values.
            probe.aggregate.ClearField("pivot")
            probe.aggregate.group_type = client.proto.Aggregate.GROUP_TYPE_GROUPBY
        calls: list[LocatedCall] = []
        output_indexes: list[int] = []
        for index, output in enumerate(get_outputs(probe)):
            calls += locate_calls(context, output)
            output_indexes += [index] * (len(calls) - len(output_indexes))
        function_names = {index: located.call.name for index, located in enumerate(calls)}
        replace_calls(context.spark, calls, lambda index, call: call.build_schema_stub(index))
        try:
            column_names = self._to_frame(probe).columns
        except AnalysisException:  # It is a correlated subquery, or the request will report it.
            return
        decoded_names = (decode_column_name(name, function_names) for name in column_names)
        for call_index, name in filter(None, decoded_names):
            output = outputs[output_indexes[call_index]]
            aliased = client.to_column(output).alias(name)
            output.CopyFrom(client.to_expression(context.spark, aliased))
