"""The exact AUC against the sort and DuckDB: warm, and as a job's first query."""

import subprocess
import sys
from functools import partial

from benchmarks import baselines
from benchmarks.baselines import AUC_QUERY
from benchmarks.harness import Baseline, Harness, TimedResult


def run_section(options):
    harness = Harness(options)
    reference = partial(baselines.compute_reference_auc, harness)
    baselines.warm_up(harness)

    for case_name, dataset, target in (
        ("auc", "distinct", 5.5),
        ("auc, 0.3% positives", "rare", 7),
    ):
        if harness.is_selected(case_name):
            harness.load_dataset(dataset, 100_000_000)
            case_baselines = (
                baselines.create_sort(harness, target),
                baselines.create_duckdb(harness, 1),
                baselines.create_scan(harness),
            )
            run = harness.bind_query(AUC_QUERY)
            harness.run_case(case_name, run, *case_baselines, reference=reference)

    harness.load_dataset("wide", 30_000_000)
    weighted = harness.bind_query("SELECT auc(prob, label, weight) FROM t")
    harness.run_case("auc, weighted", weighted, baselines.create_sort(harness, 2.5))
    run = harness.bind_query(baselines.build_grouped_auc_query("campaign"))
    harness.run_case("auc by 200 string keys", run, baselines.create_sort(harness, 1.5))

    for row_count, target in ((10_000_000, 1.3), (100_000_000, 4)):
        harness.load_dataset("distinct", row_count)
        run = partial(_time_in_subprocess, "auc", harness.path)
        sort = Baseline("sort", partial(_time_in_subprocess, "sort", harness.path), target)
        harness.run_case("auc, first query", run, sort, reference=reference)


def _time_in_subprocess(query_name, path):
    command = [sys.executable, "-m", "benchmarks.first_query", query_name, path]
    seconds, auc = subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
    return TimedResult(float(seconds), float(auc))
