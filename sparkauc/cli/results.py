"""The results of `sparkauc evaluate`: one row per group and model, from one aggregation."""

import math
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

from pyspark.sql import Row
from pyspark.sql import functions as F

from sparkauc.api.class_tables import class_report
from sparkauc.api.evaluation import add_comparison_metrics
from sparkauc.api.multi_score_query import MultiScoreQuery
from sparkauc.api.number_format import format_shortest_threshold
from sparkauc.api.score_columns import parse_number, quote_if_needed
from sparkauc.cli.formats import FormattedThreshold, ResultTable, to_printable
from sparkauc.cli.group_keys import build_sort_keys
from sparkauc.cli.options import EvaluateOptions, MetricSpec
from sparkauc.cli.predictions import LABEL_COLUMN, Predictions
from sparkauc.core.metrics.best_point import BestPoint
from sparkauc.core.metrics.calibration import CalibrationCurve
from sparkauc.core.metrics.gains import GainsTable
from sparkauc.core.metrics.multiclass import MulticlassLogLossIfProbabilities
from sparkauc.core.spec.parameters import SCORE
from sparkauc.core.spec.registry import METRICS
from sparkauc.errors import InputError
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.plotting.series import MAX_POINTS, add_curve_metrics, build_threshold_frame

MAX_RESULT_ROWS = 1_000_000
# The columns of the aggregation that are not scalar metrics.
_ARRAY_COLUMNS = "best", "points", "calibration", "gains"


class _CalibrationOfAnyScore(CalibrationCurve):
    """A calibration curve that accepts logits too. The report shows it only for probabilities."""

    parameters = (SCORE.with_name("prob"), *CalibrationCurve.parameters[1:])


@dataclass(frozen=True)
class EvaluationRow:
    """The metric values of one model in one group."""

    group_keys: tuple[Any, ...]
    model: str
    metric_values: dict[str, Any]
    array_values: dict[str, Any]
    missing_score_count: int
    """The count of labelled rows that this model did not score and another model did."""
    has_multiple_classes: bool
    """Whether the group's labelled rows, scored or not, differ in class. Only limits use it."""


@dataclass(frozen=True)
class EvaluationResults:
    """The metric values of every model in every group."""

    key_names: list[str]
    model_names: list[str]
    rows: list[EvaluationRow]
    """Sorted by group, in natural order, and then by model."""

    def get_model_rows(self, model: str) -> list[EvaluationRow]:
        return [row for row in self.rows if row.model == model]

    def split_by_group(self) -> list[tuple[EvaluationRow, ...]]:
        return [*batched(self.rows, len(self.model_names), strict=False)]

    def to_table(self) -> ResultTable:
        names = [*self.key_names, "score"]
        rows = [(*row.group_keys, row.model, *row.metric_values.values()) for row in self.rows]
        return ResultTable([*names, *self.rows[0].metric_values], rows, len(names))

    def clear_best_thresholds(self, models: set[str]) -> EvaluationResults:
        def clear_row(row: EvaluationRow) -> EvaluationRow:
            nulls = dict.fromkeys(name for name in row.metric_values if name.startswith("best_"))
            return replace(row, metric_values=row.metric_values | nulls)

        rows = [clear_row(row) if row.model in models else row for row in self.rows]
        return replace(self, rows=rows)


