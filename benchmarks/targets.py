"""AUC and log loss through spark.sql, against the baselines and their speed-up targets."""

from functools import partial

from benchmarks import baselines
from benchmarks.baselines import AUC_QUERY
from benchmarks.functions import HANDWRITTEN_SQL
from benchmarks.harness import Baseline, Harness

_DISTRIBUTE_BY_QUERY = """SELECT auc(prob, label)
    FROM (SELECT prob, label FROM t DISTRIBUTE BY floor(prob / 0.2) SORT BY prob DESC)"""
_PARTIALS_QUERY = """SELECT auc_merge(part)
    FROM (SELECT auc_partial(prob, label) AS part FROM t GROUP BY floor(prob / 0.2))"""

_WEEK_FRAME = "ORDER BY day RANGE 6 PRECEDING"


def run_section(options):
    harness = Harness(options)
    reference = partial(baselines.compute_reference_auc, harness)
    baselines.warm_up(harness)
    run_auc = harness.bind_query(AUC_QUERY)

    harness.load_dataset("distinct", 1000)
    harness.run_case("auc", run_auc, baselines.create_sequential(harness, AUC_QUERY, 0.5))

    harness.load_dataset("distinct", 10_000_000)
    case_baselines = (
        baselines.create_sort(harness, 2),
        baselines.create_scikit_learn(harness, 2),
        baselines.create_mllib(harness, 30),
    )
    harness.run_case("auc, distinct scores", run_auc, *case_baselines)

    harness.load_dataset("distinct", 30_000_000)
    for case_name, query in (
        ("auc over DISTRIBUTE BY", _DISTRIBUTE_BY_QUERY),
        ("explicit partials", _PARTIALS_QUERY),
    ):
        run = harness.bind_query(query)
        harness.run_case(case_name, run, baselines.create_sort(harness, 2), reference=reference)

    harness.load_dataset("grouped", 10_000_000)
    for case_name, key in (("auc in 300 groups", "day"), ("auc in 400,000 groups", "user")):
        auc_query = f"SELECT {key}, auc(prob, label) AS auc, count(*) AS n FROM t GROUP BY {key}"
        run, run_window = (
            harness.bind_query(f"SELECT sum(auc * {key}), count(auc), sum(n) FROM ({query})")
            for query in (auc_query, baselines.build_window_auc_query(key))
        )
        harness.run_case(case_name, run, Baseline("window SQL", run_window, 2, must_match=True))
    user_aucs = baselines.build_window_auc_query("user")
    window_query = f"SELECT sum(auc * n) / sum(n) FROM ({user_aucs}) WHERE auc IS NOT NULL"
    window = Baseline("window SQL", harness.bind_query(window_query), 2, must_match=True)
    run = harness.bind_query("SELECT gauc(prob, label, user) FROM t")
    harness.run_case("gauc over 400,000 users", run, window)

    if harness.is_selected(case_name := "auc, scores within 1e-6"):
        harness.load_dataset("narrow", 100_000_000)
        harness.run_case(case_name, run_auc, baselines.create_sort(harness, 3), reference=reference)

    harness.load_dataset("distinct", 100_000_000)
    for name in ("logloss", "mae", "mse", "rmse", "r2"):
        run = harness.bind_query(f"SELECT {name}(prob, label) FROM t")
        baseline = baselines.create_handwritten_sql(harness, HANDWRITTEN_SQL[name])
        harness.run_case(name, run, baseline)

    harness.load_dataset("month", 10_000_000)
    filtered = harness.bind_query("SELECT auc(prob, label) FILTER (WHERE day % 7 < 5) FROM t")
    harness.run_case("auc with FILTER", filtered, Baseline("auc", run_auc, 1 / 1.25))
    rolling = harness.bind_query(
        f"SELECT DISTINCT day, auc(prob, label) OVER ({_WEEK_FRAME}) FROM t"
    )
    harness.run_case("rolling 7-day auc over 30 days", rolling, Baseline("auc", run_auc, 1 / 15))
