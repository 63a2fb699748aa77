"""Every aggregate, in SQL and as a Column, on a large and a small input."""

from benchmarks import baselines
from benchmarks.harness import Baseline, Harness
from sparkauc import functions as sa
from sparkauc.core.spec.registry import METRICS, get_overloads

_LOSS = "avg(-ln(if(label = 1, prob, 1 - prob)))"
_RATE = "avg(label)"
_TP = "sum(if(prob >= 0.5, label, 0))"
_PREDICTED_POSITIVES = "count_if(prob >= 0.5)"
_MSE = "avg((prob - label) * (prob - label))"
HANDWRITTEN_SQL = {
    "logloss": _LOSS,
    "brier": _MSE,
    "normalized_entropy": f"-{_LOSS} / ({_RATE} * ln({_RATE}) + (1 - {_RATE}) * ln(1 - {_RATE}))",
    "calibration_ratio": "sum(prob) / sum(label)",
    "confusion_matrix": f"""map(
        'tp', {_TP}, 'fp', {_PREDICTED_POSITIVES} - {_TP}, 'fn', sum(label) - {_TP},
        'tn', count(*) - sum(label) - {_PREDICTED_POSITIVES} + {_TP})""",
    "precision_score": f"{_TP} / {_PREDICTED_POSITIVES}",
    "recall_score": f"{_TP} / sum(label)",
    "accuracy_score": "avg(int(int(prob >= 0.5) = label))",
    "fbeta_score": f"5 * {_TP} / (4 * sum(label) + {_PREDICTED_POSITIVES})",
    "roi": f"{_TP} * 0.25D / ({_PREDICTED_POSITIVES} * 0.05D)",
    "mae": "avg(abs(prob - label))",
    "mse": _MSE,
    "rmse": f"sqrt({_MSE})",
    "r2": f"1 - {_MSE} / var_pop(label)",
    "fmeasure": "avg(int(label = predicted))",
}
# The column for each keyword that is not a constant.
_COLUMNS = {
    "score": "prob",
    "score_b": "prob_b",
    "label": "label",
    "group": "user",
    "cluster": "user",
}
_LIST_COLUMNS = {"score": "ranked", "label": "truth"}
# Realistic values that override the parameters' `example` values.
_CONSTANTS = {"max_points": 500, "max_fpr": 0.1, "click_value": 0.25, "impression_cost": 0.05}


def _build_arguments(overload, columns):
    """Return the arguments for `overload`'s required parameters, and for `k`."""
    if overload.name == "fmeasure" and columns is _COLUMNS:
        return "label", "predicted"
    return [
        columns.get(parameter.keyword) or _CONSTANTS.get(parameter.keyword, parameter.example)
        for parameter in overload.parameters
        if not parameter.optional or parameter.name == "k"
    ]


def _find_overloads(type_category):
    """Return the overloads whose first parameter accepts `type_category`."""
    return [
        overload
        for name in METRICS
        for overload in get_overloads(name)
        if type_category in overload.parameters[0].type_categories
    ]


def run_section(options):
    harness = Harness(options)
    baselines.warm_up(harness)
    # auc_merge is timed with auc_partial, as "explicit partials" among the targets.
    for row_count in (30_000_000, 1000):
        harness.load_dataset("wide", row_count)
        for overload in _find_overloads("fraction"):
            if overload.name in HANDWRITTEN_SQL:
                baseline = baselines.create_handwritten_sql(harness, HANDWRITTEN_SQL[overload.name])
            elif overload.name == "auc_test":
                baseline = Baseline("auc", harness.bind_query(baselines.AUC_QUERY), 1 / 4)
            elif overload.name.startswith("clustered"):
                target = 1 if overload.name == "clustered_auc_ci" else None
                baseline = baselines.create_sort(harness, target)
            else:
                baseline = baselines.create_sort(harness, 1.5)
            arguments = _build_arguments(overload, _COLUMNS)
            case_baselines = [baseline] if row_count > 1000 else []
            _time_sql_and_column(harness, overload.name, overload.name, arguments, case_baselines)
    for row_count in (1_000_000, 1000):
        harness.load_dataset("lists", row_count)
        for overload in _find_overloads("array of text"):
            name, arguments = overload.name, _build_arguments(overload, _LIST_COLUMNS)
            case_baselines = []
            if row_count > 1000:
                case_baselines = baselines.create_mllib_ranking(harness, must_match=name == "ndcg")
            _time_sql_and_column(harness, f"{name} of arrays", name, arguments, case_baselines)


def _time_sql_and_column(harness, case_name, name, arguments, case_baselines):
    query = f"SELECT {name}({', '.join(map(str, arguments))}) FROM t"
    case_baselines = case_baselines or [baselines.create_sequential(harness, query)]

    def collect_column():
        return harness.frame.agg(getattr(sa, name)(*arguments)).collect()

    harness.run_case(case_name, [harness.bind_query(query), collect_column], *case_baselines)