def compute_results(
    predictions: Predictions, options: EvaluateOptions, with_curves: bool
) -> EvaluationResults:
    query = _build_query(predictions, options, with_curves)
    if options.limits or len(query.score_names) > 1:
        query.add_coverage_counts()
    dropped_columns = ["auc_difference", "p_value"] if len(query.score_names) == 1 else []
    dropped_columns += ["positives"] if predictions.class_names else []
    table = query.build_table().drop(*dropped_columns)
    sorted_table = table.orderBy(*predictions.group_columns) if predictions.group_columns else table
    spark_rows = sorted_table.limit(MAX_RESULT_ROWS + 1).collect()
    if len(spark_rows) > MAX_RESULT_ROWS:
        raise InputError(
            f"the result has over {MAX_RESULT_ROWS:,} rows, too many for one file. Use fewer "
            "groups, or write the result of sparkauc.evaluate from a job."
        )
    rows, key_count = [], len(predictions.group_columns)
    needs_mixed_groups = predictions.class_names and options.limits
    mixed_groups = _find_mixed_label_groups(predictions) if needs_mixed_groups else set()
    for spark_row in _sort_rows(spark_rows, key_count, query.score_names):
        keys, model = tuple(spark_row[:key_count]), spark_row["score"]
        values = dict(zip(table.columns[key_count + 1 :], spark_row[key_count + 1 :], strict=True))
        arrays = {name: values.pop(name) for name in _ARRAY_COLUMNS if name in values}
        missing_score_count = values.pop("missing_scores", 0) or 0
        class_counts = [values.pop(f"labelled_{name}", 0) for name in ("positives", "negatives")]
        is_mixed = all(class_counts) or repr(keys) in mixed_groups
        rows.append(EvaluationRow(keys, model, values, arrays, missing_score_count, is_mixed))
    _check_any_row_evaluated(rows)
    if options.includes_best_threshold:
        _add_best_thresholds(rows, predictions, options)
    return EvaluationResults(list(predictions.group_columns.values()), query.score_names, rows)


def compute_class_reports(predictions: Predictions) -> dict[str, ResultTable]:
    """Return the per-class metrics of each model, over all groups."""
    assert predictions.class_names
    tables = {}
    for name in predictions.score_columns:
        score, weight = quote_if_needed(name), predictions.weight_column
        report = class_report(predictions.frame, score, LABEL_COLUMN, weight=weight)
        rows = [
            (predictions.class_names[index], *values) for index, *values in sorted(report.collect())
        ]
        tables[name] = ResultTable(report.columns, rows, 1)
    return tables


def _check_any_row_evaluated(rows: list[EvaluationRow]) -> None:
    if any(row.metric_values["rows"] for row in rows):
        return
    model_names = dict.fromkeys(to_printable(row.model) for row in rows if row.missing_score_count)
    cause = f" Scores are missing in {', '.join(model_names)}." if model_names else ""
    scores = "every score" if model_names else "both a score"
    raise InputError(f"no row has {scores} and a label, so there is nothing to evaluate.{cause}")


def _build_query(
    predictions: Predictions, options: EvaluateOptions, with_curves: bool
) -> MultiScoreQuery:
    arguments: dict[str, Any] = {
        "weight_kind": options.weight_kind,
        "beta": 1.0,
        **options.prices,
        "cluster": predictions.cluster_column,
        "group": predictions.cluster_column,
        "threshold": options.threshold,
    }
    scores = [*map(quote_if_needed, predictions.score_columns)]
    query = MultiScoreQuery(
        predictions.frame,
        scores,
        LABEL_COLUMN,
        list(predictions.group_columns),
        predictions.weight_column,
        **_expand_threshold_per_score(predictions, arguments),
    )
    if predictions.class_names:
        query.add_metric_by_name("multiclass_auc")
        query.add_metric("multiclass_logloss", MulticlassLogLossIfProbabilities)
        query.add_metric_by_name("multiclass_f1")
        query.add_metric("accuracy", METRICS["multiclass_f1"], average="micro")
    else:
        _add_binary_metrics(query, predictions, options, with_curves)
    for column, metric in options.metrics.items():
        _check_required_arguments(column, metric, arguments | options.bounds)
        constants = _expand_threshold_per_score(predictions, options.bounds | metric.constants)
        query.add_metric(column, metric.overload, **constants)
    return query


def _expand_threshold_per_score(
    predictions: Predictions, arguments: dict[str, Any]
) -> dict[str, Any]:
    """Return `arguments` with one threshold per score, negated if the score is."""
    if (threshold := arguments.get("threshold")) is None:
        return arguments
    thresholds = [
        -threshold if name in predictions.negated_scores else threshold
        for name in predictions.score_columns
    ]
    return arguments | {"threshold": thresholds}


