"""Detects the quote escape character of a CSV file, and rejects an unclosed quote."""

import re
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkauc.cli.readers.csv_layout import NUMBER_PATTERN
from sparkauc.errors import InputError

_ESCAPED_TEXT = {'"': r'(?:[^"]++|"")*+', "\\": r'(?:[^"\\]++|\\[\s\S]?)*+'}


class _LinePatterns:
    """Regular expressions for one physical line, valid in both Java and Python."""

    def __init__(self, delimiter: str, escape: str) -> None:
        separator, text = f"\\x{ord(delimiter):02x}", _ESCAPED_TEXT[escape]
        padding = "[" + " \t\r\ufeff".replace(delimiter, "") + "]*+"
        unquoted = f'(?!")[^{separator}]*+'
        strict_field = f'{padding}(?:"{text}"{padding}|{unquoted})'
        # Spark reads `"Best" of` as text, up to the next delimiter.
        field = f'{padding}(?:"{text}"[^{separator}]*+|{unquoted})'
        end = r"(?![\s\S])"
        self.strict_record = f"^{strict_field}(?:{separator}{strict_field})*+{end}"
        self.record = f"^{field}(?:{separator}{field})*+{end}"
        self.continuation = f"^{text}{end}"
        self.closing_quote = f'^{text}"{padding}(?={separator}|{end})'


def check_quotes(lines: DataFrame, delimiter: str) -> str:
    """Check all `lines` of the files, and return the character that escapes a quote.

    That is a quote, as in RFC 4180, unless only a backslash can parse the lines that contain `\\"`.
    """
    line = F.col("value")
    patterns = {escape: _LinePatterns(delimiter, escape) for escape in _ESCAPED_TEXT}
    is_doubled, is_backslashed = (
        line.rlike(pattern.strict_record) for pattern in patterns.values()
    )
    has_backslash = line.contains('\\"')
    # The lines that can open or close a multiline cell.
    is_boundary = {
        escape: ~line.rlike(pattern.record) | line.rlike(pattern.closing_quote)
        for escape, pattern in patterns.items()
    }
    evidence = lines.where(line.contains('"')).agg(
        F.bool_or(has_backslash & is_backslashed & ~is_doubled),
        F.bool_or(has_backslash & is_doubled & ~is_backslashed),
        F.bool_or(~line.rlike(patterns['"'].record)),
    )
    [[needs_backslash, needs_doubling, has_open_quote]] = evidence.collect()
    escape = "\\" if needs_backslash and not needs_doubling else '"'
    if has_open_quote or escape == "\\":
        boundaries = lines.where(line.contains('"') & is_boundary[escape]).select(
            F.col("_metadata.file_path").alias("file"),
            F.col("_metadata.file_block_start").alias("block_start"),
            F.monotonically_increasing_id().alias("index"),
            line,
        )
        # `index` ascends within each block of a file.
        rows = boundaries.orderBy("file", "block_start", "index").toLocalIterator()
        for file, file_rows in groupby(rows, key=lambda row: row["file"]):
            texts = (row["value"] for row in file_rows)
            if (unclosed := _find_unclosed_line(texts, patterns[escape], delimiter)) is not None:
                raise InputError(
                    f"{unquote(file)} has a quote that is never closed, in this row: "
                    f'{unclosed.strip()[:200]!r}. Close it, and write a quote in a value as "".'
                )
    return escape


def _find_unclosed_line(lines: Iterable[str], pattern: _LinePatterns, delimiter: str) -> str | None:
    opening_line = None
    for line in lines:
        if opening_line is None:
            opening_line = None if re.match(pattern.record, line) else line
        elif not re.match(pattern.continuation, line):
            closing = re.match(pattern.closing_quote, line)
            if not closing or _has_stray_quote(opening_line, line, delimiter):
                return opening_line
            opening_line = None if re.match(pattern.record, line[closing.end() :]) else line
    return opening_line


def _has_stray_quote(opening_line: str, closing_line: str, delimiter: str) -> bool:
    """Detect a stray quote that a later one closes, such as that of `12"`.

    Both lines are then whole records, with their numbers in the same columns.
    """
    opening, closing = (
        [bool(NUMBER_PATTERN.fullmatch(cell.strip(' \r"'))) for cell in line.split(delimiter)]
        for line in (opening_line, closing_line)
    )
    if len(opening) != len(closing) or len(opening) < 2:
        return False
    quote_index = closing_line[: closing_line.index('"')].count(delimiter)
    del opening[quote_index], closing[quote_index]
    return opening == closing and any(opening)
