"""Splits a SQL script into statements. It needs no JVM, so it also works with Spark Connect."""

import re
from typing import NamedTuple

from sparkauc.errors import InputError
from sparkauc.planner.connect.sql_lexer import Token, TokenKind, read_token

# After END, these keywords close a control statement and not a BEGIN block.
_CONTROL_KEYWORDS = {"IF", "CASE", "WHILE", "LOOP", "REPEAT", "FOR"}
# These start a clause that ends with THEN or DO. A statement follows it.
_CONDITION_KEYWORDS = {"IF", "ELSEIF", "CASE", "WHEN", "WHILE", "FOR"}
_GLOB_SUFFIX = re.compile(r"/\*(?:[^\s;][^\n;]*)?\s*;|/\*[^;]*\Z")


class _Segment(NamedTuple):
    """The tokens between two semicolons."""

    token_texts: list[str]
    """In upper case, without whitespace and comments."""
    start: int
    end: int
    next_index: int


def split_statements(script: str) -> list[str]:
    """Return the statements without the comments around them. BEGIN ... END is one statement."""
    statements = []
    index = start = depth = 0
    while index < len(script):
        segment = _read_segment(script, index, is_in_block=depth > 0)
        start = start if depth else segment.start
        depth, index = _update_block_depth(depth, segment.token_texts), segment.next_index
        if segment.token_texts and not depth:
            statements.append(script[start : segment.end])
    if depth:  # Spark reports the missing END.
        statements.append(script[start:])
    return statements


def _read_segment(script: str, index: int, is_in_block: bool) -> _Segment:
    """Read from `index` through the next semicolon token."""
    token_texts: list[str] = []
    start = end = index
    is_raw_text = False
    while index < len(script):
        token = read_token(script, index)
        if is_raw_text and _is_literal_delimiter(script, token, token_texts[-1], end):
            token = Token(TokenKind.OTHER, index, index + 1)
        text, index = script[token.start : token.end], token.end
        if token.kind is TokenKind.UNCLOSED:
            line_number = script.count("\n", 0, token.start) + 1
            raise InputError(f"the {text} in line {line_number} of the SQL is never closed.")
        if text == ";":
            break
        if token.kind is TokenKind.COMMENT and is_raw_text:
            end = token.end  # Spark includes it in the value, as in SET options=--verbose.
        elif token.kind not in (TokenKind.WHITESPACE, TokenKind.COMMENT):
            start, end = start if token_texts else token.start, token.end
            token_texts.append(text.upper())
            # In a block, SET assigns an expression to a variable.
            is_raw_text = is_raw_text or (not is_in_block and _starts_raw_text(token_texts))
    return _Segment(token_texts, start, end, index)


def _starts_raw_text(token_texts: list[str]) -> bool:
    """Return whether Spark reads the text after `token_texts` verbatim, as a value or a path."""
    if token_texts[0] == "SET" and token_texts[-1] == "=":
        return token_texts[1] not in ("VAR", "VARIABLE") or token_texts[2:3] in (["="], ["."])
    return len(token_texts) == 2 and token_texts[0] in ("ADD", "LIST")


def _is_literal_delimiter(script: str, token: Token, previous_text: str, previous_end: int) -> bool:
    """Return whether `token` starts with a plain character of raw text: `it's`, `data/*.csv`."""
    is_adjacent = token.start == previous_end
    if token.kind is TokenKind.QUOTED:
        return is_adjacent and previous_text[-1].isalnum()
    if token.kind is TokenKind.UNCLOSED and script.startswith("/*", token.start):
        is_in_value = is_adjacent or previous_text == "="
        return is_in_value and bool(_GLOB_SUFFIX.match(script, token.start))
    return token.kind is TokenKind.UNCLOSED


def _update_block_depth(depth: int, token_texts: list[str]) -> int:
    """Return the number of BEGIN blocks that are open after `token_texts`.

    BEGIN and END are also valid column names, so they count only where a statement can start.
    """
    index = 0
    while index < len(token_texts):
        token_text, next_text = token_texts[index], "".join(token_texts[index + 1 : index + 2])
        if next_text == ":" or (token_text, next_text) == ("NOT", "ATOMIC"):
            index += 2
        elif token_text == "BEGIN" and (depth or next_text not in ("", "TRANSACTION")):
            depth, index = depth + 1, index + 1
        elif not depth:
            break
        elif token_text in ("ELSE", "LOOP", "REPEAT"):
            index += 1
        elif token_text in _CONDITION_KEYWORDS:
            index = _find_condition_end(token_texts, index + 1)
        elif token_text == "DECLARE" and token_texts[index + 2 : index + 4] == ["HANDLER", "FOR"]:
            has_block = "BEGIN" in token_texts[index:]
            index = token_texts.index("BEGIN", index) if has_block else len(token_texts)
        else:
            return depth - (token_text == "END" and next_text not in _CONTROL_KEYWORDS)
    return depth


def _find_condition_end(token_texts: list[str], start: int) -> int:
    """Return the index after the first THEN or DO that is outside every CASE expression."""
    case_depth = 0
    for index in range(start, len(token_texts)):
        if token_texts[index] == "CASE":
            case_depth += 1
        elif token_texts[index] == "END" and case_depth:
            case_depth -= 1
        elif token_texts[index] in ("THEN", "DO") and not case_depth:
            return index + 1
    return len(token_texts)
