"""Loads a list of data files, with a column for each key of their key=value directories."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import batched, takewhile
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkauc.cli.readers.file_listing import DataFile, create_reader, escape_paths
from sparkauc.cli.readers.text_columns import PLAIN_INTEGER, TextColumns
from sparkauc.execution.sql.expressions import quote_identifier

_PARTITION_PATTERN = re.compile(r"[^=]+=.+")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_TIME_FORMATS = {"%Y-%m-%d": T.DateType(), "%Y-%m-%d %H:%M:%S": T.TimestampType()}


class _DirectoryLayout(NamedTuple):
    """A file's partition directories. Spark discovers partitions only within one layout."""

    base_directory: str | None
    discovered_keys: tuple[str, ...]
    constant_partitions: tuple[tuple[str, str | None], ...]
    """The partitions above a directory that is not named key=value."""


class FileSet:
    def __init__(
        self,
        spark: SparkSession,
        files: Sequence[DataFile],
        text_columns: TextColumns,
        directory: str | None,
    ) -> None:
        """`directory`, if set, contains exactly `files`. Spark lists it faster than each file."""
        self.spark, self.files, self.text_columns = spark, files, text_columns
        self._directory = directory
        self._partition_types = _infer_partition_types(files, text_columns)

    def load_without_partitions(self, format_name: str, **options: str | bool) -> DataFrame:
        uris = [file.uri for file in self.files]
        reader = create_reader(self.spark, uris).options(**options, recursiveFileLookup=True)
        paths = escape_paths(self.spark, [self._directory] if self._directory else uris)
        return reader.load(paths, format=format_name)

    def load_with_partitions(
        self,
        format_name: str,
        schema: T.StructType,
        options: Mapping[str, str | bool],
        subset: Sequence[DataFile] | None = None,
    ) -> DataFrame:
        """Return the columns of `schema`, then the partition columns."""
        files = subset or self.files
        uris_by_layout: dict[_DirectoryLayout, list[str]] = defaultdict(list)
        for file in files:
            uris_by_layout[_get_directory_layout(file)].append(file.uri)
        frames = []
        for layout, uris in uris_by_layout.items():
            reader = create_reader(self.spark, uris).options(**options)
            if layout.base_directory:
                reader = reader.option("basePath", layout.base_directory)
            else:
                reader = reader.option("recursiveFileLookup", True)
            keys = {key.lower() for key in layout.discovered_keys}
            fields = [field for field in schema if field.name.lower() not in keys]
            fields += [
                T.StructField(key, self._get_partition_type(key)) for key in layout.discovered_keys
            ]
            directory = self._directory if len(uris) == len(self.files) else None
            if directory and layout.base_directory:
                directory = layout.base_directory
            paths = escape_paths(self.spark, [directory] if directory else uris)
            frame = reader.load(paths, format_name, T.StructType(fields))
            for key, value in layout.constant_partitions:
                if key.lower() not in keys:
                    frame = frame.withColumn(key, F.lit(value).cast(self._get_partition_type(key)))
            frames.append(frame)
        return union_frames(frames)

    def _get_partition_type(self, key: str) -> T.DataType:
        return self._partition_types[key.lower()]


def union_frames(frames: Sequence[DataFrame]) -> DataFrame:
    """Union by column name. A column that a frame lacks is NULL in its rows."""
    if len(frames) == 1:
        return frames[0]
    types_by_name: dict[str, list[T.DataType]] = defaultdict(list)
    for frame in frames:
        for field in frame.schema:
            types_by_name[field.name.lower()].append(field.dataType)
    casts = {name: _find_common_type(types) for name, types in types_by_name.items()}
    aligned = []
    for frame in frames:
        for name in frame.columns:
            if data_type := casts[name.lower()]:
                frame = frame.withColumn(name, F.col(quote_identifier(name)).cast(data_type))
        aligned.append(frame)
    while len(aligned) > 1:  # A balanced tree: Spark analyzes every intermediate union.
        aligned = [
            pair[0].unionByName(pair[1], allowMissingColumns=True) if pair[1:] else pair[0]
            for pair in batched(aligned, 2, strict=False)
        ]
    return aligned[0]


def _find_common_type(types: Sequence[T.DataType]) -> T.DataType | None:
    """Return the type to cast `types` to, or None if Spark's own coercion is correct.

    Spark would coerce strings to numbers.
    """
    distinct = {data_type for data_type in types if not isinstance(data_type, T.NullType)}
    if len(distinct) < 2 or not all(isinstance(data_type, T.AtomicType) for data_type in distinct):
        return None
    for family in (T.NumericType, T.DateType | T.TimestampType | T.TimestampNTZType):
        if all(isinstance(data_type, family) for data_type in distinct):
            return None
    if all(isinstance(data_type, T.BooleanType | T.IntegralType) for data_type in distinct):
        return T.LongType()
    if all(isinstance(data_type, T.BooleanType | T.NumericType) for data_type in distinct):
        return T.DoubleType()
    return T.StringType()


def _parse_partitions(directories: Sequence[str]) -> list[tuple[str, str | None]]:
    pairs = (name.split("=", 1) for name in directories if _PARTITION_PATTERN.fullmatch(name))
    return [
        (unquote(key), None if text == _NULL_PARTITION else unquote(text)) for key, text in pairs
    ]


def _get_directory_layout(file: DataFile) -> _DirectoryLayout:
    directories = file.subdirectories
    depth = len([*takewhile(_PARTITION_PATTERN.fullmatch, reversed(directories))])
    start = len(directories) - depth
    return _DirectoryLayout(
        file.uri.rsplit("/", depth + 1)[0] if depth else None,
        tuple(key for key, _ in _parse_partitions(directories[start:])),
        tuple(_parse_partitions(directories[:start])),
    )


def _infer_partition_types(
    files: Sequence[DataFile], text_columns: TextColumns
) -> dict[str, T.DataType]:
    values_by_key: dict[str, set[str]] = defaultdict(set)
    for directories in {file.subdirectories for file in files}:
        for key, value in _parse_partitions(directories):
            values_by_key[key.lower()].update([] if value is None else [value])
    return {
        key: _infer_value_type(values, key in text_columns) for key, values in values_by_key.items()
    }


def _infer_value_type(values: set[str], is_text: bool) -> T.DataType:
    """Return a type in which distinct `values` stay distinct."""
    if all(map(PLAIN_INTEGER.fullmatch, values)):
        return T.LongType()
    for time_format, data_type in _TIME_FORMATS.items():
        if all(_matches_time_format(value, time_format) for value in values):
            return T.StringType() if is_text and data_type != T.DateType() else data_type
    if is_text or not all(map(_NUMBER_PATTERN.fullmatch, values)):
        return T.StringType()
    if len({*map(float, values)}) < len(values):
        return T.StringType()
    if all(value.isdigit() for value in values):
        return T.LongType() if max(map(len, values)) <= 18 else T.StringType()
    return T.DoubleType()


def _matches_time_format(value: str, time_format: str) -> bool:
    try:
        return datetime.strptime(value, time_format).strftime(time_format) == value
    except ValueError:
        return False
