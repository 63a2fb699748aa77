"""Operating points, clustered intervals and several classes, with the default 1 GB heap."""

from functools import partial

import pyarrow as pa
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

import sparkauc
from benchmarks import baselines
from benchmarks.baselines import write_to_noop
from benchmarks.harness import Baseline, Harness
from sparkauc import functions as sa
from sparkauc.ml import MulticlassEvaluator

_OPERATING_POINT_CALLS = """recall_at_precision(prob, label, 0.55),
    precision_at_recall(prob, label, 0.5), recall_at_fpr(prob, label, 0.1)"""
# Enough files for `toArrow` on one of them to fit in the 1 GB heap.
_FILE_COUNT = 20


def run_section(options):
    harness = Harness(options, heap="1g")
    baselines.warm_up(harness)
    harness.load_dataset("wide", 30_000_000)
    for case_name, calls, target in (
        ("three operating points", _OPERATING_POINT_CALLS, 2.5),
        ("clustered_auc_ci, 400,000 users", "clustered_auc_ci(prob, label, user)", 1),
        (
            "clustered_auc_ci, one has half the rows",
            "clustered_auc_ci(prob, label, if(weight < 1.5, -1, user))",
            1,
        ),
    ):
        run = harness.bind_query(f"SELECT {calls} FROM t")
        harness.run_case(case_name, run, baselines.create_sort(harness, target))

    if harness.is_selected(case_name := "multiclass_auc, 1,000 classes"):
        harness.load_dataset("many_classes", 100_000)
        run = harness.bind_query("SELECT multiclass_auc(probs, label) FROM t")
        harness.run_case(case_name, run, _create_scan_baseline(harness))

    for row_count in (10_000_000, 1000):
        _time_ten_classes(harness, row_count)


def _time_ten_classes(harness, row_count):
    frame, is_large = harness.load_dataset("classes", row_count, _FILE_COUNT), row_count > 1000
    scan = _create_scan_baseline(harness)
    scikit_learn = _create_scikit_learn_baseline(frame, 3 if is_large else None)
    for name, constants in (
        ("multiclass_auc", ()),
        ("multiclass_logloss", ()),
        ("multiclass_f1", ()),
        ("top_k_accuracy", (3,)),
    ):
        arguments = "probs", "label", *constants
        run_sql = harness.bind_query(f"SELECT {name}({', '.join(map(str, arguments))}) FROM t")
        column = getattr(sa, name)(*arguments)
        baseline = scikit_learn if name == "multiclass_auc" else scan
        runs = [run_sql, lambda column=column: frame.agg(column).collect()]
        harness.run_case(f"{name}, 10 classes", runs, baseline)
    _time_against_mllib(harness, 2 if is_large else None)
    for function in (sparkauc.class_report, sparkauc.class_confusion):

        def run_function(function=function):
            write_to_noop(function(frame, "probs", "label"))

        harness.run_case(f"{function.__name__}, 10 classes", run_function, scan)


def _create_scan_baseline(harness):
    return Baseline("scan", harness.bind_query("SELECT sum(probs[label]) FROM t"))


def _create_scikit_learn_baseline(frame, target):
    def compute_auc():
        # Collect one file at a time: the whole input does not fit in the heap.
        file_tables = (
            frame.sparkSession.read.parquet(file).toArrow() for file in frame.inputFiles()
        )
        table = pa.concat_tables(file_tables)
        scores = table["probs"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        return roc_auc_score(table["label"].to_numpy(), scores, multi_class="ovr")

    return Baseline("toArrow + scikit-learn", compute_auc, target, must_match=True)


def _time_against_mllib(harness, target):
    """Time the log loss of sparkauc and MLlib on a Vector column, as a classifier writes it."""
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator
    from pyspark.ml.functions import array_to_vector

    path = harness.path.with_name(f"{harness.path.name}-vectors")
    if not (path / "_SUCCESS").exists():
        columns = array_to_vector("probs").alias("probability"), F.lit(0.0).alias("prediction")
        harness.frame.select(*columns, "label").write.mode("overwrite").parquet(str(path))
    predictions = harness.spark.read.parquet(str(path))
    run_evaluator, run_mllib = (
        partial(evaluator(metricName="logLoss").evaluate, predictions)
        for evaluator in (MulticlassEvaluator, MulticlassClassificationEvaluator)
    )
    runs = [
        lambda: predictions.agg(sa.multiclass_logloss("probability", "label")).collect(),
        run_evaluator,
    ]
    mllib = Baseline("MLlib", run_mllib, target, must_match=True)
    harness.run_case("multiclass_logloss of Vectors, Column / evaluator", runs, mllib)
