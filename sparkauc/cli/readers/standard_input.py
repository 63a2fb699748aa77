"""Copies standard input to a temporary file, since Spark reads its input more than once."""

import atexit
import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from pathlib import Path

from pyspark.sql import SparkSession

from sparkauc.errors import InputError

_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_BYTES = 4096
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[]{])')
STDIN_NOT_LOCAL_MESSAGE = (
    "standard input (-) needs a Spark that runs on this machine, because the executors read it "
    "from a temporary file. Save the data where they can read it, and give that path."
)


def spool_standard_input(spark: SparkSession) -> Path:
    """Return a file whose suffix gives the format. It is removed when the process exits."""
    if not (spark.conf.get("spark.master", None) or "local").startswith("local"):
        raise InputError(STDIN_NOT_LOCAL_MESSAGE)
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("the path - reads standard input, but no pipe or file is connected to it.")
    directory = Path(tempfile.mkdtemp(prefix="sparkauc-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    path = directory / "stdin"
    with path.open("wb") as target:
        shutil.copyfileobj(sys.stdin.buffer, target)
    if _read_head_and_tail(path)[0].startswith(_GZIP_MAGIC):
        _decompress_in_place(path)
    return path.rename(path.with_suffix(_detect_suffix(*_read_head_and_tail(path))))


def _decompress_in_place(path: Path) -> None:
    archive = path.rename(path.with_suffix(".gz"))
    try:
        with gzip.open(archive) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"standard input is not a complete gzip stream: {error}") from error
    archive.unlink()


def _read_head_and_tail(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        file.seek(-min(4, len(head)), os.SEEK_END)
        return head, file.read()


def _detect_suffix(head: bytes, tail: bytes) -> str:
    """Return the format's suffix. A CSV header can start with PAR1 or ORC, so check `tail` too."""
    if head.startswith(b"PAR1") and (tail == b"PAR1" or b"\0" in head):
        return ".parquet"
    if head.startswith(b"ORC") and tail.startswith(b"ORC"):
        return ".orc"
    return ".json" if _JSON_START.match(head) else ".csv"
