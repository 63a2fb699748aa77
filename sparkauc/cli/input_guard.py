"""Rejects an output path that would replace the input or another output, or add to the input."""

import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from sparkauc.cli.locations import (
    FileId,
    Location,
    get_file_id,
    is_catalog_table,
    parse_local_path,
    parse_location,
    resolve_location,
)
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect
from sparkauc.planner.classic.jvm.hadoop import HadoopFile

_STDIN_DESCRIPTOR = 0


def check_outputs_are_separate(
    spark: SparkSession, input_path: str, outputs: Mapping[str, str]
) -> None:
    """Fail if `outputs`, the paths by option name, overlap `input_path` or each other."""
    if not outputs:
        return
    targets = {option: resolve_location(spark, path) for option, path in outputs.items()}
    for first, second in itertools.combinations(targets, 2):
        if len({targets[key].get_file_id() or targets[key] for key in (first, second)}) == 1:
            raise InputError(
                f"{first} and {second} must be different files, but got {outputs[first]} and "
                f"{outputs[second]}."
            )
    has_remote_target = any(target.host is not None for target in targets.values())
    roots, patterns = _find_input_locations(spark, input_path, has_remote_target)
    file_ids = _collect_file_ids(Path(root.path) for root in roots if root.host is None)
    if input_path == "-" and (stdin_id := get_file_id(_STDIN_DESCRIPTOR)):
        file_ids.add(stdin_id)
    for option, target in targets.items():
        for location in target.list_ancestors():
            if (
                location in roots
                or location.get_file_id() in file_ids
                or any(_matches_pattern(location, pattern) for pattern in patterns)
            ):
                raise InputError(
                    f"{option} must be outside the input {input_path}, but got {outputs[option]}, "
                    "which would replace the input or become part of it."
                )


def _find_input_locations(
    spark: SparkSession, input_path: str, has_remote_target: bool
) -> tuple[set[Location], list[Location]]:
    """Return the files and directories of the input, and the glob patterns that select them."""
    if input_path == "-":
        return set(), []
    local_path = parse_local_path(input_path)
    if local_path is not None and local_path.exists() and not is_connect(spark):
        return {parse_location(input_path)}, []
    if is_catalog_table(spark, input_path):
        roots = {resolve_location(spark, uri) for uri in _list_table_directories(spark, input_path)}
        return roots | _list_data_locations(spark.table(input_path).inputFiles()), []
    roots = _list_server_locations(spark, input_path) if is_connect(spark) else set()
    patterns = []
    for text in {*_expand_braces(input_path), *_expand_braces(unquote(input_path))}:
        roots.add(resolve_location(spark, text))
        pattern = _translate_glob(text)
        patterns.append(resolve_location(spark, pattern))
        if (local_pattern := parse_local_path(pattern)) is not None:
            roots |= {*map(parse_location, glob.glob(str(local_pattern)))}
            if has_remote_target:  # Spark resolves a path without a scheme in fs.defaultFS.
                patterns.append(parse_location(HadoopFile(spark, pattern).resolve_uri()))
    return roots, patterns


def _list_table_directories(spark: SparkSession, name: str) -> list[str]:
    rows = spark.sql("DESCRIBE TABLE EXTENDED IDENTIFIER(:name)", {"name": name}).collect()
    # The rows before the first heading are columns, and one may be called Location.
    details = itertools.dropwhile(lambda row: not row[0].startswith("# Detailed"), rows)
    return [uri for row in details if row[0] == "Location" for uri in {row[1], unquote(row[1])}]


def _list_data_locations(file_uris: Iterable[str]) -> set[Location]:
    """Return the files and, since a view has no location, the directories of Spark's part files."""
    files = {parse_location(unquote(uri)) for uri in file_uris}
    return files | {
        next(parent for parent in file.list_ancestors()[1:] if "=" not in parent.path.name)
        for file in files
        if file.path.name.startswith("part-")
    }


def _list_server_locations(spark: SparkSession, input_path: str) -> set[Location]:
    """Resolve `input_path` on the Spark Connect server.

    The server can share this file system, but have another working directory.
    """
    try:
        file_uris = spark.read.format("binaryFile").load(input_path).inputFiles()
    except AnalysisException:  # Reading the input reports the error.
        return set()
    files = {parse_location(unquote(uri)) for uri in file_uris}
    suffix = re.sub(r"^(\.\./)+", "", os.path.normpath(_translate_glob(input_path)))
    return files | {
        next((parent for parent in file.list_ancestors() if parent.path.match(suffix)), file)
        for file in files
    }


def _collect_file_ids(roots: Iterable[Path]) -> set[FileId]:
    """Return the ids of `roots` and of everything below them, following symbolic links."""
    file_ids: set[FileId] = set()
    pending = list(roots)
    while pending:
        path = pending.pop()
        if (file_id := get_file_id(path)) and file_id not in file_ids:
            file_ids.add(file_id)
            pending += path.glob("*")
    return file_ids


def _expand_braces(pattern: str) -> Iterator[str]:
    """Yield a pattern for each alternative of Hadoop's {a,b}."""
    if not (group := re.search(r"(?<!\\)\{([^{}]*)\}", pattern)):
        yield pattern
        return
    for alternative in group[1].split(","):
        yield from _expand_braces(pattern[: group.start()] + alternative + pattern[group.end() :])


def _translate_glob(pattern: str) -> str:
    """Return a Hadoop glob without braces in Python's syntax."""

    def translate_match(match: re.Match[str]) -> str:
        return glob.escape(match[1]) if match[1] else "[!" if match[0] == "[^" else "*"

    return re.sub(r"\\(.)|\[\^|\*+", translate_match, pattern)


def _matches_pattern(location: Location, pattern: Location) -> bool:
    return location.host == pattern.host and location.path.full_match(pattern.path)
