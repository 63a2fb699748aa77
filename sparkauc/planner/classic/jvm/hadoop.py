"""Accesses files on HDFS, S3 and other file systems through the session's Hadoop client."""

from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

_BUFFER_BYTES = 65536


class HadoopFile:
    """A file on any file system that the session can reach, such as HDFS or S3."""

    def __init__(self, spark: SparkSession, uri: str) -> None:
        jvm: Any = spark._jvm
        self._jvm, self._fs_package = jvm, jvm.org.apache.hadoop.fs
        self._path = self._fs_package.Path(uri)
        self._file_system = self._path.getFileSystem(
            spark._jsparkSession.sessionState().newHadoopConf()
        )

    def exists(self) -> bool:
        return bool(self._file_system.exists(self._path))

    def read_first_bytes(self, byte_count: int) -> bytes:
        stream = self._file_system.open(self._path)
        try:
            return bytes(stream.read() & 0xFF for _ in range(byte_count))
        finally:
            stream.close()

    def is_directory(self) -> bool:
        return self.exists() and bool(self._file_system.getFileStatus(self._path).isDirectory())

    def resolve_uri(self) -> str:
        """Return the qualified URI, unescaped, with mount points and symbolic links resolved."""
        ancestor, suffix = self._file_system.makeQualified(self._path), ""
        while not ancestor.isRoot() and not self._file_system.exists(ancestor):
            ancestor, suffix = ancestor.getParent(), f"/{ancestor.getName()}{suffix}"
        resolved = ancestor if ancestor.isRoot() else self._file_system.resolvePath(ancestor)
        return str(resolved.toString()).removesuffix("/" if suffix else "") + suffix

    def write_atomically(
        self, content: bytes, temporary_uri: str, fallback_uri: str, overwrite: bool
    ) -> bool:
        """Write `content` to `temporary_uri`, and rename that to this file.

        If this file exists and `overwrite` is false, rename it to `fallback_uri` and return False.
        """
        temporary_path = self._fs_package.Path(temporary_uri)
        try:
            self._write_temporary_file(
                temporary_path, content, is_replacement=overwrite and self.exists()
            )
            try:
                self._rename_file(temporary_path, self._path, overwrite)
            except Py4JJavaError:
                if overwrite or not self.exists():
                    raise
                self._rename_file(
                    temporary_path, self._fs_package.Path(fallback_uri), overwrite=False
                )
                return False
            return True
        finally:
            self._file_system.delete(temporary_path, False)

    def _write_temporary_file(
        self, temporary_path: Any, content: bytes, is_replacement: bool
    ) -> None:
        """Write `content`. With `is_replacement`, use mode 600 until the permissions are copied."""
        permission = self._fs_package.permission.FsPermission("600" if is_replacement else "666")
        replication = self._file_system.getDefaultReplication(temporary_path)
        block_bytes = self._file_system.getDefaultBlockSize(temporary_path)
        stream = self._file_system.create(
            temporary_path, permission, False, _BUFFER_BYTES, replication, block_bytes, None
        )
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()
        if is_replacement:
            self._copy_permissions(temporary_path)

    def _copy_permissions(self, temporary_path: Any) -> None:
        status = self._file_system.getFileStatus(self._path)
        temporary_status = self._file_system.getFileStatus(temporary_path)
        mode = status.getPermission().toShort() & 0o777
        if temporary_status.hasAcl():
            self._file_system.removeAcl(temporary_path)
        try:
            if temporary_status.getGroup() != status.getGroup():
                self._file_system.setOwner(temporary_path, None, status.getGroup())
        except Py4JJavaError:  # The user is not in that group. No other group may gain access.
            mode &= ~0o070
        else:
            if status.hasAcl():
                entries = self._file_system.getAclStatus(self._path).getEntries()
                self._file_system.modifyAclEntries(temporary_path, entries)
        self._file_system.setPermission(
            temporary_path, self._fs_package.permission.FsPermission(f"{mode:03o}")
        )

    def _rename_file(self, source: Any, target: Any, overwrite: bool) -> None:
        context = self._fs_package.FileContext.getFileContext(
            self._file_system.getUri(), self._file_system.getConf()
        )
        rename = getattr(self._fs_package, "Options$Rename")
        options = self._jvm.java.lang.reflect.Array.newInstance(rename.NONE.getClass(), 1)
        options[0] = rename.OVERWRITE if overwrite else rename.NONE
        context.rename(source, target, options)
