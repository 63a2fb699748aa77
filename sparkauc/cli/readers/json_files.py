"""Reads JSON files: an object on each line, or one array of objects."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    DataType,
    DecimalType,
    DoubleType,
    NumericType,
    StringType,
    StructField,
    StructType,
)

from sparkauc.cli.readers.file_sets import FileSet
from sparkauc.cli.readers.text_columns import TextColumns
from sparkauc.core.spec.type_categories import VECTOR_FIELDS
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import quote_identifier

# Spark adds this column for a record that does not parse.
_CORRUPT_RECORD_COLUMN = "sparkauc_corrupt_record"
_TEXT_COLUMN = "sparkauc_text"
_STRING_PATTERN = "|".join(rf"{quote}(?:[^{quote}\\]++|\\.)*+{quote}" for quote in "\"'")
# The text up to the next number, NaN or Infinity that is outside a string, and that token.
_NEXT_NUMBER_PATTERN = rf"""\G((?:[^"'\d+NI-]++|{_STRING_PATTERN})*+)([\d+NI-][\w.+-]*+)"""


def read_json(file_set: FileSet, input_name: str) -> DataFrame:
    options: dict[str, str | bool] = {"columnNameOfCorruptRecord": _CORRUPT_RECORD_COLUMN}
    records = file_set.load_without_partitions("text")
    inferred = file_set.load_without_partitions("json", **options)
    if _CORRUPT_RECORD_COLUMN in inferred.columns and _is_each_file_array(file_set):
        options["multiLine"] = True
        inferred = file_set.load_without_partitions("json", **options)
    elif _CORRUPT_RECORD_COLUMN not in inferred.columns and (
        line := records.where(_has_second_value()).head()
    ):
        raise _create_format_error(input_name, line[0])
    if not inferred.columns:
        raise InputError(f"{input_name} has no data.")
    if _CORRUPT_RECORD_COLUMN in inferred.columns:
        # Spark rejects a query of only that column, so the other columns are collected too.
        if inferred.columns == [_CORRUPT_RECORD_COLUMN]:
            raise _create_format_error(input_name, records.take(1)[0][0])
        corrupt_row = inferred.where(F.col(_CORRUPT_RECORD_COLUMN).isNotNull()).head()
        raise _create_format_error(
            input_name, corrupt_row[_CORRUPT_RECORD_COLUMN] if corrupt_row else ""
        )
    schema = _override_text_column_types(inferred.schema, file_set.text_columns)
    if "multiLine" in options and file_set.text_columns:
        frame = _load_arrays_with_exact_text(file_set, schema)
    else:
        frame = file_set.load_with_partitions("json", schema, options)
    return frame.select(*map(_restore_vector, frame.schema))


def _create_format_error(input_name: str, record: str) -> InputError:
    return InputError(
        f"{input_name} must be one whole JSON array of objects, or have one JSON object on each "
        f"line, but has: {record[:200]}"
    )


def _is_each_file_array(file_set: FileSet) -> bool:
    """Return whether each file is exactly one array."""
    head = file_set.load_without_partitions("text").where(F.trim("value") != "").head()
    if not head or "[" not in head[0].lstrip()[:2]:
        return False
    is_array = F.col("value").rlike(r"^\ufeff?\s*(\[|$)") & ~_has_second_value()
    return file_set.load_without_partitions("text", wholetext=True).where(~is_array).isEmpty()


def _has_second_value() -> Column:
    """Return whether `value` has a second JSON value, which Spark would silently ignore."""
    text = F.col("value")
    in_brackets = F.concat(F.lit("["), F.regexp_replace(text, r"^\ufeff|,\s*\z", ""), F.lit("]"))
    value_count = F.coalesce(F.array_size(F.from_json(in_brackets, "array<string>")), F.lit(0))
    return F.when(text.rlike(r"[}\]]\s*,?\s*[{\[]"), value_count != 1).otherwise(False)


def _override_text_column_types(
    schema: StructType, text_columns: TextColumns, prefix: str = ""
) -> StructType:
    """Return `schema` with STRING for each number in `text_columns` that is not a BIGINT."""
    fields = []
    for field in schema:
        data_type, path = field.dataType, prefix + field.name
        if isinstance(data_type, StructType):
            data_type = _override_text_column_types(data_type, text_columns, f"{path}.")
        elif isinstance(data_type, DoubleType | DecimalType) and path in text_columns:
            data_type = StringType()
        fields.append(StructField(field.name, data_type))
    return StructType(fields)


def _load_arrays_with_exact_text(file_set: FileSet, schema: StructType) -> DataFrame:
    """Quote each number before parsing. In a compressed array, Spark would read 1.10 as "1.1"."""
    texts = file_set.load_with_partitions(
        "text", StructType().add(_TEXT_COLUMN, StringType()), {"wholetext": True}
    )
    text = F.regexp_replace(
        F.regexp_replace(_TEXT_COLUMN, "^\ufeff", ""), _NEXT_NUMBER_PATTERN, '$1"$2"'
    )
    records = F.from_json(text, ArrayType(_replace_numbers_with_text(schema)), {"mode": "FAILFAST"})
    reserved_names = {name.lower() for name in [_TEXT_COLUMN, *schema.names]}
    partitions = [
        quote_identifier(name) for name in texts.columns if name.lower() not in reserved_names
    ]
    return texts.select(F.inline(records.cast(ArrayType(schema))), *partitions)


def _replace_numbers_with_text(data_type: DataType) -> DataType:
    if isinstance(data_type, StructType):
        fields = [
            StructField(field.name, _replace_numbers_with_text(field.dataType))
            for field in data_type
        ]
        return StructType(fields)
    if isinstance(data_type, ArrayType):
        return ArrayType(_replace_numbers_with_text(data_type.elementType))
    return StringType() if isinstance(data_type, NumericType) else data_type


def _restore_vector(field: StructField) -> Column:
    """Add the fields that JSON omits from a dense ML Vector."""
    column = F.col(quote_identifier(field.name))
    names = set(field.dataType.names) if isinstance(field.dataType, StructType) else set()
    if not {"type", "values"} <= names <= set(VECTOR_FIELDS):
        return column
    parts = (
        (column[name] if name in names else F.lit(None)).cast(data_type).alias(name)
        for name, data_type in VECTOR_FIELDS.items()
    )
    return F.when(column.isNotNull(), F.struct(*parts)).alias(field.name)