def _add_binary_metrics(
    query: MultiScoreQuery, predictions: Predictions, options: EvaluateOptions, with_curves: bool
) -> None:
    if options.weight_kind or predictions.cluster_column or not predictions.weight_column:
        add_comparison_metrics(query)
    else:
        query.add_metric_by_name("default")
    if options.threshold is not None:
        query.add_metric("", METRICS["confusion_matrix"], ("tp", "fp", "fn", "tn"))
        for name in ("precision_score", "recall_score", "fbeta_score", "accuracy_score"):
            query.add_metric_by_name(name)
        if options.prices:
            query.add_metric_by_name("roi")
    criteria = {"maximize": options.maximize, **options.bounds}
    if with_curves:
        add_curve_metrics(query, MAX_POINTS, **criteria)
        query.add_metric("calibration", _CalibrationOfAnyScore, strategy="quantile")
        query.add_metric("gains", GainsTable)
    elif options.includes_best_threshold:
        query.add_metric("best", BestPoint, **criteria)


def _check_required_arguments(column: str, metric: MetricSpec, arguments: dict[str, Any]) -> None:
    arguments = arguments | metric.constants
    required = [parameter for parameter in metric.overload.parameters[2:] if not parameter.optional]
    if missing := [parameter for parameter in required if arguments.get(parameter.keyword) is None]:
        example_values = ",".join(str(parameter.example) for parameter in required)
        example = f"--metric '{metric.overload.name}({example_values})'"
        fix = "--cluster COL" if missing[0].type_categories is None else example
        raise InputError(f"{column} requires the argument {missing[0].name}. Give it as in {fix}.")


def _add_best_thresholds(
    rows: list[EvaluationRow], predictions: Predictions, options: EvaluateOptions
) -> None:
    null_points = [[None] * len(BestPoint.result_type)]
    points = [tuple((row.array_values["best"] or null_points)[0]) for row in rows]
    fields_by_column = {"best_profit": "profit", "best_roi": "roi"} if options.prices else {}
    if options.bounds or options.maximize != "profit":
        fields_by_column |= {"best_precision": "precision", "best_recall": "tpr"}
    table = build_threshold_frame(points, BestPoint.result_type)
    for row, point in zip(rows, table.to_dict("records"), strict=True):
        sign = -1 if row.model in predictions.negated_scores else 1
        threshold = FormattedThreshold(sign * point["threshold"] + 0.0)
        threshold.display_text = format_shortest_threshold(
            threshold, sign * point["next_score"], sign < 0
        )
        values = {column: point[field] for column, field in fields_by_column.items()}
        for column, value in {"best_threshold": threshold, **values}.items():
            row.metric_values[column] = None if math.isnan(value) else value


def _find_mixed_label_groups(predictions: Predictions) -> set[str]:
    """Return the `repr` of the keys of each group whose labelled rows differ in class."""
    frame = predictions.frame
    if predictions.weight_column:
        frame = frame.where(parse_number(frame, predictions.weight_column) > 0)
    is_mixed = f"min({LABEL_COLUMN}) < max({LABEL_COLUMN}) AS is_mixed"
    groups = aggregate_by_keys(frame, list(predictions.group_columns), [is_mixed])
    return {repr(tuple(row[:-1])) for row in groups.where(F.col("is_mixed")).collect()}


def _sort_rows(rows: list[Row], key_count: int, models: list[str]) -> list[Row]:
    """Sort by group and then by model. Spark's own order has week 10 before week 2."""
    columns = [build_sort_keys([row[index] for row in rows]) for index in range(key_count)]
    sort_keys = list(zip(*columns, (models.index(row["score"]) for row in rows), strict=True))
    return [rows[index] for index in sorted(range(len(rows)), key=sort_keys.__getitem__)]
