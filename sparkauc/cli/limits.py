"""Checks the results against --fail-under and --fail-over."""

import math

from sparkauc.api.number_format import format_number
from sparkauc.cli.diagnostics import format_group_name
from sparkauc.cli.formats import to_printable
from sparkauc.cli.options import MetricLimit
from sparkauc.cli.results import EvaluationResults, EvaluationRow
from sparkauc.errors import InputError


def list_violations(results: EvaluationResults, limits: list[MetricLimit]) -> list[str]:
    """Return a message for each violation of `limits`.

    A group with one class is exempt where the metric is undefined, unless all groups are.
    """
    messages = []
    for limit in limits:
        if limit.column not in results.rows[0].metric_values:
            columns = ", ".join(results.rows[0].metric_values)
            raise InputError(f"the result has no {limit.column} to check. It has {columns}.")
        # The first model is the baseline, so its comparison columns are NULL.
        is_comparison = limit.column in ("auc_difference", "p_value")
        for model in results.model_names[1:] if is_comparison else results.model_names:
            messages += _check_limit(results, model, limit)
    for model in results.model_names if limits else ():
        if rows := [row for row in results.get_model_rows(model) if row.missing_score_count]:
            missing_score_count = sum(row.missing_score_count for row in rows)
            messages.append(
                f"{to_printable(model)} lacks a score in {missing_score_count:,} "
                f"rows that another model scored{_describe_groups(results, rows)}."
            )
    return messages


def _check_limit(results: EvaluationResults, model: str, limit: MetricLimit) -> list[str]:
    def is_defined(row: EvaluationRow) -> bool:
        value = row.metric_values[limit.column]
        return value is not None and not math.isnan(value)

    subject, rows = f"{limit.column} of {to_printable(model)} is", results.get_model_rows(model)
    if not (defined_rows := [*filter(is_defined, rows)]):
        return [f"{subject} undefined, so it does not meet {limit.value:g}."]
    messages = []
    select_worst = min if limit.is_lower_bound else max
    worst_row = select_worst(defined_rows, key=lambda row: row.metric_values[limit.column])
    value = worst_row.metric_values[limit.column]
    if value < limit.value if limit.is_lower_bound else value > limit.value:
        value_text = format_number(value)
        if float(value_text.replace(",", "")) == limit.value:  # Rounding hides the violation.
            value_text = str(value)
        relation = "under" if limit.is_lower_bound else "over"
        group_text = _describe_groups(results, [worst_row])
        messages.append(f"{subject} {value_text}{group_text}, which is {relation} {limit.value:g}.")
    if undefined_rows := [row for row in rows if row.has_multiple_classes and not is_defined(row)]:
        group_text = _describe_groups(results, undefined_rows)
        messages.append(f"{subject} undefined{group_text}, so it does not meet {limit.value:g}.")
    return messages


def _describe_groups(results: EvaluationResults, rows: list[EvaluationRow]) -> str:
    """Return the name of the first group and the count of the others, or "" without --by."""
    suffix = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f" for {format_group_name(results, rows[0])}{suffix}" if results.key_names else ""
