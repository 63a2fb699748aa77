"""Detects the line terminator, the delimiter and the header of a CSV file from its first lines."""

import csv
import re
from collections import Counter
from typing import NamedTuple

import clevercsv

from sparkauc.errors import InputError

HEAD_LINE_COUNT = 200
NUMBER_PATTERN = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+|\s?%)?")
# A row with one of these cells is data, unless no row above it can be the header.
_DATA_VALUE_PATTERN = re.compile(
    rf"{NUMBER_PATTERN.pattern}|NA|(?i:#?n/a|<na>|null|nan|true|false)"
)
_QUOTED_CELL = re.compile(r'(?<![^\s,;|\ufeff])"(?:[^"]|"(?![\s,;|]|\Z))*+"')
_MAX_CELL_LENGTH = 2**31 - 1


class CsvHead(NamedTuple):
    """The first lines of a CSV file."""

    lines: list[str]
    newline: str
    delimiter: str


class CsvLayout(NamedTuple):
    """The detected structure of a CSV file."""

    column_names: list[str]
    header_cells: list[str]
    """The header's cells as they are in the file."""
    preamble_rows: list[list[str]]
    """The rows above the header."""


def parse_head(text: str, file: str) -> CsvHead:
    if "\0" in text.partition("\n")[0]:
        raise InputError(f"{file} is not UTF-8 text; it may be UTF-16. Save it as CSV UTF-8.")
    # LF also ends a CRLF line, so the two can be mixed. Classic Mac OS ends lines with CR alone.
    newline = "\r" if "\n" not in text and "\r" in text.rstrip("\r") else "\n"
    lines = [
        line.rstrip("\r") + "\n" for line in text.split(newline)[:HEAD_LINE_COUNT] if line.strip()
    ]
    # The detector gets no character that it could take for a quote or an escape, and no NUL.
    sample = re.sub(r"""["'~\\\0]""", "q", _QUOTED_CELL.sub("q", "".join(lines)))
    # R delimits with spaces. If another delimiter occurs, spaces are padding.
    has_other_delimiter = re.search("[;\t|]|(?<![0-9]),|,(?![0-9])", sample)
    delimiters = ",;\t|" if has_other_delimiter else " "
    dialect = clevercsv.Detector().detect(sample or ",", delimiters=delimiters)
    if dialect is None:
        raise InputError(f"cannot detect the delimiter of {file}. Use commas.")
    return CsvHead(lines, newline, dialect.delimiter or ",")


def detect_layout(head: CsvHead, escape: str, file: str) -> CsvLayout:
    lines = head.lines
    if escape == "\\":
        lines = [
            re.sub(r'\\(["\\])', lambda match: match[1].replace('"', '""'), line) for line in lines
        ]
    csv.field_size_limit(_MAX_CELL_LENGTH)
    lines = [line.replace("\r", " ") for line in lines]
    reader = csv.reader(lines, delimiter=head.delimiter, skipinitialspace=head.delimiter != " ")
    rows = [[cell.strip() for cell in row] for row in reader if "".join(row).strip()]
    if not rows:
        raise InputError(f"{file} is empty.")
    header_index = _find_header_index(rows)
    header, data_rows = rows[header_index], rows[header_index + 1 :]
    if all(NUMBER_PATTERN.fullmatch(cell) for cell in header if cell):
        raise InputError(f"{file} has no header. Add a first line that names the columns.")
    names = list(header)
    column_count = Counter(map(len, data_rows or [header])).most_common(1)[0][0]
    if column_count == len(names) + 1:
        # R omits the name of the index column. Other tools end each row with a delimiter.
        has_index_column = any(row[-1] for row in data_rows if len(row) == column_count)
        names.insert(0 if has_index_column else column_count, "")
    names = [name or f"_c{index}" for index, name in enumerate(names)]
    return CsvLayout(names, header, rows[:header_index])


def _find_header_index(rows: list[list[str]]) -> int:
    """Return the index of the row with the most names above the first complete data row."""
    cell_counts = [sum(map(bool, row)) + (not row[0]) for row in rows]  # An index has no name.
    has_value = [any(map(_DATA_VALUE_PATTERN.fullmatch, row)) for row in rows]
    modal_count = Counter(cell_counts).most_common(1)[0][0]
    wide_indexes = [index for index, count in enumerate(cell_counts) if 2 * count > modal_count]
    data_indexes = [
        index for index in wide_indexes if has_value[index] and cell_counts[index] >= modal_count
    ]
    if not data_indexes:  # Nothing distinguishes names from values.
        return next((index for index in wide_indexes if not has_value[index]), wide_indexes[0])
    candidates = [
        index for index in wide_indexes if index < data_indexes[0] and not has_value[index]
    ]
    return max(candidates, key=cell_counts.__getitem__, default=data_indexes[0])
