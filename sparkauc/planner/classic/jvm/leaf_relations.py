"""Analyzes the leaf relations of a plan. A relation that is not listed here is not repeatable."""

import json
from typing import Any

from pyspark.sql import SparkSession

from sparkauc.planner.classic.jvm import catalyst
from sparkauc.planner.classic.jvm.bridge import (
    Plan,
    copy_node,
    from_seq,
    get_class_name,
    get_java_class,
    get_spark_class,
    to_seq,
)
from sparkauc.planner.file_options import is_repeatable_scan

_DATASOURCES = "org.apache.spark.sql.execution.datasources"
_INLINE_RELATIONS = {"LocalRelation", "OneRowRelation", "Range"}
# Scans of a fixed list of files, or of one snapshot. Delta and Hudi are HadoopFsRelations.
_FILE_SCANS = {
    *(f"{_DATASOURCES}.v2.{name.lower()}.{name}Scan" for name in ("Parquet", "Orc", "CSV", "Json")),
    "org.apache.spark.sql.v2.avro.AvroScan",
}
_ICEBERG_SCAN = "org.apache.iceberg.spark.source.SparkBatchQueryScan"
# Opening more footers than this would take longer than the shuffle that it could save.
_MAX_FOOTERS = 16


def is_snapshot(spark: SparkSession, leaf: Plan) -> bool:
    """Return whether two scans of `leaf` within one query return the same rows."""
    name = leaf.nodeName()
    if name == "DataSourceV2ScanRelation":
        scan = leaf.scan()
        if get_class_name(scan) in _FILE_SCANS:
            return _is_repeatable(spark, scan.options().asCaseSensitiveMap(), leaf.schema())
        return get_class_name(scan) == _ICEBERG_SCAN
    if name == "InMemoryRelation":
        # Two branches could each populate an empty cache, with different values of rand().
        return bool(leaf.cacheBuilder().isCachedColumnBuffersLoaded())
    if (relation := _get_file_relation(leaf)) is not None:
        converters = get_java_class("scala.jdk.javaapi.CollectionConverters")
        return _is_repeatable(spark, converters.asJava(relation.options()), leaf.schema())
    return name in _INLINE_RELATIONS


def _is_repeatable(spark: SparkSession, java_options: Any, schema: Any) -> bool:
    fields = json.loads(schema.json())["fields"]
    return is_repeatable_scan(spark, dict(java_options), [field["name"] for field in fields])


def _get_file_relation(leaf: Plan) -> Any:
    """Return the HadoopFsRelation of `leaf`, or None if it is not a file-based table."""
    if leaf.nodeName() != "LogicalRelation":
        return None
    relation = leaf.relation()
    return relation if get_class_name(relation) == f"{_DATASOURCES}.HadoopFsRelation" else None


def convert_live_scans_to_rdds(spark: SparkSession, plan: Plan) -> Plan:
    """Return `plan` with each DataSource V2 scan that is not a snapshot converted to one RDD.

    Spark reuses a shuffle only between equal scans, and the scans of many sources never compare
    equal. The conversion starts no job.
    """

    def convert_to_rdd(leaf: Plan) -> Plan:
        rows = catalyst.to_frame(spark, leaf)._jdf.queryExecution().toRdd()
        scan = spark._jsparkSession.internalCreateDataFrame(rows, leaf.schema(), False)
        rdd_plan = scan.queryExecution().analyzed()
        return catalyst.alias_as_attributes(
            from_seq(rdd_plan.output()), from_seq(leaf.output()), rdd_plan
        )

    replacements = [
        (leaf, convert_to_rdd(leaf))
        for leaf in from_seq(plan.collectLeaves())
        if leaf.nodeName() == "DataSourceV2ScanRelation" and not is_snapshot(spark, leaf)
    ]
    return catalyst.replace_nodes(plan, replacements) if replacements else plan


def pin_catalog_partitions(spark: SparkSession, plan: Plan) -> Plan:
    """Return `plan` with a fixed list of partitions for each catalog table.

    Otherwise each scan queries the catalog when it starts, and a later scan may find more.
    """
    replacements = []
    for leaf in from_seq(plan.collectLeaves()):
        relation = _get_file_relation(leaf)
        if (
            relation is None
            or get_class_name(relation.location()) != f"{_DATASOURCES}.CatalogFileIndex"
        ):
            continue
        other_arguments = [
            relation.productElement(index) for index in range(1, relation.productArity())
        ]
        pinned_relation = get_spark_class("sql.execution.datasources.HadoopFsRelation")(
            relation.location().filterPartitions(to_seq([])), *other_arguments, spark._jsparkSession
        )
        replacements.append((leaf, copy_node(leaf, {0: pinned_relation})))
    return catalyst.replace_nodes(plan, replacements) if replacements else plan


def get_max_row_count(spark: SparkSession, leaf: Plan, limit: int) -> int | None:
    """Return an upper bound on the row count of `leaf`, or None if none is cheap to compute.

    Files over `limit` bytes in total are not inspected. Size alone is not a bound: a Parquet file
    can hold millions of rows in a few kilobytes.
    """
    if leaf.nodeName() in _INLINE_RELATIONS:
        row_count = leaf.maxRows()
        return int(row_count.get()) if row_count.isDefined() else None
    if leaf.nodeName() == "InMemoryRelation" and is_snapshot(spark, leaf):
        row_count = leaf.stats().rowCount()
        return int(str(row_count.get())) if row_count.isDefined() else None
    relation = _get_file_relation(leaf)
    if (
        relation is None
        or get_class_name(relation.location()) != f"{_DATASOURCES}.InMemoryFileIndex"
    ):
        return None
    byte_count = int(relation.location().sizeInBytes())
    if byte_count > limit:
        return None
    statuses = from_seq(relation.location().allFiles())
    file_format = get_class_name(relation.fileFormat()).rpartition(".")[2]
    if file_format == "ParquetFileFormat" and len(statuses) <= _MAX_FOOTERS:
        return _count_parquet_rows(spark, relation, statuses)
    is_plain_text = file_format in ("CSVFileFormat", "JsonFileFormat") and all(
        status.getPath().getName().endswith((".csv", ".tsv", ".json", ".jsonl"))
        for status in statuses
    )
    return byte_count if is_plain_text else None


def _count_parquet_rows(spark: SparkSession, relation: Any, statuses: list[Any]) -> int | None:
    from py4j.protocol import Py4JError

    hadoop_conf = spark._jsparkSession.sessionState().newHadoopConfWithOptions(relation.options())
    package = "org.apache.parquet.hadoop"
    row_count = 0
    try:
        for status in statuses:
            file = get_java_class(f"{package}.util.HadoopInputFile").fromStatus(status, hadoop_conf)
            reader = get_java_class(f"{package}.ParquetFileReader").open(file)
            row_count += reader.getRecordCount()
            reader.close()
    except Py4JError:  # The scan will report a corrupt file, or skip it with ignoreCorruptFiles.
        return None
    return row_count
