"""Writes an output file atomically, and replaces an existing one only with --overwrite."""

import contextlib
import os
import posixpath
import stat
import sys
import uuid
from pathlib import Path

from pyspark.sql import SparkSession

from sparkauc.cli.locations import parse_local_path
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect
from sparkauc.planner.classic.jvm.hadoop import HadoopFile

_ACL_ATTRIBUTE = "system.posix_acl_access"


def check_writable(spark: SparkSession, option: str, path: str, overwrite: bool) -> None:
    """Fail before the evaluation if `path`, the value of `option`, cannot be written."""
    if (local_path := parse_local_path(path)) is not None:
        exists, target = os.path.lexists(local_path), local_path.resolve()
        is_valid = target.parent.is_dir() and os.access(target.parent, os.W_OK)
        is_valid &= local_path.is_file() or not local_path.exists()
    elif is_connect(spark):
        raise InputError(f"with --remote, {option} must be a local path, but got {path}.")
    else:
        file = HadoopFile(spark, path)
        exists, is_valid = file.exists(), not file.is_directory()
    if not is_valid:
        raise InputError(f"{option} must be a file in a writable directory, but got {path}.")
    if exists and not overwrite:
        raise InputError(f"{path} exists already. Add --overwrite to replace it.")


def write_output(spark: SparkSession, path: str, content: bytes, overwrite: bool) -> str:
    """Write `content` to `path`, or to a sibling if `path` exists and `overwrite` is false.

    Return the path that was written.
    """
    unique_id = uuid.uuid4().hex[:8]
    stem, extension = posixpath.splitext(path)
    fallback_path, temp_name = f"{stem}.{unique_id}{extension}", f".sparkauc-{unique_id}.tmp"
    target, fallback = parse_local_path(path), parse_local_path(fallback_path)
    if target is None or fallback is None:
        temp_uri = posixpath.join(posixpath.dirname(path), temp_name)
        file = HadoopFile(spark, path)
        is_written = file.write_atomically(content, temp_uri, fallback_path, overwrite)
        return path if is_written else fallback_path
    target = target.resolve() if overwrite else target  # A symbolic link stays a link.
    temp_file = target.with_name(temp_name)
    try:
        replaced_file = target if overwrite and target.exists() else None
        _write_temporary_file(temp_file, content, replaced_file)
        if overwrite:
            temp_file.replace(target)
            return path
        try:
            _create_exclusively(temp_file, target)
        except FileExistsError:
            _create_exclusively(temp_file, fallback)
            return fallback_path
        return path
    finally:
        temp_file.unlink(missing_ok=True)


def _write_temporary_file(temp_file: Path, content: bytes, replaced_file: Path | None) -> None:
    """Create `temp_file`. It has mode 0600 until it gets the permissions of `replaced_file`."""
    mode = 0o600 if replaced_file else 0o666
    with open(temp_file, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
        if replaced_file:
            _copy_permissions(replaced_file, temp_file)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _copy_permissions(source: Path, temp_file: Path) -> None:
    source_stat = source.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, source_stat.st_gid), (source_stat.st_uid, -1)):
            with contextlib.suppress(OSError):  # Only root can set every owner and group.
                os.chown(temp_file, owner, group)
    has_same_group = temp_file.stat().st_gid == source_stat.st_gid
    if sys.platform == "linux":
        # Each call fails if the file has no access control list.
        with contextlib.suppress(OSError):
            os.removexattr(temp_file, _ACL_ATTRIBUTE)
        if has_same_group:
            with contextlib.suppress(OSError):
                os.setxattr(temp_file, _ACL_ATTRIBUTE, os.getxattr(source, _ACL_ATTRIBUTE))
    mode = stat.S_IMODE(source_stat.st_mode) & ~(0 if has_same_group else stat.S_IRWXG)
    if stat.S_IMODE(temp_file.stat().st_mode) != mode:  # A mount with fixed modes rejects chmod.
        temp_file.chmod(mode)


def _create_exclusively(temp_file: Path, target: Path) -> None:
    """Link or rename `temp_file` to `target`. Raise FileExistsError if `target` exists."""
    try:
        os.link(temp_file, target)
    except FileExistsError:
        raise
    except OSError:  # The file system has no hard links. Reserve the name instead.
        target.touch(exist_ok=False)
        temp_file.replace(target)
