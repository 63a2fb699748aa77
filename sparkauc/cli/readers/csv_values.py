"""Infers the type of a CSV column from the formats of all its values, and converts it."""

from enum import IntFlag, auto

from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkauc.core.spec.type_categories import VECTOR_FIELDS
from sparkauc.errors import InputError

NULL_MARKERS = ("", "NA", "N/A", "#N/A", "<NA>", "NULL", "NONE", "\\N")


class ValueFormats(IntFlag):
    """The set of formats that occur in a column."""

    INTEGER = auto()
    DOT_OR_THOUSANDS = auto()
    COMMA_OR_THOUSANDS = auto()
    DECIMAL_DOT = auto()
    DECIMAL_COMMA = auto()
    OTHER_NUMBER = auto()
    BOOLEAN = auto()
    TEXT = auto()
    LIST = auto()
    VECTOR = auto()
    PERCENT = auto()
    NO_PERCENT = auto()
    LOSSY_AS_INTEGER = auto()
    """A value that an integer column would not preserve: +1, -0 or None."""


_PERCENT_SUFFIX = r"[\s\u00a0\u202f]?%"
_EXPONENT = r"([eE][+-]?\d+)?"
_NO_BREAK_SPACES = "\u00a0\u202f"
_SPACED_INTEGER = rf"[1-9]\d{{0,2}}([{_NO_BREAK_SPACES}]\d{{3}})+"
# The first match wins. Codes such as 007, and ids too long for BIGINT, stay text.
_PATTERNS_BY_FORMAT = {
    ValueFormats.INTEGER: r"0|[1-9]\d{0,17}",
    ValueFormats.TEXT: r"\d+",
    ValueFormats.DOT_OR_THOUSANDS: r"[1-9]\d{0,2}\.\d{3}",
    ValueFormats.COMMA_OR_THOUSANDS: r"[1-9]\d{0,2},\d{3}",
    ValueFormats.DECIMAL_DOT: rf"(\d*\.\d+|\d+\.){_EXPONENT}|[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?",
    ValueFormats.DECIMAL_COMMA: (
        rf"\d*,\d+{_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?|{_SPACED_INTEGER},\d+"
    ),
    ValueFormats.OTHER_NUMBER: rf"\d+{_EXPONENT}|{_SPACED_INTEGER}|(?i:inf|infinity|nan)",
    ValueFormats.BOOLEAN: "(?i:true|false)",
    ValueFormats.LIST: rf"\[\s*+([+-]?(\d+\.?\d*|\.\d+){_EXPONENT}([\s,]++|(?=\])))++\]",
    ValueFormats.VECTOR: r'\{\s*"type"\s*:\s*[01]\s*,.*"values".*\}',
}
_DECIMAL_SEPARATORS = {ValueFormats.DECIMAL_DOT: ".", ValueFormats.DECIMAL_COMMA: ","}
_MODIFIER_FLAGS = ValueFormats.PERCENT | ValueFormats.NO_PERCENT | ValueFormats.LOSSY_AS_INTEGER
_CATEGORICAL_FORMATS = ValueFormats.TEXT | ValueFormats.INTEGER | ValueFormats.BOOLEAN
_NON_NUMERIC_FORMATS = (
    ValueFormats.TEXT | ValueFormats.BOOLEAN | ValueFormats.LIST | ValueFormats.VECTOR
)
_AMBIGUOUS_FORMATS = ValueFormats.DOT_OR_THOUSANDS | ValueFormats.COMMA_OR_THOUSANDS


def is_missing(cell: Column) -> Column:
    return cell.isNull() | F.upper(cell).isin(*NULL_MARKERS)


def classify_cell(cell: Column) -> Column:
    """Return the ValueFormats of `cell` as a bit mask. A missing value has no format."""
    # A fast path for the most common values, which skips the other patterns.
    format_flag = F.when(cell.isin("0", "1"), ValueFormats.INTEGER.value)
    format_flag = format_flag.when(cell.rlike(r"^0\.\d+\z"), ValueFormats.DECIMAL_DOT.value)
    for value_format, pattern in _PATTERNS_BY_FORMAT.items():
        is_match = cell.rlike(rf"^[+-]?({pattern})({_PERCENT_SUFFIX})?\z")
        format_flag = format_flag.when(is_match, value_format.value)
    format_flag = format_flag.otherwise(ValueFormats.TEXT.value)
    percent_flag = F.when(cell.endswith("%"), ValueFormats.PERCENT.value)
    percent_flag = percent_flag.otherwise(ValueFormats.NO_PERCENT.value)
    is_lossy = cell.startswith("+") | F.upper(cell).isin("-0", "NONE")
    lossy_flag = F.when(is_lossy, ValueFormats.LOSSY_AS_INTEGER.value).otherwise(0)
    return F.when(is_missing(cell), 0).otherwise(format_flag + percent_flag) + lossy_flag


