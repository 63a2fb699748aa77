"""Rewrites the metric calls of a SQL statement, to the parallel path or else the safe path."""

from collections.abc import Callable, Sequence
from functools import partial

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from sparkauc.execution.code_archive import distribute_package
from sparkauc.execution.sql.expressions import quote_identifier, to_sql
from sparkauc.planner.connect.aggregate_rewrite import require_valid_plan
from sparkauc.planner.connect.client import Relation
from sparkauc.planner.connect.context import Purpose, RewriteContext
from sparkauc.planner.connect.safe_path import (
    can_collect,
    decode_column_name,
    divide_row_limit,
    warn_about_safe_path,
)
from sparkauc.planner.connect.select_planner import SelectPlanner
from sparkauc.planner.connect.size_limits import get_max_collected_rows
from sparkauc.planner.connect.sql_calls import TextCall, find_calls
from sparkauc.planner.connect.sql_parser import parse_selects
from sparkauc.planner.connect.sql_statement import SqlStatement
from sparkauc.planner.connect.sql_text import Span, SqlText
from sparkauc.planner.fallback import UnsupportedPlanError


def rewrite_sql(context: RewriteContext, relation: Relation, is_command: bool) -> None:
    """Change `relation` in place. With `is_command`, the server runs it unless it is a query."""
    statement = SqlStatement(context.spark, relation)
    if statement.keywords[0] == "SET" and statement.keywords[1:2] not in (["VAR"], ["VARIABLE"]):
        return  # The value of a setting is plain text.
    has_changed = _rewrite_immediate_queries(context, statement)
    if calls := find_calls(statement.sql, context.resolve_function):
        distribute_package(context.spark)
        statement.name_parameters()
        needs_schema_only = statement.is_query and (is_command or context.purpose is Purpose.SCHEMA)
        _StatementRewriter(context, statement, calls).rewrite(needs_schema_only)
    if calls or has_changed:
        rewritten = statement.create_relation(statement.sql.render_all())
        rewritten.common.CopyFrom(relation.common)
        relation.CopyFrom(rewritten)


class _StatementRewriter:
    """Rewrites one statement: to the parallel path if possible, else to the safe path."""

    def __init__(
        self, context: RewriteContext, statement: SqlStatement, calls: list[TextCall]
    ) -> None:
        self._context, self._statement, self._calls = context, statement, calls
        self._sql, self._query_spans = statement.sql, statement.find_query_spans()

    def rewrite(self, needs_schema_only: bool) -> None:
        _add_aliases(self._calls, self._find_column_names())
        if needs_schema_only:
            _replace_calls(self._calls, TextCall.build_schema_stub)
            return
        max_rows = get_max_collected_rows(self._context.spark)
        _replace_calls(self._calls, lambda call: call.build_safe_expression(max_rows))
        unplanned, cause = self._plan_selects([call for call in self._calls if not call.window])
        if unplanned:
            warn_about_safe_path(cause)
            is_explain = self._statement.keywords[0] == "EXPLAIN"
            will_run = self._context.purpose is not Purpose.PLAN and not is_explain
            if will_run and self._query_spans:
                self._check_group_sizes(unplanned, max_rows)

    def _create_query_frame(self) -> DataFrame:
        texts = (self._sql.render(span, with_last_suffix=True) for span in self._query_spans)
        return self._statement.create_frame(" ".join(texts))

    def _find_column_names(self) -> dict[int, str]:
        """Return classic Spark's name for each column that is named after a call, by call index."""
        if not self._query_spans:
            return {}
        for index, call in enumerate(self._calls):
            self._sql.replace(call.span, partial(call.build_schema_stub, index))
        try:
            column_names = self._create_query_frame().columns
        except AnalysisException:  # The statement itself will report it.
            return {}
        function_names = {index: call.name for index, call in enumerate(self._calls)}
        decoded_names = (decode_column_name(name, function_names) for name in column_names)
        return dict(filter(None, decoded_names))

    def _plan_selects(self, calls: list[TextCall]) -> tuple[list[TextCall], Exception]:
        """Return the `calls` that stay on the safe path, and the cause for one of them."""
        sql, unplanned = self._sql, list(calls)
        cause: Exception = UnsupportedPlanError(
            "it is a script, or has a metric outside a simple SELECT"
        )
        replacements, suffixes, is_streaming = dict(sql.replacements), dict(sql.suffixes), False
        try:
            selects = (
                parse_selects(sql, self._query_spans, calls) if calls and self._query_spans else []
            )
            for select in selects:
                planner = SelectPlanner(self._context, self._statement, select, unplanned)
                try:
                    is_streaming |= planner.plan()
                except (UnsupportedPlanError, AnalysisException) as error:
                    cause = error
                else:
                    unplanned = [call for call in unplanned if call not in select.calls]
            if len(unplanned) < len(calls):
                require_valid_plan(self._create_query_frame(), is_streaming)
        except (UnsupportedPlanError, AnalysisException) as error:
            sql.replacements, sql.suffixes = replacements, suffixes
            return calls, error
        return unplanned, cause

    def _check_group_sizes(self, calls: Sequence[TextCall], max_rows: int) -> None:
        safe_replacements = dict(self._sql.replacements)
        row_limit = divide_row_limit(max_rows, calls)
        _replace_calls(calls, lambda call: call.build_size_check(row_limit))
        size_checks = self._create_query_frame()
        for call in calls:
            del self._sql.replacements[call.span.start]
        if can_collect(size_checks, self._create_query_frame(), [call.metric for call in calls]):
            self._sql.replacements = safe_replacements


