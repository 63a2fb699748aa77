"""The allowlist for SQL: parses the SELECT statements that the parallel path supports.

sqlglot's Spark parser gives the structure. Its nodes only point into the original tokens, so the
SQL is never regenerated, and Spark decides what each expression means.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects import Spark
from sqlglot.errors import SqlglotError

from sparkauc.planner.connect.sql_calls import TextCall
from sparkauc.planner.connect.sql_text import Span, SqlText
from sparkauc.planner.fallback import UnsupportedPlanError

_AGGREGATING_CLAUSES = {"expressions", "having", "qualify", "order", "sort"}
_KNOWN_CLAUSES = {
    *_AGGREGATING_CLAUSES,
    *("with_", "distinct", "from_", "joins", "laterals", "where", "group", "windows"),
    *("limit", "offset", "cluster", "distribute"),
}


def _record_span(parse: Callable[..., Any]) -> Callable[..., Any]:
    def parse_with_span(parser: Any, *args: Any, **kwargs: Any) -> Any:
        first_token = parser._curr
        node = parse(parser, *args, **kwargs)
        if isinstance(node, exp.Expr) and first_token:
            node.meta["span"] = first_token.start, parser._prev.end + 1
        return node

    return parse_with_span


class _SpanParser(Spark.parser_class):  # type: ignore[misc]
    # Every call stays a name with arguments, unless Spark's grammar has a rule for it.
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: Spark.parser_class.FUNCTION_PARSERS[name]
        for name in ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")
    }

    def _warn_unsupported(self) -> None:
        raise UnsupportedPlanError("sqlglot does not parse this kind of statement")


for _rule in (
    "cte",
    "expression",
    "disjunction",
    "bitwise",
    "from",
    "join",
    "lateral",
    "where",
    "group",
):
    setattr(_SpanParser, f"_parse_{_rule}", _record_span(getattr(_SpanParser, f"_parse_{_rule}")))


def get_span(sql: SqlText, node: exp.Expr) -> Span:
    if "span" not in node.meta:
        raise UnsupportedPlanError(f"it has an unknown kind of {node.key}")
    return sql.find_span(*node.meta["span"])


@dataclass(frozen=True)
class ParsedSelect:
    """A SELECT that aggregates with the metric `calls`."""

    sql: SqlText
    node: exp.Select
    calls: list[TextCall]

    def require_known_clauses(self) -> None:
        for name, value in self.node.args.items():
            if value and name not in _KNOWN_CLAUSES:
                raise UnsupportedPlanError(f"its SELECT has a clause of kind {name}")

    def get_spans(self, clause: str) -> list[Span]:
        nodes = self.node.args.get(clause) or []
        return [
            get_span(self.sql, node) for node in (nodes if isinstance(nodes, list) else [nodes])
        ]

    def get_source_span(self, with_where: bool = True) -> Span:
        """Return FROM with its joins, and WHERE. Without either, return an empty span."""
        clauses = ["from_", "joins", "laterals", *(["where"] if with_where else [])]
        spans = [span for clause in clauses for span in self.get_spans(clause)]
        start = self.get_spans("expressions")[-1].stop
        if spans and min(span.start for span in spans) != start:
            raise UnsupportedPlanError("its FROM does not follow its output expressions")
        return range(start, max((span.stop for span in spans), default=start))

    def get_outer_spans(self) -> list[Span]:
        """Return the tokens that can read the source's columns, and any of later SELECTs."""
        source = self.get_source_span()
        rest = list(self.sql.get_siblings(range(source.stop, len(self.sql.tokens))))
        stop = self.sql.tokens[rest[-1]].stop if rest else source.stop
        return [
            range(self.get_spans("expressions")[0].start, source.start),
            range(source.stop, stop),
        ]

    def walk_aggregating_clauses(self) -> Iterator[exp.Expr]:
        """Yield the nodes that are evaluated on the groups, other than those of subqueries."""
        for child in self.node.iter_expressions():
            if child.arg_key in _AGGREGATING_CLAUSES:
                yield from child.walk(prune=lambda node: isinstance(node, exp.Query))

    def find_visible_ctes(self) -> list[tuple[bool, list[Span]]]:
        """Return each WITH in scope, innermost first: whether it is recursive, and its CTEs."""
        scopes = []
        previous: exp.Expr | None = None
        node: exp.Expr | None = self.node
        while node is not None:
            clause = node.args.get("with_")
            if isinstance(node, exp.With) and previous is not None:
                if node.recursive:
                    raise UnsupportedPlanError("it is within a recursive WITH clause")
                scopes.append((False, node.expressions[: previous.index]))
            elif clause is not None and clause is not previous:
                scopes.append((clause.recursive, clause.expressions))
            previous, node = node, node.parent
        return [
            (is_recursive, [get_span(self.sql, cte) for cte in ctes])
            for is_recursive, ctes in scopes
            if ctes
        ]

    def add_visible_ctes(self, query: str) -> str:
        """Return `query` with the CTEs that this SELECT can read in scope."""
        for is_recursive, ctes in self.find_visible_ctes():
            definitions = ", ".join(map(self.sql.render, ctes))
            query = f"WITH {'RECURSIVE ' * is_recursive}{definitions} SELECT * FROM ({query})"
        return query


def parse_selects(
    sql: SqlText, spans: Sequence[Span], calls: Sequence[TextCall]
) -> list[ParsedSelect]:
    """Parse the query in `spans`. Return each SELECT that has `calls` after those that it reads."""
    masked = _mask_text(sql, spans)
    dialect = Spark()
    try:
        roots = _SpanParser(dialect=dialect).parse(dialect.tokenize(masked), masked)
    except (SqlglotError, RecursionError) as error:
        raise UnsupportedPlanError("sqlglot cannot parse it") from error
    if len(roots) != 1 or not isinstance(roots[0], exp.Query):
        raise UnsupportedPlanError("it is not one query")
    calls_by_start = {sql.tokens[call.name_index].start: call for call in calls}
    selects: dict[int, ParsedSelect] = {}
    for function in roots[0].find_all(exp.Anonymous):
        if (call := calls_by_start.get(function.meta.get("start", -1))) is None:
            continue
        clause: exp.Expr = function
        while clause.parent is not None and not isinstance(clause.parent, exp.Query):
            clause = clause.parent
        if isinstance(clause.parent, exp.Select) and clause.arg_key in _AGGREGATING_CLAUSES:
            select = ParsedSelect(sql, clause.parent, [])
            selects.setdefault(id(select.node), select).calls.append(call)
    return sorted(selects.values(), key=lambda select: select.get_source_span().stop)


def _mask_text(sql: SqlText, spans: Sequence[Span]) -> str:
    """Return the tokens of `spans` at their positions, without comments and the text of strings.

    sqlglot's tokenizer reads some of those differently from Spark's lexer.
    """
    parts, length = [], 0
    for index in (index for span in spans for index in span):
        token = sql.tokens[index]
        if (token.text, sql.get_keyword(index + 1)) == ("|", ">"):
            raise UnsupportedPlanError("it has a pipe operator")
        text = f"'{'0' * (len(token.text) - 2)}'" if token.is_string else token.text
        parts += [" " * (token.start - length), text]
        length = token.start + len(text)
    return "".join(parts)
