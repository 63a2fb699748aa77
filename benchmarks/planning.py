"""The planner's overhead per query, and the memory that it retains afterwards."""

import contextlib
import gc
import io
import time
from itertools import product

import psutil

from benchmarks.harness import print_header, print_row, start_spark

_METRICS = ("auc", "ks", "average_precision", "logloss", "brier")
# Spark keeps its last thousand queries for the web UI, even without one. That would hide a leak.
_SHORT_HISTORY_CONFIG = dict.fromkeys(
    ("spark.sql.ui.retainedExecutions", "spark.ui.retainedJobs", "spark.ui.retainedStages"), "10"
)


def run_section(options):
    spark = start_spark(extra_config=_SHORT_HISTORY_CONFIG)
    path = str(options.data / "thousand-columns")
    columns = [f"rand({index}) AS c{index}" for index in range(998)]
    wide = spark.range(2000).selectExpr("id % 2 AS label", "id % 7 AS day", *columns)
    wide.write.mode("overwrite").parquet(path)
    spark.read.parquet(path).createTempView("t")

    print_header("Query", "Seconds to plan", "When repeated", "With corr in our place", "Added")
    for case_name, metrics_and_columns in (
        ("1 aggregate, 1,000 columns", [("auc", 0)]),
        ("50 aggregates: 5 metrics of 10 scores", list(product(_METRICS, range(10)))),
        ("50 aggregates: auc of 50 scores", [("auc", index) for index in range(50)]),
    ):
        metric_calls = [f"{name}(c{index}, label)" for name, index in metrics_and_columns]
        builtin_calls = [f"corr(c{index}, label)" for index in range(len(metric_calls))]
        run_count = 3 * options.runs
        uncached = _time_planning(spark, metric_calls, run_count, use_cache=False)
        cached = _time_planning(spark, metric_calls, run_count, use_cache=True)
        builtin = _time_planning(spark, builtin_calls, run_count, use_cache=False)
        durations = uncached, cached, builtin, uncached - builtin
        print_row(case_name, *(f"{seconds:.2f}" for seconds in durations))

    print()
    print_header(
        "Queries so far", "Objects that py4j holds in the JVM", "JVM heap, MB", "Python, MB"
    )
    narrow = spark.read.parquet(path).selectExpr("c0", "label", "day")
    narrow.write.mode("overwrite").parquet(f"{path}-narrow")
    spark.read.parquet(f"{path}-narrow").createOrReplaceTempView("t")
    report_interval = max(1, int(250 * options.scale))
    for query_count in range(1, 4 * report_interval + 1):
        # Every tenth query has a new constant, which adds an entry to the plan cache.
        calls = ["auc(c0, label)", f"recall_score(c0, label, {query_count // 10}e-2)"]
        _aggregate_by_day(spark, calls).collect()
        if query_count % report_interval == 0:
            print_row(query_count, *_measure_retained_memory(spark))


def _aggregate_by_day(spark, calls):
    return spark.sql(f"SELECT day, {', '.join(calls)} FROM t GROUP BY day")


def _time_planning(spark, calls, run_count, use_cache):
    durations = []
    for run_index in range(run_count):
        # The plan cache's key includes the session's settings.
        spark.conf.set("benchmark.run", str(-1 if use_cache else run_index))
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            _aggregate_by_day(spark, calls).explain()
        durations.append(time.perf_counter() - start)
    return min(durations)


def _measure_retained_memory(spark):
    gc.collect()
    time.sleep(2)  # py4j releases objects in the background.
    runtime = spark._jvm.Runtime.getRuntime()
    runtime.gc()
    gateway = spark.sparkContext._gateway.java_gateway_server.getGateway()
    object_count = gateway.getBindings().size()
    heap_bytes = runtime.totalMemory() - runtime.freeMemory()
    return object_count, heap_bytes >> 20, psutil.Process().memory_info().rss >> 20
