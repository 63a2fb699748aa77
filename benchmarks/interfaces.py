"""The DataFrame functions, the evaluator, a plot and the command line."""

import subprocess
import sys

from pyspark.sql import functions as F

import sparkauc
from benchmarks import baselines
from benchmarks.baselines import write_to_noop
from benchmarks.harness import Baseline, Harness

_CALLS = {
    "evaluate, auc alone": (sparkauc.evaluate, {"metrics": ["auc"]}),
    "evaluate": (sparkauc.evaluate, {}),
    "roc_curve, 500 points": (sparkauc.roc_curve, {"max_points": 500}),
    "pr_curve, 500 points": (sparkauc.pr_curve, {"max_points": 500}),
    "threshold_table, every row": (sparkauc.threshold_table, {}),
    "calibration_curve": (sparkauc.calibration_curve, {}),
    "best_threshold": (sparkauc.best_threshold, {}),
    "best_threshold under a bound": (sparkauc.best_threshold, {"min_precision": 0.55}),
    "gains_table": (sparkauc.gains_table, {}),
}


def time_dataframe_functions(harness, target, name_suffix=""):
    sort = baselines.create_sort(harness, target)
    for case_name, (function, options) in _CALLS.items():

        def run_function(function=function, options=options):
            write_to_noop(function(harness.frame, "prob", "label", **options))

        harness.run_case(case_name + name_suffix, run_function, sort)


def run_section(options):
    from sparkauc.ml import BinaryEvaluator

    harness = Harness(options)
    baselines.warm_up(harness)
    evaluator = BinaryEvaluator(rawPredictionCol="prob")
    for row_count in (30_000_000, 1000):
        harness.load_dataset("wide", row_count)
        target = 1.5 if row_count > 1000 else None
        time_dataframe_functions(harness, target)
        create_baseline = baselines.create_sort if target else baselines.create_mllib
        baseline = create_baseline(harness, target)
        harness.run_case("BinaryEvaluator", lambda: evaluator.evaluate(harness.frame), baseline)

        for case_name, run in _build_cases_without_target(harness.frame).items():
            harness.run_case(case_name, run, baselines.create_sort(harness, None))

        # These start a JVM each time, so the baseline is a scan that does too.
        table = "--table", f"t={harness.path}"
        run_scan = _bind_command("sql", *table, "-e", "SELECT sum(prob) FROM t")
        scan = Baseline("sparkauc sql, scan", run_scan)
        evaluate = "evaluate", harness.path, "--score", "prob", "--label", "label"
        report = "--report", options.data / "report.html", "--overwrite"
        for case_name, arguments in (
            ("sparkauc sql", ("sql", *table, "-e", baselines.AUC_QUERY)),
            ("sparkauc evaluate", evaluate),
            ("sparkauc evaluate --report", (*evaluate, *report)),
        ):
            harness.run_case(case_name, _bind_command(*arguments), scan)


def _build_cases_without_target(frame):
    from matplotlib.figure import Figure

    from sparkauc import plot

    one_score, two_scores = (frame, "prob", "label"), (frame, ["prob", "prob_b"], "label")
    drift_inputs = frame, frame.where("weight < 0.3"), "prob"
    return {
        "evaluate, two scores": lambda: write_to_noop(sparkauc.evaluate(*two_scores)),
        "compare, two scores": lambda: write_to_noop(sparkauc.compare(*two_scores)),
        "drift": lambda: write_to_noop(sparkauc.drift(*drift_inputs)),
        "drift of 200 groups": lambda: write_to_noop(sparkauc.drift(*drift_inputs, by="campaign")),
        "plot.threshold_panels": lambda: plot.threshold_panels(
            *one_score, ax=Figure().subplots(1, 3)
        ),
        "plot.gains": lambda: plot.gains(*one_score, ax=Figure().subplots()),
        "plot.trend": lambda: plot.trend(*one_score, F.expr("user % 28"), ax=Figure().subplots()),
    }


def _bind_command(*arguments):
    command = [sys.executable, "-m", "sparkauc", *map(str, arguments), "--master", "local[2]"]
    return lambda: subprocess.run(command, check=True, capture_output=True)
