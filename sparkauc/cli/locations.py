"""Canonical locations of paths and URIs, so that two spellings of one file compare equal."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from sparkauc.execution.config import is_connect
from sparkauc.planner.classic.jvm.hadoop import HadoopFile

_FILE_SCHEME = re.compile(r"file:(//[^/]*)?(?=/)", re.IGNORECASE)
_URI = re.compile(r"[a-zA-Z][\w+.-]+:(?://(?P<authority>[^/]*)|(?=/))(?P<path>.*)", re.DOTALL)

type FileId = tuple[int, int]


class Location(NamedTuple):
    """A file or directory in canonical form, for comparison with others."""

    host: str | None
    """None for a local file. It omits scheme and port: s3:// and s3a:// name the same bucket."""
    path: PurePosixPath

    def get_file_id(self) -> FileId | None:
        """Return the device and inode of a local file that exists."""
        return get_file_id(self.path) if self.host is None else None

    def list_ancestors(self) -> list[Location]:
        """Return this location and each directory above it."""
        return [Location(self.host, path) for path in (self.path, *self.path.parents)]


def get_file_id(file: os.PathLike[str] | int) -> FileId | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def is_catalog_table(spark: SparkSession, text: str) -> bool:
    """Return whether `text` names a table or view. A local file of that name has precedence."""
    try:
        return "/" not in text and not os.path.exists(text) and spark.catalog.tableExists(text)
    except AnalysisException:  # A file name is not always a valid table name.
        return False


def parse_local_path(text: str) -> Path | None:
    """Return the local path that `text` names, or None for a URI of another file system."""
    if scheme := _FILE_SCHEME.match(text):
        return Path(text[scheme.end() :])
    return None if _URI.match(text) else Path(os.path.expanduser(text))


def parse_location(text: str) -> Location:
    """Resolve the symbolic links of a local path. Only normalize the URI of another file system."""
    if (local_path := parse_local_path(text)) is not None:
        return Location(None, PurePosixPath(local_path.resolve().as_posix()))
    uri = _URI.match(text)
    assert uri
    host = re.sub(r":\d+$", "", uri["authority"] or "").lower()
    return Location(host, PurePosixPath(uri["path"] or "/"))


def resolve_location(spark: SparkSession, text: str) -> Location:
    """Like `parse_location`, but a Hadoop file system also resolves its defaults and mounts."""
    if parse_local_path(text) is None and not is_connect(spark):
        text = HadoopFile(spark, text).resolve_uri()
    return parse_location(text)
