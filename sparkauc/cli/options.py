"""Parses and validates the metric options of `sparkauc evaluate`, before Spark starts."""

import argparse
import re
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, NamedTuple

from sparkauc.cli.class_names import normalize_label
from sparkauc.core.metrics.best_point import CONSTRAINTS, BestPoint
from sparkauc.core.spec.metric import SCALAR_RESULT, Metric
from sparkauc.core.spec.parameters import ConstantParameter
from sparkauc.core.spec.registry import METRICS, get_primary_overload
from sparkauc.errors import InputError

# The result columns that a limit may name and that are not registered metrics.
_BUILTIN_COLUMN_PATTERN = re.compile(
    "rows|skipped|positives|auc_(lower|upper|difference)|p_value|best_.*|[tf][pn]|accuracy"
)


class MetricSpec(NamedTuple):
    """A metric that an option requests, with its constant arguments."""

    overload: type[Metric]
    constants: dict[str, Any]


class MetricLimit(NamedTuple):
    """One --fail-under or --fail-over condition."""

    column: str
    value: float
    is_lower_bound: bool


@dataclass(frozen=True)
class EvaluateOptions:
    """The validated options of `sparkauc evaluate`, other than its input columns."""

    threshold: float | None
    prices: dict[str, float]
    """`click_value` and `impression_cost`, or empty."""
    bounds: dict[str, float]
    maximize: str
    includes_best_threshold: bool
    """Whether the result has the best threshold. The report always does."""
    weight_kind: str | None
    metrics: dict[str, MetricSpec]
    """By the name of their result column."""
    limits: list[MetricLimit]


def parse_evaluate_options(args: argparse.Namespace) -> EvaluateOptions:
    cost = args.impression_cost if args.cpm is None else args.cpm / 1000
    if (args.click_value is None) != (cost is None):
        raise InputError("--click-value must be given together with --impression-cost or --cpm.")
    if len({*map(normalize_label, args.classes)} - {""}) < len(args.classes):
        classes = ",".join(args.classes)
        raise InputError(f"--classes must be distinct, non-empty labels, but got {classes}.")
    if args.weight_kind and not args.weight:
        raise InputError("--weight-kind requires --weight.")
    if args.maximize == "profit" and cost is None:
        raise InputError("--maximize profit needs --click-value, and --impression-cost or --cpm.")
    prices = {} if cost is None else {"click_value": args.click_value, "impression_cost": cost}
    bounds = {constraint.name: getattr(args, constraint.name) for constraint in CONSTRAINTS}
    bounds = {name: value for name, value in bounds.items() if value is not None}
    maximize = args.maximize or _get_default_objective(prices, bounds)
    BestPoint(maximize=maximize, **bounds, **prices)  # The constructor validates the values.
    limits = [_parse_limit(text, is_lower_bound=True) for text in args.fail_under]
    limits += [_parse_limit(text, is_lower_bound=False) for text in args.fail_over]
    names = [*map(_normalize_metric_name, args.metric)]
    names += filterfalse(_BUILTIN_COLUMN_PATTERN.fullmatch, (limit.column for limit in limits))
    return EvaluateOptions(
        threshold=args.threshold,
        prices=prices,
        bounds=bounds,
        maximize=maximize,
        includes_best_threshold=bool(prices or bounds or args.maximize),
        weight_kind=args.weight_kind,
        metrics={name: _parse_metric(name) for name in names},
        limits=limits,
    )


def _get_default_objective(prices: dict[str, float], bounds: dict[str, float]) -> str:
    if prices:
        return "profit"
    if not bounds:
        return "fbeta"
    return "precision" if set(bounds) == {"min_recall"} else "recall"


def _normalize_metric_name(text: str) -> str:
    return re.sub(r"""[\s'"]""", "", text).lower()


def _parse_metric(column: str) -> MetricSpec:
    """Parse a metric's name with optional constants, such as lift_at(0.1)."""
    name, _, arguments_text = column.removesuffix(")").partition("(")
    overload = get_primary_overload(name)
    takes_score = any(map(_is_numeric_score, overload.parameters[:1]))
    if overload.result_type != SCALAR_RESULT or not takes_score:
        raise InputError(
            f"{name} is not a scalar metric of a score and a label. Use `sparkauc sql`."
        )
    parameters = [
        parameter
        for parameter in overload.parameters[2:]
        if parameter.name != "weight" and parameter.type_categories is not None
    ]
    texts = arguments_text.split(",") if arguments_text else []
    if len(texts) > len(parameters):
        names = ", ".join(parameter.name for parameter in parameters) or "no arguments"
        raise InputError(f"{name} takes {names} in parentheses, but got {arguments_text}.")
    constants = {}
    for parameter, text in zip(parameters, texts, strict=False):
        constant = (
            parameter
            if isinstance(parameter, ConstantParameter)
            else ConstantParameter(
                parameter.name, parameter.requirement, parameter.validator or bool
            )
        )
        constants[parameter.keyword] = constant.parse_value(text)
    return MetricSpec(overload, constants)


def _is_numeric_score(parameter: Any) -> bool:
    return parameter.keyword == "score" and parameter.validator is not None


def _parse_limit(text: str, is_lower_bound: bool) -> MetricLimit:
    option, opposite_option = ("--fail-under", "--fail-over")[:: 1 if is_lower_bound else -1]
    name, _, value = _normalize_metric_name(text).rpartition("=")
    if not name or not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", value):
        raise InputError(f"{option} must be METRIC=VALUE, as in auc=0.75, but got {text!r}.")
    metric = METRICS.get(name.partition("(")[0])
    if metric and metric.larger_is_better is (not is_lower_bound):
        direction = "lower" if is_lower_bound else "higher"
        raise InputError(
            f"a {direction} {name} is better, so use {opposite_option} {name}={value}."
        )
    return MetricLimit(name, float(value), is_lower_bound)
