"""Finds the metric calls in any SQL text from their adjacent tokens, without a parser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sparkauc.core.spec.binding import apply_filter
from sparkauc.core.spec.registry import METRICS, NAMED_ARGUMENTS_MESSAGE, resolve_overload
from sparkauc.errors import InputError
from sparkauc.execution.sql.udfs import get_finalizer_name
from sparkauc.planner.connect.safe_path import CallSite
from sparkauc.planner.connect.size_limits import BUFFERED_ROWS_FUNCTION
from sparkauc.planner.connect.sql_text import Span, SqlText

# An expression can start after these. After any other token, `name(` is a table, an alias or the
# like, as in `AS r2(a, b)`.
_BEFORE_EXPRESSION = {
    *"([,+-*/%<>=!~^&|",
    *("SELECT", "DISTINCT", "ALL", "BY", "HAVING", "QUALIFY", "WHERE", "AGGREGATE", "EXTEND"),
    *("AND", "OR", "NOT", "BETWEEN", "DIV", "CASE", "WHEN", "THEN", "ELSE", "LIKE", "RLIKE"),
}
# These start a list of expressions that name the result's columns.
_OUTPUT_CLAUSES = {"SELECT", "AGGREGATE", "EXTEND", "PIVOT"}
# After a comma in these clauses comes a table or a CTE.
_TABLE_CLAUSES = {"FROM", "WITH"}
_CLAUSES = {*_OUTPUT_CLAUSES, *_TABLE_CLAUSES, "BY", "HAVING", "WHERE", "QUALIFY", ";"}
_AFTER_OUTPUT = {
    *(",", ";", "FROM", "FOR", "WHERE", "GROUP", "HAVING", "ORDER", "SORT", "LIMIT", "WINDOW"),
    *("UNION", "INTERSECT", "EXCEPT", "MINUS"),
}


@dataclass
class _Level:
    """The state of the scan within one pair of brackets."""

    clause: str
    output_start: int | None
    """The first token of the output expression being scanned, possibly in outer brackets."""
    is_in_query: bool
    is_in_subquery: bool


class TextCall(CallSite[str]):
    """A metric call in SQL text."""

    def __init__(self, sql: SqlText, start: int, index: int, metric: str, level: _Level) -> None:
        """The call starts at `start`, and the function's name is the token at `index`."""
        super().__init__(metric, sql.tokens[index].name)
        self.sql, self.name_index = sql, index
        self.output_start, self.is_in_subquery = level.output_start, level.is_in_subquery
        self.clause = level.clause
        contents, stop = sql.get_contents(index + 1), sql.tokens[index + 1].stop
        quantifier = sql.get_keyword(contents.start) if len(contents) > 1 else ""
        self.is_distinct = quantifier == "DISTINCT"
        has_quantifier = self.is_distinct or (
            quantifier == "ALL" and sql.get_keyword(contents.start + 1) not in (",", ".")
        )
        self.argument_spans = sql.split_at_commas(contents[has_quantifier:])
        self.condition: Span | None = None
        self.window: Span | None = None
        """What follows OVER: a name, or a specification in brackets."""
        if [*map(sql.get_keyword, range(stop, stop + 3))] == ["FILTER", "(", "WHERE"]:
            self.condition, stop = sql.get_contents(stop + 1)[1:], sql.tokens[stop + 1].stop
        if sql.get_keyword(stop) == "OVER" and stop + 1 in sql.span:
            self.window = range(stop + 1, sql.tokens[stop + 1].stop)
            stop = self.window.stop
        self.span = range(start, stop)

    def validate(self) -> None:
        for span in self.argument_spans:
            if [*map(self.sql.get_keyword, span[1:3])] == ["=", ">"]:
                raise InputError(NAMED_ARGUMENTS_MESSAGE)
        resolve_overload(self.metric, ["null"] * len(self.argument_spans))

    def get_arguments(self) -> list[str]:
        return [*map(self.sql.render, self.argument_spans)]

    def parse(self, sql: str) -> str:
        return sql

    def call(self, function: str, *arguments: str) -> str:
        return f"{function}({', '.join(arguments)})"

    def aggregate(self, function: str, *arguments: str) -> str:
        text = f"{function}({'DISTINCT ' * self.is_distinct}{', '.join(arguments)})"
        text += f" FILTER (WHERE {self.sql.render(self.condition)})" if self.condition else ""
        return text + (f" OVER {self.sql.render(self.window)}" if self.window else "")

    def finalize(self, *arguments: str) -> str:
        return self.call(get_finalizer_name(self.metric), *arguments)

    def count_buffered_rows(self, row_count: str) -> str:
        return self.call(BUFFERED_ROWS_FUNCTION, row_count)

    def build_first_in_partition(self, value: str, keys: Sequence[str]) -> str:
        return f"first({value}) OVER (PARTITION BY {', '.join(keys)})"

    def build_greater_than(self, value: str, limit: int) -> str:
        return f"{value} > {limit}"

    def has_subquery(self) -> bool:
        return self.sql.has_query(self.span)

    def apply_filter(self, arguments: Sequence[str]) -> list[str]:
        """Return `arguments`, made NULL in the rows that the call's FILTER excludes."""
        if self.condition is None:
            return list(arguments)
        condition = self.sql.render(self.condition)
        return apply_filter(
            METRICS[self.metric], arguments, lambda argument: f"if({condition}, {argument}, NULL)"
        )

    def build_safe_expression(self, max_rows: int) -> str:
        specification = self._find_window_specification()
        # A positional parameter must not be repeated.
        if specification is None or "?" in map(self.sql.get_keyword, [*self.span, *specification]):
            return self.build_collected(max_rows)
        sql, window = self.sql, self.sql.render(specification)
        if sql.get_keyword(specification.start) in ("PARTITION", "DISTRIBUTE"):
            # Spark splits the partitions of a Python window aggregate by the bytes of their keys.
            stop = next(
                filter(self._starts_order_or_frame, sql.get_siblings(specification)),
                specification.stop,
            )
            keys = [*map(sql.render, sql.split_at_commas(range(specification.start + 2, stop)))]
            first_keys = ", ".join(self.build_first_in_partition(key, keys) for key in keys)
            window = f"PARTITION BY {first_keys} {sql.render(range(stop, specification.stop))}"
        arguments = self.apply_filter(self.build_window_arguments())
        return f"{self.call(f'`{self.name}`', *arguments)} OVER ({window})"

    def _starts_order_or_frame(self, index: int) -> bool:
        previous, keyword, following = map(self.sql.get_keyword, range(index - 1, index + 2))
        is_frame = keyword in ("ROWS", "RANGE") and previous not in _BEFORE_EXPRESSION
        return is_frame or (keyword in ("ORDER", "SORT") and following == "BY")

    def _find_window_specification(self) -> Span | None:
        """Return the contents of OVER's brackets, or of the window that it names, if known."""
        sql = self.sql
        if self.window is None or self.is_distinct:
            return None
        contents = self.window if len(self.window) == 1 else sql.get_contents(self.window.start)
        if len(contents) != 1:
            return contents
        name = sql.tokens[contents.start].name
        definitions = [
            index + 2
            for index in sql.span[:-2]
            if sql.tokens[index].name == name
            and sql.get_keyword(index - 1) in ("WINDOW", ",")
            and (sql.get_keyword(index + 1), sql.get_keyword(index + 2)) == ("AS", "(")
        ]
        return sql.get_contents(definitions[0]) if len(definitions) == 1 else None

    def find_output_span(self) -> Span | None:
        """Return the output expression that contains this call, with its alias if it has one."""
        if self.output_start is None:
            return None
        sql, stop = self.sql, self.output_start
        for index in sql.get_siblings(range(self.output_start, len(sql.tokens))):
            previous, keyword, following = map(sql.get_keyword, range(index - 1, index + 2))
            is_terminator = keyword in _AFTER_OUTPUT and previous not in ("DISTINCT", "AS")
            if index >= self.span.stop and (is_terminator or (keyword, following) == ("|", ">")):
                break
            stop = sql.tokens[index].stop
        return range(self.output_start, stop)


