"""Lists the data files that a path or a glob selects, at any depth."""

import glob
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import DataFrameReader, SparkSession

from sparkauc.execution.config import is_connect

_GLOB_CHARACTER = re.compile(r"[][{}*?\\]")
_SCHEME_AND_AUTHORITY = re.compile(r"[a-zA-Z][\w+.-]+:(//[^/]*|(?=/))")


class DataFile(NamedTuple):
    uri: str
    """Qualified, and not percent-encoded."""
    byte_count: int
    subdirectories: tuple[str, ...]
    """The directory names between the input path, or the fixed prefix of a glob, and the file."""


class InputPath(NamedTuple):
    text: str
    is_glob: bool

    def get_fixed_prefix(self) -> str:
        """Return the path, or the directory above the first wildcard of a glob."""
        if not self.is_glob:
            return self.text
        return _GLOB_CHARACTER.split(self.text)[0].rpartition("/")[0]


def parse_input_path(spark: SparkSession, text: str) -> InputPath:
    """Parse `text`. An existing local path is never a glob: a file can be named pred[1].csv."""
    local_path = get_local_path(text) or Path(os.path.expanduser(text))
    if os.path.exists(local_path):
        return InputPath(local_path.resolve().as_posix(), is_glob=False)
    is_glob = bool(_GLOB_CHARACTER.search(text))
    if is_glob and not is_connect(spark) and not split_uri(text)[0]:
        absolute_pattern = os.path.abspath(local_path)
        if glob.glob(_GLOB_CHARACTER.split(absolute_pattern)[0] + "*"):
            return InputPath(absolute_pattern, is_glob)
    return InputPath(text, is_glob)


def split_uri(uri: str) -> tuple[str, str]:
    """Return the scheme with the authority, which can be empty, and the path."""
    prefix = _SCHEME_AND_AUTHORITY.match(uri)
    return (prefix[0], uri[prefix.end() :]) if prefix else ("", uri)


def get_local_path(uri: str) -> Path | None:
    prefix, path = split_uri(uri)
    return Path(path) if prefix.startswith("file:") else None


def escape_paths(spark: SparkSession, paths: Sequence[str]) -> list[str]:
    """Escape glob characters on Spark Connect, which ignores the option that disables globs."""
    return [_GLOB_CHARACTER.sub(r"\\\g<0>", path) if is_connect(spark) else path for path in paths]


def create_reader(spark: SparkSession, paths: Sequence[str]) -> DataFrameReader:
    """Return a reader that takes `escape_paths(spark, paths)` literally, and not as globs."""
    reader = spark.read if is_connect(spark) else spark.read.option("__globPaths__", "false")
    if any(":" in posixpath.basename(path) for path in paths):
        # Hadoop cannot build the name of the checksum file of a local file with a colon.
        reader = reader.option("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")
        reader = reader.option("fs.file.impl.disable.cache", "true")
    return reader


def list_data_files(spark: SparkSession, path: InputPath) -> list[DataFile]:
    """Return the files that are neither empty nor hidden, the largest first."""
    matches = _expand_local_glob(spark, path) if path.is_glob else [path.text]
    reader = create_reader(spark, matches) if matches else spark.read
    # For a single path Spark looks for a streaming log, and logs a stack trace if it is a glob.
    roots = escape_paths(spark, matches) or [path.text]
    roots *= 2 if len(roots) == 1 else 1
    listing = reader.load(roots, format="binaryFile", recursiveFileLookup=True)
    prefix = path.get_fixed_prefix()
    files = {
        DataFile(uri, byte_count, _list_subdirectories(uri, prefix))
        for uri, byte_count in listing.select("path", "length").collect()
    }
    visible = [file for file in files if not any(map(_is_hidden, file.subdirectories))]
    return sorted(visible, key=lambda file: (-file.byte_count, file.uri))


def resolve_links(uri: str) -> str:
    local_path = get_local_path(uri)
    return f"file:{os.path.realpath(local_path)}" if local_path else uri


def drop_duplicate_links(files: Sequence[DataFile]) -> list[DataFile]:
    """Deduplicate `files` by link target, and prefer the target to a link such as `latest`."""
    targets = {file: resolve_links(file.uri) for file in files}
    links_first = sorted(files, key=lambda file: file.uri == targets[file])
    unique = {*{targets[file]: file for file in links_first}.values()}
    return [file for file in files if file in unique]


def _expand_local_glob(spark: SparkSession, path: InputPath) -> list[str]:
    """Return the matches of `path`, or [] if only Hadoop can expand it.

    Hadoop's glob fails on a colon in a file name.
    """
    prefix, pattern = split_uri(path.text)
    is_local = prefix.startswith("file:") or (not prefix and pattern.startswith("/"))
    if is_connect(spark) or not is_local or re.search(r"[{\\]|\[\^", pattern):
        return []
    return [prefix + match for match in glob.glob(pattern)]


def _list_subdirectories(uri: str, prefix: str) -> tuple[str, ...]:
    """Return the directory names between `prefix` and the file `uri`.

    `prefix` can be relative to the working directory of a Spark Connect server.
    """
    normalized = re.sub(r"^(\.{0,2}(/|$))+", "", posixpath.normpath(split_uri(prefix)[1]))
    if not normalized:
        directories = split_uri(uri)[1].split("/")[1:-1]
        return tuple(name for name in directories if not _is_hidden(name))
    return tuple(split_uri(uri)[1].partition(f"/{normalized}/")[2].split("/")[:-1])


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)
