"""Resolves the column names of the command line, which may name nested fields."""

import re
from collections.abc import Iterable, Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, MapType, StringType, StructType

from sparkauc.cli.formats import to_printable
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import quote_identifier

_MAX_LISTED_COLUMNS = 100


def find_column(columns: Iterable[str], name: str) -> str:
    """Return the item of `columns` that matches `name`, ignoring case, spaces and underscores."""
    columns = list(columns)
    if (column := _match_name(columns, name)) is None:
        raise _build_missing_column_error(columns, name)
    return column


def add_nested_columns(table: DataFrame, names: Iterable[str]) -> DataFrame:
    """Add a top-level column for each of `names` that is a path, such as pred.score.

    The column is named as the path, so that `find_column` finds it and --where can quote it.
    """
    fields = {".".join(path): (path, data_type) for path, data_type in _list_fields(table.schema)}
    nested_names = [name for name, (path, _) in fields.items() if len(path) > 1]
    for name in names:
        if _match_name(table.columns, name) is not None:
            continue
        parent_name, _, key = name.rpartition(".")
        if field_name := _match_name(nested_names, name):
            path, _ = fields[field_name]
            table = table.withColumn(field_name, F.col(".".join(map(quote_identifier, path))))
            continue
        parent = _match_name(list(fields), parent_name)
        if not parent or not _is_string_keyed_map(fields[parent][1]):
            raise _build_missing_column_error(list(fields), name)
        map_column = F.col(".".join(map(quote_identifier, fields[parent][0])))
        table = table.withColumn(name, F.try_element_at(map_column, F.lit(key)))
    return table


def _is_string_keyed_map(data_type: DataType) -> bool:
    return isinstance(data_type, MapType) and isinstance(data_type.keyType, StringType)


def _list_fields(
    struct: StructType, parent_path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], DataType]]:
    for field in struct:
        path = (*parent_path, field.name)
        yield path, field.dataType
        if isinstance(field.dataType, StructType):
            yield from _list_fields(field.dataType, path)


def _match_name(columns: list[str], name: str) -> str | None:
    def normalize_name(text: str) -> str:
        return re.sub(r"[\s_]+", "", text).casefold()

    matches = [column for column in columns if column.casefold() == name.casefold()]
    matches = matches or [
        column for column in columns if normalize_name(column) == normalize_name(name)
    ]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns match the name {name}. Rename all but one.")
    return matches[0] if matches else None


def _build_missing_column_error(columns: list[str], name: str) -> InputError:
    names_text = ", ".join(map(to_printable, columns[:_MAX_LISTED_COLUMNS]))
    names_text += ", ..." if len(columns) > _MAX_LISTED_COLUMNS else ""
    message = f"there is no column {name}. The columns are: {names_text}."
    if "\ufffd" in names_text:
        message += " The header is not UTF-8: save the file as CSV UTF-8."
    return InputError(message)
