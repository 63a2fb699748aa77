"""Reads an input table from files, directories, globs, standard input or the catalog."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from sparkauc.cli.readers.columnar_files import read_columnar
from sparkauc.cli.readers.csv_files import read_csv
from sparkauc.cli.readers.file_listing import (
    DataFile,
    InputPath,
    create_reader,
    drop_duplicate_links,
    escape_paths,
    list_data_files,
    parse_input_path,
    split_uri,
)
from sparkauc.cli.readers.file_sets import FileSet
from sparkauc.cli.readers.json_files import read_json
from sparkauc.cli.readers.standard_input import STDIN_NOT_LOCAL_MESSAGE, spool_standard_input
from sparkauc.cli.readers.table_logs import (
    STREAMING_SINK,
    detect_log_formats,
    list_ancestors,
    read_transactional_table,
    select_committed_files,
)
from sparkauc.cli.readers.text_columns import TextColumns
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect
from sparkauc.planner.classic.jvm.hadoop import HadoopFile

_FORMATS_BY_SUFFIX = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    ".orc": "orc",
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "csv"),
}
_DECOMPRESS_COMMANDS = {
    b"\x04\x22\x4d\x18": "lz4 -d",
    b"\x02\x21\x4c\x18": "lz4 -d",
    b"\xff\x06\0\0": "snzip -d",
}
_SUPPORTED_FORMATS_TEXT = (
    f"Parquet, ORC, CSV, TSV or JSON, with a name that ends in {', '.join(_FORMATS_BY_SUFFIX)}"
)


def read_table(
    spark: SparkSession, source: str, decimal: str | None = None, text_columns: Sequence[str] = ()
) -> DataFrame:
    """Read the path, glob or table name `source`, or standard input if it is `-`.

    `decimal` is the decimal separator of a CSV file in which it is ambiguous. The `text_columns`
    keep their source text, unless all their values are plain integers.
    """
    if source == "-":
        path = InputPath(f"file:{spool_standard_input(spark)}", is_glob=False)
    elif _is_catalog_table(spark, source):
        return spark.table(source)
    else:
        path = parse_input_path(spark, source)
    input_name = "standard input" if source == "-" else source
    if not path.is_glob and source != "-" and not _get_format(path.text):
        directory = f"file:{path.text}" if os.path.isdir(path.text) else path.text
        log_format = detect_log_formats(spark, [directory]).get(directory, STREAMING_SINK)
        if log_format != STREAMING_SINK:
            return read_transactional_table(spark, directory, log_format)

    listed_files = _list_files(spark, path, source)
    uris = [file.uri for file in listed_files]
    if uris and os.path.exists(source):  # A partition of a table can be a link to elsewhere.
        uris.append(f"file:{os.path.abspath(source)}")
    log_formats = {} if source == "-" else detect_log_formats(spark, list_ancestors(uris))
    tables = [
        (directory, log_format)
        for directory, log_format in log_formats.items()
        if log_format != STREAMING_SINK and _matches_directory(path, directory)
    ]
    if tables and all(file.uri.startswith(f"{tables[0][0]}/") for file in listed_files):
        return read_transactional_table(spark, *tables[0])
    files = drop_duplicate_links(
        select_committed_files(spark, listed_files, log_formats, input_name)
    )

    format_name = _detect_format(files, input_name)
    is_complete = not path.is_glob and not log_formats and files == listed_files
    file_set = FileSet(spark, files, TextColumns(text_columns), path.text if is_complete else None)
    if format_name in ("parquet", "orc"):
        return read_columnar(file_set, format_name)
    _check_compression(spark, files)
    return read_csv(file_set, decimal) if format_name == "csv" else read_json(file_set, input_name)


def _is_catalog_table(spark: SparkSession, name: str) -> bool:
    if os.path.exists(name) or not re.fullmatch(r"\w+(\.\w+){0,2}", name):
        return False
    try:
        return spark.catalog.tableExists(name)
    except AnalysisException:  # A file name can parse as a table in an unknown catalog.
        return False


def _list_files(spark: SparkSession, path: InputPath, source: str) -> list[DataFile]:
    try:
        return list_data_files(spark, path)
    except AnalysisException as error:
        if error.getCondition() != "PATH_NOT_FOUND":
            raise
        message = f"there is no file, directory or table {source}."
        raise InputError(STDIN_NOT_LOCAL_MESSAGE if source == "-" else message) from None


def _matches_directory(path: InputPath, directory: str) -> bool:
    """Return whether `path` selects `directory` itself, and not only something above or in it."""
    return PurePosixPath(split_uri(directory)[1]).match(split_uri(path.text)[1])


def _get_format(uri: str) -> str | None:
    uncompressed = re.sub(r"\.(gz|bz2|deflate|lz4|snappy|zst)$", "", uri.lower())
    return _FORMATS_BY_SUFFIX.get(PurePosixPath(uncompressed).suffix)


def _detect_format(files: Sequence[DataFile], input_name: str) -> str:
    uris_by_format = {_get_format(file.uri): file.uri for file in files}
    if not uris_by_format:
        raise InputError(
            f"{input_name} has no data. Empty files, names that start with _ or . and uncommitted "
            "files of a streaming sink are skipped."
        )
    if None in uris_by_format:
        raise InputError(
            f"cannot detect the format of {uris_by_format[None]}. "
            f"It must be {_SUPPORTED_FORMATS_TEXT}."
        )
    if len(uris_by_format) > 1:
        raise InputError(
            f"{input_name} mixes formats: {' and '.join(uris_by_format.values())}. "
            "Select one with a glob in quotes, such as 'directory/*.csv'."
        )
    return str(*uris_by_format)


def _check_compression(spark: SparkSession, files: Sequence[DataFile]) -> None:
    """Reject standard LZ4 and Snappy frames, whose suffixes Hadoop uses for its own formats.

    Hadoop reads a frame's magic number as a block size, and runs out of memory.
    """
    for uri in (file.uri for file in files if file.uri.lower().endswith((".lz4", ".snappy"))):
        if is_connect(spark):
            reader = create_reader(spark, [uri])
            content = reader.load(escape_paths(spark, [uri]), format="binaryFile")
            [[magic]] = content.selectExpr("substr(content, 1, 4)").collect()
        else:
            magic = HadoopFile(spark, uri).read_first_bytes(4)
        if command := _DECOMPRESS_COMMANDS.get(bytes(magic)):
            raise InputError(
                f"{uri} is in a compressed format that Spark cannot read. Decompress it first, "
                f"with {command}, or compress it with gzip."
            )
