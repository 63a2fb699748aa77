"""Reads Parquet and ORC files, each with its own schema."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkauc.cli.readers.file_listing import (
    DataFile,
    create_reader,
    escape_paths,
    get_local_path,
)
from sparkauc.cli.readers.file_sets import FileSet, union_frames
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect
from sparkauc.execution.sql.expressions import quote_identifier

_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
# A Parquet file ends with its footer, the footer's little-endian length, and PAR1.
_FOOTER_LENGTH_SQL = ", ".join(f"substr(content, {offset}, 1)" for offset in range(-5, -9, -1))
_FOOTER_SQL = f"substr(content, -8 - int(conv(hex(concat({_FOOTER_LENGTH_SQL})), 16, 10)))"

type SchemaGroup = tuple[T.StructType, Sequence[DataFile]]


def read_columnar(file_set: FileSet, format_name: str) -> DataFrame:
    spark, frames = file_set.spark, []
    is_local = not is_connect(spark) and all(get_local_path(file.uri) for file in file_set.files)
    # Only schema inference needs this config. A scan reads nanoseconds as BIGINT without it.
    with _override_config(spark, _NANOS_AS_LONG, "true"):
        if format_name == "parquet" and is_local:
            groups = _group_local_parquet(spark, file_set.files)
        else:
            groups = _group_by_mergeable_schema(spark, format_name, file_set.files)
    for schema, files in groups:
        frame = file_set.load_with_partitions(format_name, schema, {}, files)
        if format_name == "parquet":
            footer = _read_local_footer(files[-1]) if is_local else _fetch_footer(spark, files[-1])
            frame = _convert_nanosecond_columns(frame, footer) if footer else frame
        frames.append(frame)
    return union_frames(frames)


@contextmanager
def _override_config(spark: SparkSession, key: str, value: str) -> Iterator[None]:
    previous_value = spark.conf.get(key, None)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        if previous_value is None:
            spark.conf.unset(key)
        else:
            spark.conf.set(key, previous_value)


def _infer_schema(spark: SparkSession, format_name: str, files: Sequence[DataFile]) -> T.StructType:
    uris = [file.uri for file in files]
    reader = create_reader(spark, uris).options(mergeSchema=True, recursiveFileLookup=True)
    return reader.load(escape_paths(spark, uris), format=format_name).schema


def _group_local_parquet(spark: SparkSession, files: Sequence[DataFile]) -> list[SchemaGroup]:
    files_by_schema: dict[str, list[DataFile]] = defaultdict(list)
    for file in files:
        # The first line has the object's address. The others have physical and logical types.
        files_by_schema[repr(_read_local_footer(file).schema).partition("\n")[2]].append(file)
    groups = files_by_schema.values()
    return [(_infer_schema(spark, "parquet", group[:1]), group) for group in groups]


def _group_by_mergeable_schema(
    spark: SparkSession, format_name: str, files: Sequence[DataFile]
) -> list[SchemaGroup]:
    """Bisect `files` until Spark can merge the schemas of each part."""
    try:
        return [(_infer_schema(spark, format_name, files), files)]
    except Py4JJavaError, PySparkException:
        if len(files) == 1:
            raise
    middle = len(files) // 2
    files_by_schema: dict[str, SchemaGroup] = {}
    for half in (files[:middle], files[middle:]):
        for schema, group in _group_by_mergeable_schema(spark, format_name, half):
            _, previous_files = files_by_schema.get(schema.json(), (schema, []))
            files_by_schema[schema.json()] = schema, [*previous_files, *group]
    return [*files_by_schema.values()]


def _read_local_footer(file: DataFile) -> pq.FileMetaData:
    try:
        return pq.read_metadata(get_local_path(file.uri))
    except pa.ArrowInvalid as error:
        raise InputError(f"{file.uri} is not a complete Parquet file: {error}") from error


def _fetch_footer(spark: SparkSession, file: DataFile) -> pq.FileMetaData | None:
    """Return the footer of a file with nanosecond timestamps. It costs a read of the whole file."""
    try:
        with _override_config(spark, _NANOS_AS_LONG, "false"):
            _infer_schema(spark, "parquet", [file])
    except AnalysisException as error:
        if error.getCondition() != "PARQUET_TYPE_ILLEGAL":
            raise
        reader = create_reader(spark, [file.uri])
        content = reader.load(escape_paths(spark, [file.uri]), format="binaryFile")
        [[footer]] = content.selectExpr(_FOOTER_SQL).collect()
        return pq.read_metadata(pa.BufferReader(b"PAR1" + footer))
    return None


def _convert_nanosecond_columns(frame: DataFrame, footer: pq.FileMetaData) -> DataFrame:
    spark_types = {field.name: field.dataType for field in frame.schema}
    for field in footer.schema.to_arrow_schema():
        column = F.col(quote_identifier(field.name))
        converted = _convert_nanoseconds(column, spark_types.get(field.name), field.type)
        if converted is not column:
            frame = frame.withColumn(field.name, converted)
    return frame


def _convert_nanoseconds(
    column: Column, spark_type: T.DataType | None, arrow_type: pa.DataType
) -> Column:
    """Return `column` with timestamps for its BIGINT nanoseconds, or itself if it has none."""
    if isinstance(spark_type, T.LongType) and pa.types.is_timestamp(arrow_type):
        microseconds = F.call_function("div", column - F.pmod(column, 1000), F.lit(1000))
        if arrow_type.tz:
            return F.timestamp_micros(microseconds)
        since_epoch = F.expr("INTERVAL '0.000001' SECOND") * microseconds
        return F.expr("TIMESTAMP_NTZ '1970-01-01'") + since_epoch
    if isinstance(spark_type, T.StructType) and pa.types.is_struct(arrow_type):
        for field in arrow_type:
            child = column[field.name]
            converted = _convert_nanoseconds(child, spark_type[field.name].dataType, field.type)
            if converted is not child:
                column = column.withField(quote_identifier(field.name), converted)
    return column
