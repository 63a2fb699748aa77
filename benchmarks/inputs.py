"""Inputs of other types, orders and layouts."""

from functools import partial

from benchmarks import baselines
from benchmarks.baselines import AUC_QUERY
from benchmarks.harness import Harness

_ROW_COUNT = 30_000_000
_RANK_METRICS = "auc_partial", "average_precision", "ks"


def run_section(options):
    harness = Harness(options)
    reference = partial(baselines.compute_reference_auc, harness)
    baselines.warm_up(harness)
    run_auc, sort = harness.bind_query(AUC_QUERY), baselines.create_sort(harness, 1.5)

    for variant, dataset, file_count in (
        ("FLOAT scores", "float", None),
        ("DECIMAL scores", "decimal", None),
        ("scores rounded to 3 places", "rounded", None),
        ("sorted input", "sorted", None),
        ("logits", "logits", None),
        ("2,000 small files", "distinct", max(2, int(2000 * options.scale))),
    ):
        if harness.is_selected(f"auc, {variant}"):
            harness.load_dataset(dataset, _ROW_COUNT, file_count)
            harness.run_case(f"auc, {variant}", run_auc, sort, reference=reference)

    wide = harness.load_dataset("wide", _ROW_COUNT)
    calls = ", ".join(
        f"{name}(prob, label)" for name in ("auc", "average_precision", "ks", "logloss")
    )
    run = harness.bind_query(f"SELECT {calls} FROM t")
    harness.run_case("auc, average_precision, ks and logloss", run, sort)
    sort_with_key = baselines.create_sort(harness, None, "prob, label, zipf")
    run = harness.bind_query(baselines.build_grouped_auc_query("zipf"))
    harness.run_case("auc, Zipf-sized groups", run, sort, sort_with_key)
    constants_by_metric = dict.fromkeys(_RANK_METRICS, "")
    constants_by_metric |= {"auc_at_fpr": "0.1, ", "auc_ci": "0.95, ", "threshold_table": "500, "}
    for name, constant in constants_by_metric.items():
        weight_kind = ", 'sampling'" if name == "auc_ci" else ""
        query = f"SELECT {name}(prob, label, {constant}weight{weight_kind}) FROM t"
        harness.run_case(f"{name}, weighted", harness.bind_query(query), sort)

    if harness.is_selected("auc, cached table"):
        cached = harness.set_input(wide.select("prob", "label").cache())
        cached.count()
        harness.run_case("auc, cached table", run_auc, sort, reference=reference)
        cached.unpersist()

    user_ids = harness.spark.range(harness.row_count // 75 + 1)
    users = user_ids.selectExpr("id AS user", "id % 7 AS region")
    harness.set_input(wide.join(users, "user").select("prob", "label"))
    harness.run_case("auc, a join as input", run_auc, sort, reference=reference)
