"""The parallel path for one parsed SELECT."""

from collections.abc import Mapping, Sequence
from functools import partial

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from sqlglot import exp

from sparkauc.errors import InputError
from sparkauc.execution.config import get_config
from sparkauc.execution.plan.aggregate import validate_streaming_calls
from sparkauc.execution.plan.inline import build_inline_sql, can_inline
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.execution.sql.expressions import quote_identifier, to_sql
from sparkauc.planner.connect.aggregate_rewrite import (
    KeySets,
    ResultLookup,
    UnboundCall,
    require_order_insensitive,
    share_input,
)
from sparkauc.planner.connect.context import Purpose, RewriteContext
from sparkauc.planner.connect.input_analysis import (
    InputAnalysis,
    analyze_input,
    has_unrepeatable_call,
)
from sparkauc.planner.connect.sql_calls import TextCall
from sparkauc.planner.connect.sql_grouping import get_key_sets
from sparkauc.planner.connect.sql_parser import ParsedSelect
from sparkauc.planner.connect.sql_statement import SqlStatement
from sparkauc.planner.fallback import UnsupportedPlanError

_TYPE_CHANGED = InputError(
    "an argument of a metric has another type than when the query was planned. If it is in a view, "
    "create the view again."
)


class SelectPlanner:
    """Rewrites the metric calls of one SELECT to the parallel path."""

    def __init__(
        self,
        context: RewriteContext,
        statement: SqlStatement,
        select: ParsedSelect,
        unplanned_calls: Sequence[TextCall],
    ) -> None:
        self._context, self._statement, self._select = context, statement, select
        self._sql, self._unplanned_calls = statement.sql, unplanned_calls
        self._input_names: dict[str, str] = {}
        """The columns that the engine reads, by their SQL."""
        self._prefix = f"sparkauc_{min(call.span.start for call in select.calls)}"

    def plan(self) -> bool:
        """Replace the calls, and return whether the input is a stream.

        May raise UnsupportedPlanError or AnalysisException without changing the statement.
        """
        self._select.require_known_clauses()
        unbound = {call: self._add_arguments(call) for call in self._select.calls}
        rows = self._create_input()
        types = {field.name: field.dataType for field in rows.schema}
        bound = {
            call: call.bind(types, f"value{index}", self._evaluate_constant)
            for index, call in enumerate(dict.fromkeys(unbound.values()))
        }
        result_sql = {
            call.output: self._build_inline_sql(call, types, rows.isStreaming)
            for call in bound.values()
            if can_inline(call, types)
        }
        if joined_calls := [call for call in bound.values() if call.output not in result_sql]:
            validate_streaming_calls(rows, joined_calls)
            if rows.isStreaming:
                raise UnsupportedPlanError("it reads a stream")
            result_sql |= self._join_results(rows, joined_calls)
        for call in self._select.calls:
            self._sql.replace(call.span, partial(str, result_sql[bound[unbound[call]].output]))
        return rows.isStreaming

    def _add_arguments(self, call: TextCall) -> UnboundCall:
        arguments = call.get_arguments()
        columns = tuple(map(self._add_input, call.apply_filter(arguments)))
        return UnboundCall(call.metric, columns, tuple(arguments), call.is_distinct)

    def _add_input(self, text: str) -> str:
        if has_unrepeatable_call(text):
            raise UnsupportedPlanError(f"{text} may differ each time that it is evaluated")
        return self._input_names.setdefault(text, f"{self._prefix}_input{len(self._input_names)}")

    def _get_input_texts(self) -> dict[str, str]:
        return {name: text for text, name in self._input_names.items()}

    def _create_frame(self, outputs: Sequence[str]) -> DataFrame:
        source = self._sql.render(self._select.get_source_span())
        query = self._select.add_visible_ctes(f"SELECT {', '.join(outputs)} {source}")
        return self._statement.create_frame(query)

    def _create_input(self, passed_columns: Sequence[str] = ()) -> DataFrame:
        inputs = (f"{text} AS {name}" for text, name in self._input_names.items())
        return self._create_frame([*map(quote_identifier, passed_columns), *inputs])

    def _evaluate_constant(self, column: str) -> object:
        query = self._select.add_visible_ctes(f"SELECT {self._get_input_texts()[column]}")
        return self._statement.create_frame(query).collect()[0][0]

    def _is_row_expression(self, text: str) -> bool:
        source = self._sql.render(self._select.get_source_span(with_where=False))
        query = self._select.add_visible_ctes(f"SELECT 1 {source} WHERE struct({text}) IS NULL")
        try:
            return bool(self._statement.create_frame(query).schema)
        except AnalysisException:
            return False

    def _build_inline_sql(
        self, call: MetricCall, types: Mapping[str, T.DataType], is_streaming: bool
    ) -> str:
        """Return SQL for `call` that fails if `types` change. Spark folds the check."""
        texts = self._get_input_texts()
        has_same_types = " AND ".join(
            f"typeof(first({texts[column]})) = {to_sql(types[column].simpleString())}"
            for column in call.columns.values()
        )
        value = build_inline_sql(call, types, is_streaming, texts)
        return f"if({has_same_types}, {value}, raise_error({to_sql(str(_TYPE_CHANGED))}))"

    def _join_results(self, rows: DataFrame, calls: Sequence[MetricCall]) -> dict[str, str]:
        """Join the engine's results to the source, and return SQL for each call's output."""
        self._require_joinable()
        has_ordinals = (
            get_config(self._context.spark, "spark.sql.groupByOrdinal", "true").lower() == "true"
        )
        key_texts = get_key_sets(self._select, self._is_row_expression, has_ordinals)
        key_sets = [tuple(map(self._add_input, keys)) for keys in key_texts]
        rows = self._create_input() if any(key_sets) else rows
        analysis = analyze_input(rows)
        metric_names = {call.name for call in self._select.calls}
        nodes = self._select.walk_aggregating_clauses()
        function_names = (
            node.name if isinstance(node, exp.Anonymous) else node.key
            for node in nodes
            if isinstance(node, exp.Func) and not isinstance(node, exp.Cast | exp.Case)
        )
        require_order_insensitive(
            analysis, (name for name in function_names if name.lower() not in metric_names)
        )
        has_joins = bool(self._select.node.args.get("joins"))
        if analysis.is_repeatable or (has_joins and analysis.is_deterministic):
            may_scan = (
                self._context.purpose is Purpose.EXECUTE
                and self._statement.keywords[0] != "EXPLAIN"
                and not has_joins
            )
            lookup = ResultLookup(rows, rows.schema, key_sets, calls, self._prefix, may_scan)
            self._append_joins(lookup)
            return {
                call.output: lookup.build_result_sql(call.output, self._get_input_texts())
                for call in calls
            }
        if has_joins:
            raise UnsupportedPlanError("it joins a UDF, an aggregation or a source that may change")
        lookup = self._replace_source(rows.schema, key_sets, calls, analysis)
        return {call.output: lookup.build_result_sql(call.output, {}) for call in calls}

    def _require_joinable(self) -> None:
        select = self._select
        if self._statement.is_stored:
            raise UnsupportedPlanError("Spark stores its text")
        if select.node.args.get("laterals"):
            raise UnsupportedPlanError("it has a LATERAL VIEW")
        for node in select.walk_aggregating_clauses():
            parent = node.parent
            is_count_argument = (
                isinstance(parent, exp.Anonymous)
                and parent.name.lower() == "count"
                and len(parent.expressions) == 1
            )
            if isinstance(node, exp.Star) and not is_count_argument:
                raise UnsupportedPlanError("it has a * other than count(*)")
        for span in select.get_spans("group"):
            function_names = set(self._sql.find_function_names(span))
            if self._sql.has_star(span) or function_names & {"window", "session_window"}:
                raise UnsupportedPlanError("it groups by a time window or a *")
        # The size of a collected group can be checked only in the statement's own text.
        ctes = [span for _, spans in select.find_visible_ctes() for span in spans]
        for span in (select.get_source_span(), *ctes):
            if any(call.span.start in span for call in self._unplanned_calls):
                raise UnsupportedPlanError("it reads another aggregation that is not parallel")

    def _append_joins(self, lookup: ResultLookup) -> None:
        """Append a join for each table of `lookup` to a source that can be scanned twice."""
        joins = self._select.get_spans("joins")
        commas = [span[:1] for span in joins if self._sql.get_keyword(span.start) == ","]
        if commas and len(commas) < len(joins):
            raise UnsupportedPlanError("its FROM mixes commas and JOIN")
        for comma in commas:  # A join binds more tightly, so it would apply to the last table only.
            self._sql.replace(comma, lambda: " CROSS JOIN ")
        source, texts = self._select.get_source_span(with_where=False), self._get_input_texts()
        join_sql = "" if source else " FROM (SELECT 1 AS sparkauc_one) AS sparkauc_one"
        for table in lookup.tables:
            name = self._statement.add_table(table.frame)
            condition = " AND ".join(
                f"({texts[key]}) <=> {table.prefix}_{key}" for key in table.keys
            )
            join_sql += (
                f" LEFT JOIN {name} ON {condition} " if condition else f" CROSS JOIN {name} "
            )
        self._sql.append(source.stop - 1, join_sql)

    def _replace_source(
        self,
        schema: T.StructType,
        key_sets: KeySets,
        calls: Sequence[MetricCall],
        analysis: InputAnalysis,
    ) -> ResultLookup:
        """Replace a source that must be scanned once by a shuffle of it, joined to the results."""
        clause = self._select.node.args.get("from_")
        if clause is None or clause.this.args.get("pivots") or clause.this.args.get("joins"):
            raise UnsupportedPlanError("its source is not one table or subquery")
        spans = self._select.get_outer_spans()
        referenced = {self._sql.tokens[index].name for span in spans for index in span}
        passed_columns = [
            name
            for name in self._create_frame(["*"]).columns
            if name.lower().replace("`", "``") in referenced
        ]
        rows = share_input(self._context, self._create_input(passed_columns), analysis)
        lookup = ResultLookup(rows, schema, key_sets, calls, self._prefix, may_scan=False)
        alias = clause.this.alias_or_name or self._prefix
        table_name = self._statement.add_table(lookup.join_to(rows))
        source = f"FROM {table_name} AS {quote_identifier(alias)} "
        self._sql.replace(self._select.get_source_span(), lambda: source)
        return lookup
