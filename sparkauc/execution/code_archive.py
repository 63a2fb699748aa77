"""Distributes this package's source to the executors, so that they need not install it."""

import atexit
import hashlib
import shutil
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from sparkauc.execution.config import is_connect

_registered_owners: weakref.WeakSet[Any] = weakref.WeakSet()
_lock = threading.Lock()


def distribute_package(spark: SparkSession) -> None:
    """Add the archive to `spark`. Call this before creating a UDF, which captures the archives."""
    owner = spark.client if is_connect(spark) else spark.sparkContext
    with _lock:
        if owner in _registered_owners:
            return
        if is_connect(spark):
            spark.addArtifacts(_build_archive(), pyfile=True)
        else:
            spark.sparkContext.addPyFile(_build_archive())
        _registered_owners.add(owner)


@cache
def _build_archive() -> str:
    sources = dict(sorted(_read_sources(resources.files("sparkauc"), "sparkauc")))
    directory = tempfile.mkdtemp(prefix="sparkauc-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    # Spark rejects two different files with the same name.
    digest = hashlib.sha256(b"".join(sources.values())).hexdigest()[:12]
    path = Path(directory, f"sparkauc-{digest}.zip")
    with zipfile.ZipFile(path, "w") as archive:
        for name, source in sources.items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return str(path)


def _read_sources(directory: Any, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in directory.iterdir():
        if entry.is_dir():
            yield from _read_sources(entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{path}/{entry.name}", entry.read_bytes()