def _replace_calls(calls: Sequence[TextCall], build_sql: Callable[[TextCall], str]) -> None:
    for call in calls:
        call.sql.replace(call.span, partial(build_sql, call))


def _add_aliases(calls: Sequence[TextCall], column_names: dict[int, str]) -> None:
    """Alias the outputs of `calls`, since Spark would name them after the rewritten expressions."""
    for index, call in enumerate(calls):
        if (output := call.find_output_span()) is None:
            continue
        name = column_names.get(index)
        if name and call.clause == "PIVOT":  # Spark puts the pivot value before it.
            name = name[name.index(f"{call.name}(") :]
        elif not name and output == call.span:
            arguments = (" ".join(argument.split()) for argument in call.get_arguments())
            name = call.aggregate(call.name, *arguments)
        if name:
            call.sql.append(output[-1], f" AS {quote_identifier(name)}")


def _rewrite_immediate_queries(context: RewriteContext, statement: SqlStatement) -> bool:
    """Rewrite EXECUTE IMMEDIATE queries to the safe path. Return whether any has a metric call."""
    sql, has_changed = statement.sql, False
    for index in sql.span:
        if (sql.get_keyword(index), sql.get_keyword(index + 1)) != ("EXECUTE", "IMMEDIATE"):
            continue
        siblings = sql.get_siblings(range(index + 2, len(sql.tokens)))
        stops = (
            token_index
            for token_index in siblings
            if sql.get_keyword(token_index) in ("INTO", "USING", ";")
        )
        expression = range(index + 2, next(stops, len(sql.tokens)))
        # Within a script, only the literals have a value before it runs.
        literals = [
            range(token_index, token_index + 1)
            for token_index in expression
            if sql.tokens[token_index].is_string
        ]
        for span in literals if index else [expression]:
            has_changed |= _rewrite_query_text(context, statement, span)
    return has_changed


def _rewrite_query_text(context: RewriteContext, statement: SqlStatement, span: Span) -> bool:
    try:
        [[text]] = statement.create_frame(f"SELECT {statement.sql.render(span)}").collect()
    except AnalysisException:  # The statement itself will report it.
        return False
    query = SqlText(str(text))
    if calls := find_calls(query, context.resolve_function):
        distribute_package(context.spark)
        warn_about_safe_path(UnsupportedPlanError("it is the text of EXECUTE IMMEDIATE"))
        max_rows = get_max_collected_rows(context.spark)
        _add_aliases(calls, {})
        _replace_calls(calls, lambda call: call.build_safe_expression(max_rows))
        statement.sql.replace(span, lambda: to_sql(query.render_all()))
    return bool(calls)
