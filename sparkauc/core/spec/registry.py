"""The registry of public metrics, which every interface reads, and overload resolution."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.parameters import ConstantParameter, Parameter
from sparkauc.core.spec.type_categories import RATED_ITEM
from sparkauc.errors import InputError

METRICS: dict[str, type[Metric]] = {}
"""Each metric's primary overload, which its name resolves to if argument types are unknown."""
_SECONDARY_OVERLOADS: list[type[Metric]] = []
NAMED_ARGUMENTS_MESSAGE = "arguments go by position, not by name: leave out the `name =>`."
# Names from scikit-learn, MLlib and common usage, for suggestions in error messages.
_SUGGESTIONS_BY_ALIAS = {
    **dict.fromkeys(("f1", "f1_score"), "fbeta_score"),
    **dict.fromkeys(("roc", "roc_auc", "roc_auc_score", "auroc", "areaunderroc"), "auc"),
    **dict.fromkeys(("ap", "pr_auc", "auprc", "areaunderpr"), "average_precision"),
    **{name: f"{name}_score" for name in ("precision", "recall", "accuracy")},
    **{"cross_entropy": "logloss", "ece": "calibration_error", "map": "map_at", "lift": "lift_at"},
}


def register_metric[Overload: type[Metric]](overload: Overload) -> Overload:
    """Register `overload` as the primary overload of a public function."""
    if overload.name in METRICS:
        raise TypeError(
            f"{overload.name} already has a primary overload. "
            f"Decorate {overload.__name__} with @register_overload."
        )
    METRICS[overload.name] = overload
    return overload


def register_overload[Overload: type[Metric]](overload: Overload) -> Overload:
    """Register `overload` as a secondary overload, for arguments of other types."""
    _SECONDARY_OVERLOADS.append(overload)
    return overload


def get_primary_overload(name: str) -> type[Metric]:
    if name in METRICS:
        return METRICS[name]
    suggestions = {metric_name: metric_name for metric_name in METRICS} | _SUGGESTIONS_BY_ALIAS
    if matches := get_close_matches(str(name).lower(), suggestions, n=1):
        hint = f"Did you mean {suggestions[matches[0]]!r}?"
    else:
        hint = f"Choose from {', '.join(METRICS)}."
    raise InputError(f"there is no metric {name!r}. {hint}")


def get_overloads(name: str) -> list[type[Metric]]:
    secondary_overloads = [overload for overload in _SECONDARY_OVERLOADS if overload.name == name]
    return [METRICS[name], *secondary_overloads]


def get_extra_parameters(
    overloads: Sequence[type[Metric]],
) -> dict[str, Parameter | ConstantParameter]:
    """Return the parameters of `overloads` by keyword, except `score`, `label` and `weight`."""
    return {
        parameter.keyword: parameter
        for overload in overloads
        for parameter in overload.parameters
        if parameter.keyword not in ("score", "label", "weight")
    }


def resolve_overload(name: str, type_categories: Sequence[str]) -> type[Metric]:
    """Return the overload of the metric `name` that accepts arguments of `type_categories`."""

    def match_types(overload: type[Metric]) -> list[bool]:
        return [*map(_is_compatible_type, overload.parameters, type_categories, strict=False)]

    overloads, argument_count = get_overloads(name), len(type_categories)
    candidates = [overload for overload in overloads if _accepts_arity(overload, argument_count)]
    if candidates:
        # Lists compare lexicographically, so this prefers the longest prefix of matching types.
        best_candidate = max(candidates, key=match_types)
        matches = match_types(best_candidate)
        if all(matches):
            return best_candidate
        index = matches.index(False)
        reason = _format_type_mismatch(best_candidate.parameters[index], type_categories[index])
    else:
        reason = f"it got {argument_count} {'argument' if argument_count == 1 else 'arguments'}"
    signatures = " or ".join(dict.fromkeys(overload.format_signature() for overload in overloads))
    raise InputError(f"the call must be {signatures}, but {reason}.")


def check_type_categories(overload: type[Metric], type_categories: Mapping[str, str]) -> None:
    """Raise InputError unless `overload` accepts `type_categories`, keyed by parameter name."""
    for parameter in overload.parameters:
        type_category = type_categories.get(parameter.name, "null")
        if isinstance(parameter, Parameter) and not _is_compatible_type(parameter, type_category):
            reason = _format_type_mismatch(parameter, type_category)
            raise InputError(f"in {overload.format_signature()}, {reason}.")


def _accepts_arity(overload: type[Metric], argument_count: int) -> bool:
    required_count = sum(not parameter.optional for parameter in overload.parameters)
    return required_count <= argument_count <= len(overload.parameters)


def _is_compatible_type(parameter: Parameter | ConstantParameter, type_category: str) -> bool:
    accepted = parameter.type_categories
    return type_category == "null" or accepted is None or type_category in accepted


def _format_type_mismatch(parameter: Parameter | ConstantParameter, type_category: str) -> str:
    fix_hint = "Check the order of the arguments"
    if type_category == f"array of {RATED_ITEM}":
        fix_hint = "For the output of ALS, pass its items alone, as in recommendations.item"
    return (
        f"{parameter.name} is of type {type_category} where it must be {parameter.requirement}. "
        f"{fix_hint}"
    )
