"""The sessions, tables and UDFs that generated queries run on."""

import atexit

import pandas as pd
import pyspark.sql
from pyspark.sql.functions import pandas_udf

from differential.grammar import COLUMNS
from sparkauc.execution.config import is_connect

_ROWS_QUERY = """SELECT int(id) AS id,
    if(id % 17 = 5, NULL, (pmod(hash(id), 40) + 1) / 42D) AS s, pmod(hash(id, 2), 6) * 1D AS b,
    if(id % 23 = 7, NULL, int(pmod(hash(id, 1), 60) < pmod(hash(id), 40) + 8)) AS y,
    pmod(hash(id, 3), 4) * 1D AS w, int(sqrt(pmod(hash(id, 4), 13))) AS d, pmod(hash(id, 5), 9) AS u
    FROM range(0, 72, 1, 2)"""
_TABLE_LAYOUTS = {
    "flat": "USING parquet",
    "parted": "USING parquet PARTITIONED BY (d)",
    "bucketed": "USING parquet CLUSTERED BY (u) INTO 2 BUCKETS",
    "as_orc": "USING orc",
}
_VIEW_NAMES = ("cached", "from_rdd", "in_the_plan", "live")


def register_test_udfs(spark):
    spark.udf.register("same", lambda value: value, "double")
    spark.udf.register("spread", pandas_udf(_create_range_function(), "double"))
    return spark


def drop_tables(spark):
    for name in (*_TABLE_LAYOUTS, "days"):
        spark.sql(f"DROP TABLE {name}")
    for name in _VIEW_NAMES:
        spark.catalog.dropGlobalTempView(name)


def _create_range_function():
    def compute_range(values: pd.Series) -> float:
        return values.max() - values.min()

    return compute_range


def create_unrelated_session(spark):
    """Return a session that shares `spark`'s tables, but not its extensions."""
    jvm = spark._jvm
    java_session = jvm.org.apache.spark.sql.classic.SparkSession(spark.sparkContext._jsc.sc())
    # A session creates its SharedState lazily, unless `existingSharedState` is set.
    field = java_session.getClass().getDeclaredField("existingSharedState")
    field.setAccessible(True)
    field.set(java_session, jvm.scala.Option.apply(spark._jsparkSession.sharedState()))
    return pyspark.sql.SparkSession(spark.sparkContext, java_session)


def create_connect_session(spark):
    url = f"sc://{spark.client._builder.endpoint}"
    session = pyspark.sql.SparkSession.builder.remote(url).create()
    session.conf.set("spark.sql.shuffle.partitions", 2)
    # The client's exit hook would retry against the stopped server for ten minutes.
    atexit.unregister(getattr(session.client, "_on_exit", None))
    return session


def create_tables(spark):
    for name, layout in _TABLE_LAYOUTS.items():
        spark.sql(f"CREATE TABLE {name} {layout} AS {_ROWS_QUERY}")
    days = "VALUES (0, 'a'), (1, 'b'), (2, 'c'), (7, 'a') AS t(d, name)"
    spark.sql(f"CREATE TABLE days USING parquet AS SELECT /*+ COALESCE(1) */ * FROM {days}")
    flat = spark.sql(f"SELECT {COLUMNS} FROM flat")
    rows, schema = [tuple(row) for row in flat.collect()], flat.schema
    values = ", ".join(str(row).replace("None", "NULL") for row in rows)
    local_relation = spark.sql(f"SELECT * FROM VALUES {values} AS t({COLUMNS})").to(schema)
    views = [
        flat.where("id != 3").cache(),
        # A Connect client binds a checkpoint to the active session, which this one is not.
        flat.limit(999) if is_connect(spark) else flat.localCheckpoint(),
        local_relation,
        _create_python_source(spark, rows, schema),
    ]
    for name, view in zip(_VIEW_NAMES, views, strict=True):
        view.createGlobalTempView(name)


def _create_python_source(spark, rows, schema):
    from pyspark.sql.datasource import DataSource, DataSourceReader

    class Reader(DataSourceReader):
        def read(self, partition):
            yield from rows

    class InMemorySource(DataSource):
        def schema(self):
            return schema

        def reader(self, schema):
            return Reader()

    spark.dataSource.register(InMemorySource)
    return spark.read.format("InMemorySource").load()
