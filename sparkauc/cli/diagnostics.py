"""Messages that interpret the results: model comparisons, inverted scores and worst groups."""

import math
import shlex
import unicodedata

from sparkauc.api.number_format import format_number
from sparkauc.cli.formats import to_printable
from sparkauc.cli.predictions import Predictions
from sparkauc.cli.results import EvaluationResults, EvaluationRow

_SIGNIFICANCE_LEVEL = 0.05
_MAX_COMPARISON_MESSAGES = 10
_MAX_WORST_GROUPS = 3
# Without a confidence interval, a model is inverted if its AUC is below 0.5 by this margin.
_INVERSION_MARGIN = 0.05


def format_group_name(results: EvaluationResults, row: EvaluationRow) -> str:
    pairs = zip(results.key_names, row.group_keys, strict=True)
    return ", ".join(f"{to_printable(name)} {to_printable(key)}" for name, key in pairs)


def describe_near_duplicate_keys(results: EvaluationResults) -> list[str]:
    """Return a note for each key column with two values that are equal after normalization."""
    notes = []
    for key_index, name in enumerate(results.key_names):
        keys = (row.group_keys[key_index] for row in results.rows)
        first_spellings: dict[str, str] = {}
        for text in dict.fromkeys(key for key in keys if isinstance(key, str)):
            normalized = unicodedata.normalize("NFKC", text).casefold().strip(" .")
            if (first_spelling := first_spellings.setdefault(normalized, text)) != text:
                notes.append(
                    f"{to_printable(name)} has both {first_spelling!r} and {text!r}, which count "
                    "as different groups. If they are one, write them alike."
                )
                break
    return notes


def describe_missing_scores(results: EvaluationResults) -> list[str]:
    """Return a note for each model that lacks scores which another model has."""
    row_counts = {
        model: sum(row.missing_score_count for row in results.get_model_rows(model))
        for model in results.model_names
    }
    return [
        f"{to_printable(model)} lacks a score in {row_count:,} rows that another model scored. "
        "Those rows are skipped for every model."
        for model, row_count in row_counts.items()
        if row_count
    ]


def is_model_inverted(rows: list[EvaluationRow]) -> bool:
    """Return whether the row-weighted mean AUC of `rows` is significantly below 0.5."""
    groups = [row.metric_values for row in rows if row.metric_values.get("auc") is not None]
    groups = [group for group in groups if group.get("auc_upper", 0) is not None]
    if not (row_count := sum(group["rows"] for group in groups)):
        return False
    mean_auc = sum(group["rows"] * group["auc"] for group in groups) / row_count
    if "auc_upper" not in groups[0]:
        return bool(mean_auc + _INVERSION_MARGIN < 0.5)
    margins = (group["rows"] * (group["auc_upper"] - group["auc"]) for group in groups)
    return bool(mean_auc + math.hypot(*margins) / row_count < 0.5)


def find_inverted_models(results: EvaluationResults) -> set[str]:
    return {
        model for model in results.model_names if is_model_inverted(results.get_model_rows(model))
    }


def build_comparison_messages(
    results: EvaluationResults, predictions: Predictions, inverted_models: set[str]
) -> list[str]:
    messages = [
        _describe_inverted_model(model, predictions)
        for model in results.model_names
        if model in inverted_models
    ]
    pairs = [
        (row, baseline)
        for baseline, *other_rows in results.split_by_group()
        for row in other_rows
        if "p_value" in row.metric_values and not {baseline.model, row.model} & inverted_models
    ]
    pairs.sort(key=lambda pair: -pair[0].metric_values["rows"])
    is_clustered = bool(predictions.cluster_column)
    for row, baseline in pairs[:_MAX_COMPARISON_MESSAGES]:
        message = _describe_comparison(row, baseline, is_clustered)
        group_name = format_group_name(results, row)
        messages.append(f"For {group_name}: {message}" if group_name else message)
    if len(pairs) > _MAX_COMPARISON_MESSAGES:
        messages.append(f"These are the largest groups; the result has all {len(pairs):,} tests.")
    if len(pairs) > 1:
        messages.append("Among several tests, about one in twenty looks significant by chance.")
    if not is_clustered and any(row.metric_values["p_value"] is not None for row, _ in pairs):
        messages[-1] += " This assumes independent rows: if users repeat, name them with --cluster."
    return messages


def _describe_inverted_model(model: str, predictions: Predictions) -> str:
    option = "--lower-is-positive"
    option += f" {shlex.quote(to_printable(model))}" if len(predictions.score_columns) > 1 else ""
    fix = f"If a lower score means a positive, add {option}; otherwise check the label."
    if model in predictions.negated_scores:
        fix = "Do not give --lower-is-positive for it, or check the label."
    return f"{to_printable(model)} runs backwards: its AUC is clearly below 0.5. {fix}"


def _describe_comparison(row: EvaluationRow, baseline: EvaluationRow, is_clustered: bool) -> str:
    model, baseline_model = to_printable(row.model), to_printable(baseline.model)
    difference, p_value = row.metric_values["auc_difference"], row.metric_values["p_value"]
    for name, model_row in ((model, row), (baseline_model, baseline)):
        if is_model_inverted([model_row]):
            return f"{name} runs backwards here, so the models are not compared."
    if difference is None or p_value is None:
        units = "clusters" if is_clustered else "rows"
        cause = f"there are too few {units}, or no variance"
        return f"{model} cannot be tested against {baseline_model}: {cause}."
    p_value_text = "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
    if p_value >= _SIGNIFICANCE_LEVEL:
        return (
            f"The difference between {model} and {baseline_model} is not significant: "
            f"an AUC gap of {abs(difference):.3g} could be chance ({p_value_text})."
        )
    better, worse = (model, baseline_model) if difference > 0 else (baseline_model, model)
    return (
        f"{better} ranks better than {worse}, and the difference is significant: "
        f"its AUC is higher by {abs(difference):.3g} ({p_value_text})."
    )


def describe_worst_groups(
    results: EvaluationResults, overall_row: EvaluationRow, metric: str
) -> tuple[str, list[EvaluationRow]]:
    """Return a message on the worst groups of `overall_row.model`, and their rows.

    Groups are sorted by their upper confidence bound, so that noise does not rank small ones first.
    """
    sort_column = "auc_upper" if "auc_upper" in overall_row.metric_values else metric
    overall_value = overall_row.metric_values[metric]
    rows = [
        row
        for row in results.get_model_rows(overall_row.model)
        if overall_value is not None
        and row.metric_values[sort_column] is not None
        and row.metric_values[metric] < overall_value
    ]
    rows = sorted(rows, key=lambda row: row.metric_values[sort_column])[:_MAX_WORST_GROUPS]
    if not rows:
        return "", []

    def describe_group(row: EvaluationRow) -> str:
        is_insignificant = sort_column != metric and row.metric_values[sort_column] >= overall_value
        note = ", perhaps by chance" if is_insignificant else ""
        value_text = format_number(row.metric_values[metric])
        return f"{format_group_name(results, row)} ({value_text}{note})"

    message = (
        f"{to_printable(overall_row.model)} has an AUC of {format_number(overall_value)} overall, "
        f"and is weakest for {'; '.join(map(describe_group, rows))}."
    )
    return message, rows
