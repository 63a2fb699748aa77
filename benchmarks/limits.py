"""Memory, skew and scaling with the default 1 GB heap, on data whose exact AUC is known."""

import contextlib
import json
import re
import threading
import time
from urllib.request import urlopen

import psutil

from benchmarks.harness import format_count, print_header, print_row, start_spark

_NARROW_SCORE = "0.5D + row_index * (1e-6 / {row_count})"
_SKEWED_KEY = "if(row_index < {row_count} * 0.9, -1, row_index DIV 20)"
_CASES = (
    ("distinct scores", 100_000_000, 8, "row_index / {row_count}", "0"),
    ("distinct scores", 1_000_000_000, 80, "row_index / {row_count}", "0"),
    ("distinct scores, in grown bins", 2_000_000_000, 160, "row_index / {row_count}", "0"),
    ("one partition, scores within 1e-6", 300_000_000, 1, _NARROW_SCORE, "0"),
    ("one partition, all scores equal", 300_000_000, 1, "0.5D + row_index * 0D", "0"),
    ("one partition, one huge group and many of 20", 300_000_000, 1, _NARROW_SCORE, _SKEWED_KEY),
)


def run_section(options):
    spark = start_spark(heap="1g", ui=True)
    spark.sql(_build_query(4_000_000, 4, "row_index", "0")).collect()
    print_header(
        "Work",
        "Rows",
        "Seconds",
        "Largest Python process, MB",
        "Shuffled bytes a row",
        "Largest task's share of the shuffle",
    )
    for case_name, row_count, partition_count, score, group in _CASES:
        if not re.search(options.only, case_name):
            continue
        row_count = max(1, int(row_count * options.scale / 200)) * 200
        previous_stage_ids = {stage["stageId"] for stage in _fetch_status(spark, "stages")}
        query = _build_query(row_count, partition_count, score, group)
        with _sample_python_rss() as rss_samples:
            start = time.perf_counter()
            [(incorrect_count, actual_row_count)] = spark.sql(query).collect()
            seconds = time.perf_counter() - start
        assert incorrect_count == 0, f"{case_name}: {incorrect_count} groups have an incorrect AUC"
        assert actual_row_count == row_count, (
            f"{case_name}: expected {row_count} rows, but got {actual_row_count}"
        )
        shuffle_bytes, max_task_fraction = _measure_shuffles(spark, previous_stage_ids)
        shuffle_cells = f"{shuffle_bytes / row_count:.3g}", f"{max_task_fraction:.1%}"
        cells = format_count(row_count), f"{seconds:.1f}", max(rss_samples) >> 20, *shuffle_cells
        print_row(case_name, *cells)


def _build_query(row_count, partition_count, score, group):
    """Return SQL that counts the groups with an incorrect AUC, and the rows.

    `row_index` is a permutation of the ids, and every fourth index is positive. The k-th of a
    group's p positives then outranks 3k of its 3p negatives: an AUC of (p - 1) / 2p.
    """
    expected = "0.5D" if "0D" in score else "(n / 4 - 1) / (n / 2)"
    score, group = score.format(row_count=row_count), group.format(row_count=row_count)
    group_by_clause = "GROUP BY " + group if group != "0" else ""
    return f"""
        SELECT count_if(NOT auc <=> {expected}), sum(n) FROM (
            SELECT auc({score}, row_index % 4 = 0) AS auc, count(*) AS n
            FROM (SELECT id * 2147483647 % {row_count} AS row_index
                  FROM range(0, {row_count}, 1, {partition_count}))
            {group_by_clause})"""


def _fetch_status(spark, path):
    context = spark.sparkContext
    url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{path}"
    with urlopen(url) as response:
        return json.load(response)


def _measure_shuffles(spark, previous_stage_ids):
    """Return the total shuffle bytes, and the largest task's fraction of the largest shuffle."""
    time.sleep(1)  # The status store lags behind the job.
    all_stages = _fetch_status(spark, "stages")
    stages = [stage for stage in all_stages if stage["stageId"] not in previous_stage_ids]
    largest_stage = max(stages, key=lambda stage: stage["shuffleReadBytes"])
    summary = _fetch_status(spark, f"stages/{largest_stage['stageId']}/0/taskSummary?quantiles=1.0")
    max_task_bytes = summary["shuffleReadMetrics"]["readBytes"][0]
    max_task_fraction = max_task_bytes / max(largest_stage["shuffleReadBytes"], 1)
    return sum(stage["shuffleWriteBytes"] for stage in stages), max_task_fraction


@contextlib.contextmanager
def _sample_python_rss():
    rss_samples, stop_event = [0], threading.Event()

    def poll_rss():
        while not stop_event.wait(0.1):
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if "python" in child.name():
                        rss_samples.append(child.memory_info().rss)

    threading.Thread(target=poll_rss, daemon=True).start()
    try:
        yield rss_samples
    finally:
        stop_event.set()
