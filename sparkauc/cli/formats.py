"""Renders a result as an aligned text table, CSV or JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pyspark.sql import Row

from sparkauc.api.number_format import format_number
from sparkauc.cli.terminal import format_table_to_width

OUTPUT_FORMATS = ("table", "csv", "json")


class FormattedThreshold(float):
    """A threshold at full precision, with a shorter text that selects the same rows."""

    display_text: str


@dataclass(frozen=True)
class ResultTable:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    key_column_count: int = 0
    """The number of leading key columns. If it is not 0, the table format rounds the others."""

    def to_records(self) -> list[dict[str, Any]]:
        names: list[str] = []
        for name in self.columns:
            while name in names:  # SQL allows duplicate names, and a dict does not.
                name += "_"
            names.append(name)
        return [dict(zip(names, row, strict=True)) for row in self.rows]

    def render(self, format_name: str, width: float = math.inf) -> str:
        if format_name == "json":
            return "[" + ",\n ".join(map(_encode_json, self.to_records())) + "]\n"
        grid = [self.columns, *self.rows]
        if format_name == "csv":
            buffer = io.StringIO()
            writer = csv.writer(buffer, lineterminator="\n")
            writer.writerows(map(_format_csv_cell, row) for row in grid)
            return buffer.getvalue()
        cells = [
            [self._format_cell(index, value) for index, value in enumerate(row)] for row in grid
        ]
        return format_table_to_width(cells, self.key_column_count, width)

    def _format_cell(self, column_index: int, value: Any) -> str:
        is_metric = 0 < self.key_column_count <= column_index
        return format_metric_value(value) if is_metric else to_printable(value)


def convert_structs(value: Any) -> Any:
    """Return `value` with each Row, at any depth, replaced by a dict."""
    if isinstance(value, Row):
        value = value.asDict()
    if isinstance(value, dict):
        return {key: convert_structs(item) for key, item in value.items()}
    return [*map(convert_structs, value)] if isinstance(value, list) else value


def _encode_json(value: Any) -> str:
    """Return `value` as JSON. `json.dumps` cannot write a Decimal as an exact number."""
    if isinstance(value, Row):
        value = value.asDict()
    if isinstance(value, dict):
        members = (f"{_encode_json(to_text(key))}: {_encode_json(value[key])}" for key in value)
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_encode_json, value)) + "]"
    if isinstance(value, Decimal):
        return to_text(value)
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return json.dumps(value if value is None or is_number else to_text(value), ensure_ascii=False)


def to_text(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, int | float):
        return json.dumps(value)
    return _encode_json(value) if isinstance(value, Row | dict | list) else str(value)


def to_printable(value: Any) -> str:
    """Return `value` as text with control characters escaped, so it is safe on a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], to_text(value))


def format_metric_value(value: Any) -> str:
    if isinstance(value, FormattedThreshold):
        return value.display_text
    return format_number(value) if isinstance(value, int | float) else to_printable(value)


def _format_csv_cell(value: Any) -> str:
    # A spreadsheet would run this text as a formula. A leading apostrophe marks it as text.
    if isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", value):
        return f"'{value}"
    return "" if value is None else to_text(value)