def detect_decimal_separator(column_formats: list[ValueFormats], delimiter: str) -> str | None:
    """Return the decimal separator that `column_formats` imply, or None if it is ambiguous."""
    numeric_formats = ValueFormats(0)
    for formats in column_formats:
        if ValueFormats.TEXT not in formats:
            numeric_formats |= formats
    if len(separators := _list_decimal_separators(numeric_formats)) == 1:
        return separators[0]
    # Without evidence 1.234 is a fraction, unless semicolons point to a decimal comma.
    is_ambiguous = delimiter == ";" or ValueFormats.COMMA_OR_THOUSANDS in numeric_formats
    return None if is_ambiguous else "."


def _list_decimal_separators(formats: ValueFormats) -> list[str]:
    return [separator for flag, separator in _DECIMAL_SEPARATORS.items() if flag in formats]


def convert_key_cell(cell: Column, name: str, formats: ValueFormats) -> Column:
    """Keep `cell` as a string, unless all values of the column are plain integers or booleans."""
    if formats & ~ValueFormats.NO_PERCENT in (ValueFormats.INTEGER, ValueFormats.BOOLEAN):
        return convert_cell(cell, name, formats, None)
    return convert_cell(cell, name, ValueFormats.TEXT, None)


def convert_cell(
    cell: Column, name: str, formats: ValueFormats, file_separator: str | None
) -> Column:
    """Convert `cell` to the type that `formats` imply. An invalid value fails only when read."""

    def raise_if(is_invalid: Column, cause: str, result: Column) -> Column:
        parts = F.lit(str(InputError(f"column {name} has "))), cell, F.lit(f", {cause}.")
        return F.when(is_invalid, F.raise_error(F.concat(*parts))).otherwise(result)

    value, base_formats = F.when(~is_missing(cell), cell), formats & ~_MODIFIER_FLAGS
    if not base_formats and ValueFormats.LOSSY_AS_INTEGER in formats:  # The only text is "None".
        base_formats = ValueFormats.TEXT
    separators = _list_decimal_separators(base_formats)
    if base_formats == ValueFormats.LIST:
        elements = F.split(F.regexp_replace(value, r"^\[\s*|[\s,]*\]$", ""), r"[\s,]+")
        return elements.cast("array<double>")
    if base_formats == ValueFormats.VECTOR:
        return F.from_json(value, ", ".join(map(" ".join, VECTOR_FIELDS.items())))
    if base_formats == ValueFormats.BOOLEAN and ValueFormats.PERCENT not in formats:
        return value.cast("boolean")
    if base_formats & _NON_NUMERIC_FORMATS:
        # In a categorical column, NA can be North America and None can be a class.
        is_categorical = ValueFormats.TEXT in base_formats and base_formats in _CATEGORICAL_FORMATS
        text = F.when(cell != "", cell) if is_categorical else value
        if separators == [","]:  # An error then reports the non-numeric value, not 0,5.
            text = F.regexp_replace(text, r"^([+-]?\d*),(\d+)$", "$1.$2")
        cause = "which is not UTF-8. Save the file as CSV UTF-8"
        return raise_if(cell.contains("\ufffd"), cause, text)
    separator = separators[0] if separators else file_separator
    if len(separators) > 1:
        cause = "and also decimal points. Use one decimal mark"
        value = raise_if(value.contains(","), cause, value)
    elif separator is None and base_formats & _AMBIGUOUS_FORMATS:
        cause = "which may be a fraction or thousands. Give --decimal ',' or --decimal '.'"
        value = raise_if(value.rlike("[.,]"), cause, value)
    if ValueFormats.PERCENT in formats:
        cause = "and also percentages. Give all of its numbers a %, or none"
        fraction = F.regexp_replace(value, _PERCENT_SUFFIX, "e-2")
        value = raise_if(~value.rlike("^[^a-zA-Z]+%$"), cause, fraction)
    punctuation, replacement = (",.", ".") if separator == "," else (",", "")
    number = F.translate(value, punctuation + _NO_BREAK_SPACES, replacement)
    is_integer = base_formats in (ValueFormats.INTEGER, 0) and ValueFormats.PERCENT not in formats
    return number.cast("bigint" if is_integer else "double")
