"""Reads CSV files of any dialect. No value is dropped: a non-numeric one stays a string."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from sparkauc.cli.readers.csv_layout import HEAD_LINE_COUNT, CsvLayout, detect_layout, parse_head
from sparkauc.cli.readers.csv_quotes import check_quotes
from sparkauc.cli.readers.csv_values import (
    ValueFormats,
    classify_cell,
    convert_cell,
    convert_key_cell,
    detect_decimal_separator,
)
from sparkauc.cli.readers.file_listing import create_reader, escape_paths
from sparkauc.cli.readers.file_sets import FileSet
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import quote_identifier
from sparkauc.execution.sql.grouping import aggregate_by_keys

_CORRUPT_RECORD_COLUMN = "sparkauc_corrupt_record"
_READER_OPTIONS = dict.fromkeys(
    ("multiLine", "ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"), True
)


class _ScanSummary(NamedTuple):
    column_formats: list[ValueFormats]
    has_repeated_header: bool


def read_csv(file_set: FileSet, decimal: str | None) -> DataFrame:
    largest_uri = file_set.files[0].uri
    head_rows = (
        create_reader(file_set.spark, [largest_uri])
        .text(escape_paths(file_set.spark, [largest_uri]), lineSep="\n")
        .head(HEAD_LINE_COUNT)
    )
    head = parse_head("\n".join(row[0] for row in head_rows), largest_uri)
    lines = file_set.load_without_partitions("text", lineSep=head.newline)
    escape = check_quotes(lines, head.delimiter)
    layout = detect_layout(head, escape, largest_uri)

    cell_names = [f"sparkauc_cell{index}" for index in range(len(layout.column_names))]
    schema = StructType(
        [StructField(name, StringType()) for name in [*cell_names, _CORRUPT_RECORD_COLUMN]]
    )
    options: dict[str, str | bool] = {
        **_READER_OPTIONS,
        **{"sep": head.delimiter, "lineSep": head.newline, "quote": '"', "escape": escape},
        "columnNameOfCorruptRecord": _CORRUPT_RECORD_COLUMN,
    }
    rows = file_set.load_with_partitions("csv", schema, options)
    cells = [F.trim(name) for name in cell_names]
    # Spark cannot skip lines, so header and preamble rows are identified by all their cells.
    is_header, is_empty = _build_row_match(cells, layout.header_cells), _build_row_match(cells, [])
    is_preamble = reduce(
        or_, (_build_row_match(cells, row) for row in layout.preamble_rows), F.lit(False)
    )
    is_data = ~(is_header | is_preamble | is_empty)
    summary = _validate_and_profile_rows(
        rows, layout, head.delimiter, cells, is_header, is_preamble, is_data
    )
    is_all_text = all(ValueFormats.TEXT in formats for formats in summary.column_formats)
    if summary.has_repeated_header and is_all_text:
        # With a numeric column, a repeated header comes from concatenated files. Here it is data.
        if layout.preamble_rows:
            raise InputError(
                f"{largest_uri} repeats its header. Remove the rows above the first one."
            )
        rows = file_set.load_with_partitions("csv", schema, options | {"header": True})
        is_data = ~is_empty

    column_specs = [*zip(cells, layout.column_names, summary.column_formats, strict=True)]
    value_formats = [
        formats for _, name, formats in column_specs if name not in file_set.text_columns
    ]
    decimal_separator = decimal or detect_decimal_separator(value_formats, head.delimiter)
    columns = [
        convert_key_cell(cell, name, formats).alias(name)
        if name in file_set.text_columns
        else convert_cell(cell, name, formats, decimal_separator).alias(name)
        for cell, name, formats in column_specs
    ]
    reserved_names = {name.lower() for name in [*layout.column_names, *schema.names]}
    partitions = [
        quote_identifier(name) for name in rows.columns if name.lower() not in reserved_names
    ]
    return rows.where(is_data).select(*columns, *partitions)


def _build_row_match(cells: Sequence[Column], texts: Sequence[str]) -> Column:
    """Return whether `cells` equal `texts`, padded with empty cells, in any letter case."""
    first_cell, *other_cells = (F.lower(F.coalesce(cell, F.lit(""))) for cell in cells)
    # A byte order mark also hides the opening quote of the first cell from Spark.
    without_bom = F.regexp_replace(first_cell, '^\ufeff(?:"(.*)"$)?', "$1")
    actual = [
        F.when(first_cell.startswith("\ufeff"), without_bom).otherwise(first_cell),
        *other_cells,
    ]
    expected = [*texts, *[""] * len(cells)][: len(cells)]
    if not any(expected):
        return F.concat(*actual) == ""
    # The first comparison rejects most rows, before the array is built.
    are_equal = F.array(*actual) == F.array(*(F.lower(F.lit(text)) for text in expected))
    return (actual[-1] == F.lower(F.lit(expected[-1]))) & are_equal


def _validate_and_profile_rows(
    rows: DataFrame,
    layout: CsvLayout,
    delimiter: str,
    cells: Sequence[Column],
    is_header: Column,
    is_preamble: Column,
    is_data: Column,
) -> _ScanSummary:
    """In one scan, reject a malformed file and collect the ValueFormats of each column."""
    flags = {
        "sparkauc_header": is_header,
        "sparkauc_preamble": is_preamble,
        "sparkauc_data": is_data,
    }
    rows = rows.withColumns({"sparkauc_file": F.input_file_name(), **flags})
    is_header, is_preamble, is_data = map(F.col, flags)
    format_masks = (F.bit_or(F.when(is_data, classify_cell(cell)).otherwise(0)) for cell in cells)
    aggregates = [
        F.count_if(is_header).alias("header_count"),
        F.count_if(is_preamble & ~is_header).alias("preamble_count"),
        F.max(F.when(is_data, F.col(_CORRUPT_RECORD_COLUMN))).alias("corrupt_record"),
        F.array(*format_masks).alias("format_masks"),
    ]
    file_summaries = aggregate_by_keys(rows, ["sparkauc_file"], aggregates).collect()
    for file, header_count, preamble_count, corrupt_record, file_masks in file_summaries:
        if corrupt_record is None and not header_count and not any(file_masks):
            continue  # The file has only empty rows.
        if not header_count:
            raise InputError(
                f"{unquote(file)} does not have the header of the other files: "
                f"{', '.join(layout.column_names)}. Give every file the same columns in the "
                "same order."
            )
        if preamble_count > header_count * len(layout.preamble_rows):
            raise InputError(
                f"{unquote(file)} has a data row that equals a row above the header. Remove the "
                f"rows above the header {', '.join(layout.column_names)}."
            )
        if corrupt_record is not None:
            raise InputError(
                f"{unquote(file)} has {len(cells)} columns, but not in this row: "
                f"{corrupt_record.strip()[:200]!r}. Correct or remove it. "
                f"A value that contains {delimiter!r} needs quotes."
            )
    masks_by_column = zip(*(file["format_masks"] for file in file_summaries), strict=True)
    return _ScanSummary(
        [ValueFormats(reduce(or_, file_masks)) for file_masks in masks_by_column],
        any(file["header_count"] > 1 for file in file_summaries),
    )
