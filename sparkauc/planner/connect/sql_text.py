"""SQL text as tokens, with replacements that are applied when a part of it is rendered."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sparkauc.planner.connect.sql_lexer import TokenKind, read_token

type Span = range
"""Consecutive token indexes."""

_BRACKETS = {")": "(", "]": "["}


@dataclass
class TokenNode:
    text: str
    start: int
    """The index of its first character in the SQL."""
    leading: str
    """The whitespace, comments and hints before it."""
    keyword: str
    """`text` in upper case. It is empty for a string, a quoted name and a name after a dot."""
    stop: int
    """The index of the next token, which for an opening bracket is that after the closing one."""

    @property
    def is_string(self) -> bool:
        return len(self.text) > 1 and self.text[-1] in "'\"$"

    @property
    def name(self) -> str:
        """The token as an unquoted identifier, in lower case."""
        return self.text.strip('`"').lower()


class SqlText:
    def __init__(self, sql: str) -> None:
        self.tokens = _tokenize(sql)
        self.span = range(len(self.tokens))
        self.replacements: dict[int, tuple[int, Callable[[], str]]] = {}
        """By the first token of a span: the stop of the span, and a function for its new text."""
        self.suffixes: dict[int, str] = {}
        """The text to insert after a token."""

    def get_keyword(self, index: int) -> str:
        return self.tokens[index].keyword if index in self.span else ""

    def get_siblings(self, span: Span) -> Iterator[int]:
        """Yield the tokens of `span` outside brackets, up to an unmatched closing bracket."""
        index = span.start
        while index < span.stop and self.get_keyword(index) not in _BRACKETS:
            yield index
            index = self.tokens[index].stop

    def get_contents(self, opening_index: int) -> Span:
        return range(opening_index + 1, self.tokens[opening_index].stop - 1)

    def split_at_commas(self, span: Span) -> list[Span]:
        commas = [index for index in self.get_siblings(span) if self.get_keyword(index) == ","]
        starts, stops = [span.start, *(index + 1 for index in commas)], [*commas, span.stop]
        return [*map(range, starts, stops, strict=True)] if span else []

    def find_span(self, start: int, stop: int) -> Span:
        """Return the tokens that start within these character indexes."""
        first, last = (
            bisect_left(self.tokens, offset, key=lambda token: token.start)
            for offset in (start, stop)
        )
        return range(first, last)

    def replace(self, span: Span, build_text: Callable[[], str]) -> None:
        self.replacements[span.start] = span.stop, build_text

    def append(self, index: int, text: str) -> None:
        self.suffixes[index] = self.suffixes.get(index, "") + text

    def render(self, span: Span, with_last_suffix: bool = False) -> str:
        parts, index = [], span.start
        while index < span.stop:
            token = self.tokens[index]
            stop, build_text = self.replacements.get(index, (span.stop + 1, str))
            text, stop = (build_text(), stop) if stop <= span.stop else (token.text, index + 1)
            parts += [token.leading if index > span.start else "", text]
            if stop < span.stop or with_last_suffix:
                parts.append(self.suffixes.get(stop - 1, ""))
            index = stop
        return "".join(parts)

    def render_all(self) -> str:
        leading = self.tokens[0].leading if self.tokens else ""
        return leading + self.render(self.span, with_last_suffix=True)

    def has_star(self, span: Span) -> bool:
        """Return whether `span` has a `*` that expands to columns, other than in `count(*)`."""
        return any(
            self.tokens[index].text == "*"
            and self.get_keyword(index + 1) in (",", ")", "EXCEPT", "FROM", "")
            and (index + 1 not in self.span or self.tokens[index + 1].keyword)
            and (self.get_keyword(index - 2), self.get_keyword(index - 1)) != ("COUNT", "(")
            for index in span
        )

    def has_query(self, span: Span) -> bool:
        return any(self.get_keyword(index) in ("SELECT", "TABLE", "VALUES") for index in span)

    def find_function_names(self, span: Span) -> list[str]:
        return [
            self.tokens[index].name
            for index in span
            if self.get_keyword(index + 1) == "(" and self.tokens[index].name.isidentifier()
        ]


def _tokenize(sql: str) -> list[TokenNode]:
    """Return the tokens of `sql`. An unclosed bracket, which Spark rejects, gets no contents."""
    tokens: list[TokenNode] = []
    open_brackets: list[TokenNode] = []
    position = previous_end = 0
    is_in_hint = False
    while position < len(sql):
        kind, start, position = read_token(sql, position)
        text = sql[start:position]
        if is_in_hint or text == "/*+":
            is_in_hint = text != "*/"
        elif kind not in (TokenKind.WHITESPACE, TokenKind.COMMENT):
            is_field = bool(tokens) and tokens[-1].text == "." and text.isidentifier()
            keyword = "" if is_field or kind is TokenKind.QUOTED else text.upper()
            tokens.append(TokenNode(text, start, sql[previous_end:start], keyword, len(tokens) + 1))
            previous_end = position
            if keyword in _BRACKETS.values():
                open_brackets.append(tokens[-1])
            elif keyword in _BRACKETS and open_brackets:
                open_brackets.pop().stop = len(tokens)
    return tokens
