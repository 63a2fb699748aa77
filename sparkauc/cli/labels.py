"""Finds the values of a label, and converts them to the classes that the metrics take."""

import re
import shlex
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from sparkauc.api.score_columns import quote_if_needed
from sparkauc.cli.class_names import ClassKey, normalize_label
from sparkauc.cli.formats import to_printable
from sparkauc.cli.readers.csv_values import NULL_MARKERS
from sparkauc.core.spec.validation import MAX_CLASS_COUNT
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import quote_identifier, to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.sql.type_categories import get_type_category

_MAX_LISTED_VALUES = 12
_BOOLEAN_STRINGS = {"yes", "no", "y", "n", "t", "f"}


class Labels:
    """The distinct values of a label column, with their row counts."""

    def __init__(self, frame: DataFrame, column: str, name: str, where: str | None = None) -> None:
        """`name` is the user's name for `column`, and `where` the filter that `frame` has."""
        self.name, self._where = name, where
        self._label_column = F.col(quote_identifier(column))
        self._data_type = frame.schema[column].dataType
        # Casting every numeric label to STRING would take longer than computing the AUC.
        if get_type_category(self._data_type) not in ("boolean", "integer", "fraction"):
            self._data_type = StringType()
            self._label_column = F.nullif(F.trim(self._label_column.cast("string")), F.lit(""))
        rows = frame.select(self._label_column.alias("value"))
        counts = aggregate_by_keys(rows, ["value"], ["count(*) AS count"])
        counts = counts.selectExpr("string(value) AS value", "count").dropna()
        most_common = counts.orderBy(F.desc("count"), "value").head(MAX_CLASS_COUNT + 1)
        self._row_counts: dict[str, int] = {row[0]: row[1] for row in most_common}
        if len(most_common) > MAX_CLASS_COUNT:
            raise InputError(
                f"the label {name} has over {MAX_CLASS_COUNT:,} different values: "
                f"{self.format_values()}. Check that --label names the outcome, and --score the "
                "prediction."
            )

    @property
    def class_keys(self) -> set[ClassKey]:
        return {*map(normalize_label, self._row_counts)}

    def format_values(self, values: Collection[str] | None = None) -> str:
        """Return `values`, by default all, with their row counts, for a message."""
        values = self._row_counts if values is None else values
        items = [f"{to_printable(value)} ({self._row_counts[value]:,} rows)" for value in values]
        return ", ".join(items[:_MAX_LISTED_VALUES] + ["..."] * (len(items) > _MAX_LISTED_VALUES))

    def drop_null_markers(self, class_names: Sequence[str], is_exhaustive: bool) -> list[str]:
        """Treat text such as NA as NULL, which CSV lacks, unless it is a class. Return notes.

        Unless `class_names` is exhaustive, None among other text labels is a class: none, mild.
        """
        declared = {*map(normalize_label, class_names)}
        markers = [value for value in self._row_counts if value.upper() in NULL_MARKERS]
        other_keys = self.class_keys - {*map(normalize_label, markers)} - _BOOLEAN_STRINGS
        has_text_classes = any(isinstance(key, str) for key in other_keys) and not other_keys >= {
            0,
            1,
        }
        if has_text_classes and not is_exhaustive:
            declared.add("none")
        markers = [value for value in markers if normalize_label(value) not in declared]
        if not markers:
            return []
        note = (
            f"These values of {to_printable(self.name)} are read as missing: "
            f"{self.format_values(markers)}. If one is a class, list all classes with --classes."
        )
        self._label_column = F.when(~self._label_column.isin(*markers), self._label_column)
        for value in markers:
            del self._row_counts[value]
        return [note]

    def is_binary(self) -> bool:
        return self.class_keys <= {0, 1} or self.class_keys <= {-1, 1}

    def build_is_positive(self, positive: str | None) -> Column:
        """Return whether a row's label is `positive`, by default 1 or true."""
        if positive is None and not self.is_binary():
            pair = [0.0 if 0 in self.class_keys else -1.0, 1.0]
            fix = self._suggest_filter(pair) if {*pair} <= self.class_keys else ""
            raise InputError(
                f"the label {self.name} must be true/false, 0/1 or -1/1, but its values are: "
                f"{self.format_values()}. Name the positive one with --positive VALUE{fix}."
            )
        if positive is not None and normalize_label(positive) not in self.class_keys:
            raise InputError(
                f"no row has the label {positive}. The values of {self.name} are: "
                f"{self.format_values()}."
            )
        values = self._list_spellings([normalize_label(positive or "1")])
        if not values:
            return self._label_column != self._label_column
        return self._label_column.isin(*map(self._build_literal, values))

    def check_classes(self, class_names: Sequence[str], is_declared: bool) -> None:
        """Fail if a label is not in `class_names`. `is_declared` means they are from --classes."""
        keys = [*map(normalize_label, class_names)]
        if not (unknown := self.class_keys - {*keys}):
            return
        # An unknown number may mean that the numbering differs. A filter would hide that.
        is_filter_safe = is_declared or not any(isinstance(key, float) for key in unknown)
        fix = self._suggest_filter(keys) if is_filter_safe else ""
        action = "Correct them" if is_declared else "Give each score's label with --classes A,B,C"
        raise InputError(
            f"the label {self.name} must name one of the classes, "
            f"{to_printable(', '.join(class_names))[:200]}, but its values are: "
            f"{self.format_values()}. {action}{fix}."
        )

    def build_class_index(self, class_names: Sequence[str]) -> Column:
        """Return the index of each row's label in `class_names`, which must have every label."""
        indexes = {normalize_label(name): index for index, name in enumerate(class_names)}
        entries = [
            column
            for value in self._row_counts
            for column in (self._build_literal(value), F.lit(indexes[normalize_label(value)]))
        ]
        return F.create_map(*entries)[self._label_column] if entries else F.lit(None).cast("int")

    def _build_literal(self, value: str) -> Column:
        return F.lit(value).cast(self._data_type)

    def _list_spellings(self, keys: Sequence[ClassKey]) -> list[str]:
        return [value for value in self._row_counts if normalize_label(value) in keys]

    def _suggest_filter(self, keys: Sequence[ClassKey]) -> str:
        """Return a message suffix with a --where that selects `keys`, or "" if no row has one."""
        name, values = quote_if_needed(self.name), self._list_spellings(keys)
        if self._data_type == StringType():
            name, values = f"trim({name})", [to_sql(value)[1:-1] for value in values]
        condition = f"{name} IN ({', '.join(sorted(values))})"
        condition = f"({self._where}) AND {condition}" if self._where else condition
        argument = shlex.quote(condition) if re.search(r'[`"$!\\]', condition) else f'"{condition}"'
        return f", or leave the others out with --where {argument}" if values else ""