def find_calls(
    sql: SqlText, resolve: Callable[[str], str | None], is_expression: bool = False
) -> list[TextCall]:
    """Return the metric calls in `sql`. `resolve` maps a function name to its metric."""
    calls, levels = [], [_Level("", None, is_expression, False)]
    for index, token in enumerate(sql.tokens):
        level, keyword, previous = levels[-1], token.keyword, sql.get_keyword(index - 1)
        if keyword in ("(", "["):
            clause = "PIVOT" if previous == "PIVOT" else ""
            output_start = index + 1 if clause else level.output_start
            levels.append(_Level(clause, output_start, level.is_in_query, level.is_in_subquery))
        elif keyword in (")", "]") and len(levels) > 1:
            levels.pop()
        elif keyword in _CLAUSES - {"PIVOT"} and (previous, keyword) != ("DISTINCT", "FROM"):
            _enter_clause(level, keyword, index)
        elif keyword in (",", "DISTINCT", "ALL") and level.clause in _OUTPUT_CLAUSES:
            if keyword == "," or index == level.output_start:
                level.output_start = index + 1
        elif sql.get_keyword(index + 1) == "(" and level.is_in_query and not token.is_string:
            start = _find_call_start(sql, index, level.clause)
            if start is not None and (metric := resolve(token.name)):
                calls.append(TextCall(sql, start, index, metric, level))
    # Spark expands a star into arguments only in the original call, so those calls stay.
    calls = [
        call
        for call in calls
        if not any(sql.tokens[span[-1]].text == "*" for span in call.argument_spans if span)
    ]
    for call in calls:
        call.validate()
    return calls


def _enter_clause(level: _Level, keyword: str, index: int) -> None:
    if keyword in ("BY", "WHERE", "FROM") and not level.clause and level.output_start is not None:
        return  # It is part of an expression, as in OVER (ORDER BY ...) or FILTER (WHERE ...).
    level.clause = keyword
    level.output_start = index + 1 if keyword in _OUTPUT_CLAUSES else None
    level.is_in_subquery |= keyword in ("SELECT", "AGGREGATE")
    level.is_in_query = keyword != ";" and (
        level.is_in_query or keyword in ("SELECT", "FROM", "AGGREGATE")
    )


def _find_call_start(sql: SqlText, name_index: int, clause: str) -> int | None:
    """Return the first token of the function's name, or None if no expression can start there."""
    start = name_index
    for qualifier in ("session", "system"):
        is_qualified = start > 1 and sql.get_keyword(start - 1) == "."
        if is_qualified and sql.tokens[start - 2].name == qualifier:
            start -= 2
    previous = sql.get_keyword(start - 1)
    if previous == ",":
        return None if clause in _TABLE_CLAUSES else start
    is_comparison = (sql.get_keyword(start - 2), previous) == ("DISTINCT", "FROM")
    return start if start == 0 or is_comparison or previous in _BEFORE_EXPRESSION else None
