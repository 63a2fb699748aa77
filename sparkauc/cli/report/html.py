"""Renders the report as one self-contained HTML page."""

import argparse
import math
from dataclasses import replace
from importlib import resources
from itertools import batched
from pathlib import PurePath
from typing import Any

from sparkauc.cli.diagnostics import (
    build_comparison_messages,
    describe_worst_groups,
    find_inverted_models,
)
from sparkauc.cli.formats import ResultTable, format_metric_value, to_printable
from sparkauc.cli.options import EvaluateOptions
from sparkauc.cli.predictions import Predictions
from sparkauc.cli.report import plots
from sparkauc.cli.report.descriptions import get_metric_description
from sparkauc.cli.results import EvaluationResults, EvaluationRow
from sparkauc.plotting.render import format_row_threshold
from sparkauc.plotting.series import PlotData, PlotSeries, build_curve_data, negate_thresholds

_MAX_DISPLAYED_GROUPS = 50
# More metric columns than this exceed the width of a printed page.
_MAX_METRIC_COLUMNS = 11
_OBJECTIVE_DESCRIPTIONS = {
    "fbeta": "the best F1, which weighs precision and recall alike",
    "youden": "the widest gap between the shares of positives and of negatives that it chooses",
    "profit": "the most profit",
    "recall": "the highest recall",
    "precision": "the highest precision",
}
_BOUND_DESCRIPTIONS = {
    "min_precision": "a precision of at least",
    "min_recall": "a recall of at least",
    "max_fpr": "a false positive rate of at most",
    "max_predicted_positive": "a number of chosen rows of at most",
}
_WEIGHT_KIND_DESCRIPTIONS = {
    "counts": ", which counts identical rows",
    "sampling": ", which undoes a sampling",
}
_GAINS_COLUMNS = (
    *("tenth", "lowest score", "highest score", "rows", "positives"),
    *("rate", "lift", "cumulative recall", "cumulative lift"),
)


def render_report(
    args: argparse.Namespace,
    options: EvaluateOptions,
    predictions: Predictions,
    overall_results: EvaluationResults,
    group_results: EvaluationResults | None,
    class_reports: dict[str, ResultTable],
) -> str:
    import jinja2  # After `plotting.render`, whose ImportError names the extra that has both.

    inverted_models = find_inverted_models(overall_results)
    messages = build_comparison_messages(overall_results, predictions, inverted_models)
    is_multiclass = bool(predictions.class_names)
    metric_columns = overall_results.rows[0].metric_values
    context: dict[str, Any] = {
        "title": "standard input" if args.path == "-" else PurePath(args.path).name or args.path,
        "messages": [*messages, *predictions.notes],
        "overall_tables": _split_wide_table(overall_results.to_table()),
        "input_descriptions": _describe_inputs(args, options, predictions),
        "group_section": group_results
        and _build_group_section(group_results, overall_results, inverted_models, is_multiclass),
        "metric_descriptions": {name: get_metric_description(name) for name in metric_columns},
        "class_reports": class_reports,
    }
    if is_multiclass:
        class_plots = plots.render_class_plots(predictions)
        context |= {"best_points": [], "gains_tables": {}, "plots": class_plots}
    else:
        context |= _build_binary_context(options, predictions, overall_results, inverted_models)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(
        format_metric=lambda value: "" if value is None else format_metric_value(value),
        printable=to_printable,
    )
    template = resources.files(__package__).joinpath("report.html.j2").read_text("utf-8")
    return environment.from_string(template).render(context)


def _build_binary_context(
    options: EvaluateOptions,
    predictions: Predictions,
    results: EvaluationResults,
    inverted_models: set[str],
) -> dict[str, Any]:
    """Return the template variables of the best thresholds, the gains tables and the plots."""
    curves = _build_curve_series(results, predictions)
    bounds = " and ".join(
        f"{_BOUND_DESCRIPTIONS[name]} {_format_option_value(value)}"
        for name, value in options.bounds.items()
    )
    objective = _OBJECTIVE_DESCRIPTIONS[options.maximize]
    return {
        "best_points": [
            (series, row, format_row_threshold(series, row))
            for series in curves.best_points
            if series.name not in inverted_models
            for row in series.rows.itertuples()
        ],
        "objective": f"{objective}, at {bounds}" if bounds else objective,
        "options": options,
        "gains_tables": {
            row.model: _build_gains_table(row, predictions)
            for row in results.rows
            if row.model not in inverted_models
        },
        "plots": plots.render_curve_plots(curves, results, inverted_models, bool(options.prices)),
    }


