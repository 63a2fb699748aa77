"""Spark Connect."""

from functools import partial

from benchmarks import baselines
from benchmarks.harness import Harness
from benchmarks.interfaces import time_dataframe_functions
from sparkauc import functions as sa
from sparkauc.cli.session import CONNECT_TUNING_CONFIG


def run_section(options):
    harness = Harness(options, connect=True)
    reference = partial(baselines.compute_reference_auc, harness)
    baselines.warm_up(harness)
    for row_count, config in ((1000, {}), (30_000_000, {}), (30_000_000, CONNECT_TUNING_CONFIG)):
        for name, value in config.items():
            harness.spark.conf.set(name, value)
        frame = harness.load_dataset("wide", row_count)
        name_suffix = ", with the setting" if config else ""
        target = 1.5 if row_count > 1000 else None
        time_dataframe_functions(harness, target, name_suffix)
        sort = baselines.create_sort(harness, target)
        for case_name, run in (
            ("auc, SQL", harness.bind_query(baselines.AUC_QUERY)),
            ("auc, Column", lambda frame=frame: frame.agg(sa.auc("prob", "label")).collect()),
        ):
            harness.run_case(case_name + name_suffix, run, sort, reference=reference)
        query = "SELECT predicted, auc(prob, label), count(*) FROM t GROUP BY predicted"
        case_name = f"auc and count(*) by a key, SQL{name_suffix}"
        harness.run_case(case_name, harness.bind_query(query), baselines.create_sort(harness, None))
