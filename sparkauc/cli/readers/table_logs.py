"""Delta, Iceberg and Hudi tables and streaming file sinks, whose log lists the committed data.

Their directories also hold deleted rows or uncommitted files, so no file is read without the log.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from sparkauc.cli.readers.file_listing import (
    DataFile,
    create_reader,
    escape_paths,
    get_local_path,
    resolve_links,
    split_uri,
)
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect

STREAMING_SINK = "streaming sink"
# For each format, the directory of its log and the suffix of a file in that directory.
_LOG_PATHS_BY_FORMAT = {
    "delta": ("_delta_log", ".json"),
    "iceberg": ("metadata", ".metadata.json"),
    "hudi": (".hoodie", "hoodie.properties"),
    STREAMING_SINK: ("_spark_metadata", ""),
}
# Hadoop's glob fails on a colon, and drops the escapes inside braces.
_GLOB_SAFE_PATH = re.compile(r"/[^][{}*?\\,:]*")
_DIRECTORIES_PER_GLOB = 50
_PROBE_THREAD_COUNT = 8
# These Java exceptions have no error condition, and each file system has its own class.
_ACCESS_DENIED = re.compile("AccessDenied|AccessControl|Forbidden")


def detect_log_formats(spark: SparkSession, directories: Iterable[str]) -> dict[str, str]:
    """Return the format of each of `directories` that has a log."""
    formats: dict[str, str] = {}
    remote_directories = []
    for directory in sorted(directories):
        local_path = None if is_connect(spark) else get_local_path(directory)
        if local_path is None:
            remote_directories.append(directory)
            continue
        for format_name, (log_directory, suffix) in _LOG_PATHS_BY_FORMAT.items():
            log_path = local_path / log_directory
            if os.path.isdir(log_path) and (
                format_name == STREAMING_SINK or any(log_path.glob(f"*{suffix}"))
            ):
                formats.setdefault(directory, format_name)
    with ThreadPoolExecutor(_PROBE_THREAD_COUNT) as pool:
        batches = batched(remote_directories, _DIRECTORIES_PER_GLOB, strict=False)
        candidates = [*chain(*pool.map(lambda batch: _filter_candidates(spark, batch), batches))]
        probed_formats = pool.map(lambda directory: _probe_log_format(spark, directory), candidates)
        return formats | {
            directory: format_name
            for directory, format_name in zip(candidates, probed_formats, strict=True)
            if format_name
        }


def list_ancestors(uris: Iterable[str]) -> set[str]:
    """Return the directories above `uris`, both as they are spelled and with links resolved."""
    ancestors: set[str] = set()
    for spelling in chain.from_iterable((uri, resolve_links(uri)) for uri in uris):
        prefix, path = split_uri(spelling)
        while path != (path := posixpath.dirname(path)) and prefix + path not in ancestors:
            ancestors.add(prefix + path)
    return ancestors


def read_transactional_table(spark: SparkSession, directory: str, format_name: str) -> DataFrame:
    try:
        frame = spark.read.format(format_name).load(directory)
        frame.schema  # noqa: B018 (Spark Connect analyzes lazily.)
    except (Py4JJavaError, PySparkException) as error:
        cause = re.search(r"(?:Exception: |^\[\w+\] )(.{1,150})", str(error), re.MULTILINE)
        raise InputError(
            f"{directory} is a {format_name.title()} table, whose files also hold deleted rows, "
            f"and Spark could not read its log ({cause[1] if cause else error}). Add that format's "
            "library with --conf spark.jars.packages=..., or name a catalog table."
        ) from error
    return frame


def select_committed_files(
    spark: SparkSession, files: Sequence[DataFile], log_formats: Mapping[str, str], input_name: str
) -> list[DataFile]:
    """Drop the files of a sink that its log does not list. Reject the files of a table."""
    committed_names: dict[str, set[str]] = {}
    for directory, format_name in log_formats.items():
        if format_name != STREAMING_SINK:
            raise InputError(
                f"{input_name} selects part of the {format_name.title()} table {directory}, whose "
                "files also hold deleted rows. Name that directory, and select its rows with a "
                "WHERE condition."
            )
        reader = create_reader(spark, [directory]).option("recursiveFileLookup", True)
        # Spark looks for the log before it expands globs, so the path must not be escaped.
        uris = reader.load(directory, format="binaryFile").inputFiles()
        # The log has absolute paths, which a link or a copy changes. The names have a UUID.
        committed_names[directory] = {unquote(posixpath.basename(uri)) for uri in uris}

    def is_committed(file: DataFile) -> bool:
        name = posixpath.basename(resolve_links(file.uri))
        sinks = list_ancestors([file.uri]) & committed_names.keys()
        return not sinks or any(name in committed_names[sink] for sink in sinks)

    return [*filter(is_committed, files)] if log_formats else [*files]


def _filter_candidates(spark: SparkSession, directories: Sequence[str]) -> Sequence[str]:
    """Return [] if one glob shows that none of `directories` has a log, else all of them."""
    prefixes, paths = zip(*map(split_uri, directories), strict=True)
    if len({*prefixes}) > 1 or not all(map(_GLOB_SAFE_PATH.fullmatch, paths)):
        return directories
    patterns = [
        posixpath.join(path, log_directory, f"*{suffix}").lstrip("/")
        for path in paths
        for log_directory, suffix in _LOG_PATHS_BY_FORMAT.values()
    ]
    try:
        uris = _list_if_exists(spark.read, f"{prefixes[0]}/{{{','.join(patterns)}}}")
    except PermissionError:
        return directories
    return [] if uris is None else directories


def _probe_log_format(spark: SparkSession, directory: str) -> str | None:
    for format_name, (log_directory, suffix) in _LOG_PATHS_BY_FORMAT.items():
        path = posixpath.join(directory, log_directory)
        try:
            uris = _list_if_exists(create_reader(spark, [path]), *escape_paths(spark, [path]))
        except PermissionError:  # A user can have access to a directory, but not to its parent.
            continue
        # Spark never lists the files in _spark_metadata.
        if uris is not None and (
            format_name == STREAMING_SINK or any(uri.endswith(suffix) for uri in uris)
        ):
            return format_name
    return None


def _list_if_exists(reader: DataFrameReader, path: str) -> list[str] | None:
    try:
        # For a single path that does not exist, Spark logs a stack trace.
        return reader.load([path, path], format="binaryFile", recursiveFileLookup=True).inputFiles()
    except (Py4JJavaError, PySparkException) as error:
        if isinstance(error, PySparkException) and error.getCondition() == "PATH_NOT_FOUND":
            return None
        if _ACCESS_DENIED.search(str(error)):
            raise PermissionError(path) from error
        raise