def _format_option_value(value: float) -> str:
    return f"{value:,.15g}"


def _describe_inputs(
    args: argparse.Namespace, options: EvaluateOptions, predictions: Predictions
) -> dict[str, str]:
    scores = [
        name + (" (lower means positive)" if name in predictions.negated_scores else "")
        for name in predictions.score_columns
    ]
    label = args.label + (f", with {args.positive} as positive" if args.positive else "")
    weight_kind = _WEIGHT_KIND_DESCRIPTIONS.get(args.weight_kind, "")
    descriptions = {
        "Scores": ", ".join(args.class_scores or scores),
        "Label": label,
        "Rows": f"Those where {args.where}" if args.where else "All",
        "Weight": args.weight + weight_kind if args.weight else "None: every row counts once",
    }
    if args.classes:
        descriptions["Classes"] = ", ".join(args.classes)
    if not predictions.class_names:
        descriptions["Intervals and tests"] = (
            f"Rows with the same {args.cluster} may be alike"
            if predictions.cluster_column
            else "The rows count as independent"
        )
    if options.threshold is not None:
        descriptions["Your threshold"] = repr(options.threshold).removesuffix(".0")
    if options.prices:
        value, cost = map(_format_option_value, options.prices.values())
        descriptions["Prices"] = f"A positive earns {value}, and each chosen row costs {cost}"
    return descriptions


def _build_group_section(
    group_results: EvaluationResults,
    overall_results: EvaluationResults,
    inverted_models: set[str],
    is_multiclass: bool,
) -> dict[str, Any]:
    metric = "multiclass_auc" if is_multiclass else "auc"
    worst_groups = [
        describe_worst_groups(group_results, row, metric)
        for row in overall_results.rows
        if row.model not in inverted_models
    ]
    worst_row_ids = {id(row) for _, rows in worst_groups for row in rows}
    groups = group_results.split_by_group()

    def get_priority(group_index: int) -> tuple[bool, int]:
        rows = groups[group_index]
        return any(id(row) in worst_row_ids for row in rows), rows[0].metric_values["rows"]

    indexes = sorted(range(len(groups)), key=get_priority, reverse=True)[:_MAX_DISPLAYED_GROUPS]
    displayed_rows = [row for index in sorted(indexes) for row in groups[index]]
    displayed_results = replace(group_results, rows=displayed_rows)
    return {
        "messages": [message for message, _ in worst_groups if message],
        "plot": plots.render_group_plot(group_results, displayed_results, metric),
        "tables": _split_wide_table(displayed_results.to_table()),
        "highlighted_indexes": {
            index for index, row in enumerate(displayed_rows) if id(row) in worst_row_ids
        },
        "displayed_count": len(indexes),
        "total_count": len(groups),
    }


def _split_wide_table(table: ResultTable) -> list[ResultTable]:
    """Split the metric columns of `table` evenly into narrower tables. Each repeats the keys."""
    key_count = table.key_column_count
    metric_indexes = range(key_count, len(table.columns))
    table_count = math.ceil(len(metric_indexes) / _MAX_METRIC_COLUMNS)
    tables = []
    for batch in batched(
        metric_indexes, math.ceil(len(metric_indexes) / table_count), strict=False
    ):
        indexes = [*range(key_count), *batch]
        header, *rows = ([row[index] for index in indexes] for row in (table.columns, *table.rows))
        tables.append(ResultTable(header, rows, key_count))
    return tables


def _build_curve_series(results: EvaluationResults, predictions: Predictions) -> PlotData:
    def undo_negation(series_list: list[PlotSeries]) -> list[PlotSeries]:
        return [
            negate_thresholds(series) if series.name in predictions.negated_scores else series
            for series in series_list
        ]

    curves = build_curve_data(
        (row.model, row.metric_values | row.array_values) for row in results.rows
    )
    return PlotData(undo_negation(curves.series), undo_negation(curves.best_points))


def _build_gains_table(row: EvaluationRow, predictions: Predictions) -> ResultTable:
    rows = []
    for decile, min_score, max_score, *values in row.array_values["gains"] or []:
        scores = (
            (0 - max_score, 0 - min_score)
            if row.model in predictions.negated_scores
            else (min_score, max_score)
        )
        rows.append((int(decile), *scores, *values))
    return ResultTable(_GAINS_COLUMNS, rows, 1)
