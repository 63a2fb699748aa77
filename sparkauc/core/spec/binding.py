"""Binds the arguments of a call to the parameters of a metric.

Every interface uses this module. `Argument` is the interface's representation of an argument: a
Catalyst expression, SQL text, a column name or an Arrow array.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.parameters import ConstantParameter, Parameter
from sparkauc.core.spec.registry import resolve_overload
from sparkauc.errors import InputError


@dataclass(frozen=True)
class BoundArguments[Argument]:
    """The arguments of one call, by parameter name."""

    overload: type[Metric]
    columns: dict[str, Argument]
    """The arguments that may differ by row."""
    constants: dict[str, Argument]

    def create_metric(self, evaluate: Callable[[Argument], object]) -> Metric:
        """Instantiate the overload. `evaluate` returns the value of a constant argument."""
        return self.overload(**{name: evaluate(value) for name, value in self.constants.items()})


def bind_arguments[Argument](
    metric_name: str, arguments: Sequence[Argument], get_type_category: Callable[[Argument], str]
) -> BoundArguments[Argument]:
    """Resolve the overload from the types of positional `arguments`, and bind them."""
    overload = resolve_overload(metric_name, [*map(get_type_category, arguments)])
    return bind_to_overload(overload, arguments)


def bind_to_overload[Argument](
    overload: type[Metric], arguments: Sequence[Argument]
) -> BoundArguments[Argument]:
    """Bind positional `arguments`. Optional parameters past their end stay unbound."""
    bound = BoundArguments[Argument](overload, {}, {})
    for parameter, argument in zip(overload.parameters, arguments, strict=False):
        is_constant = isinstance(parameter, ConstantParameter)
        (bound.constants if is_constant else bound.columns)[parameter.name] = argument
    return bound


def bind_keywords[Argument](
    overload: type[Metric], columns: Mapping[str, Argument], constants: Mapping[str, object]
) -> tuple[Metric, dict[str, Argument]]:
    """Bind arguments by the keywords of `evaluate`, and ignore those that `overload` lacks.

    Return the metric, and its column arguments by parameter name.
    """
    bound_columns = {}
    for parameter in overload.parameters:
        if isinstance(parameter, Parameter) and parameter.keyword in columns:
            bound_columns[parameter.name] = columns[parameter.keyword]
        elif not parameter.optional and parameter.keyword not in constants:
            raise InputError(
                f"{overload.name} needs `{parameter.keyword}`, as in {overload.format_signature()}."
            )
    if "weight" in columns and "weight" not in bound_columns:
        raise InputError(
            f"{overload.format_signature()} takes no weight. Evaluate it without `weight`."
        )
    return overload(**constants), bound_columns


def apply_filter[Argument](
    overload: type[Metric],
    arguments: Sequence[Argument],
    nullify: Callable[[Argument], Argument],
    is_foldable: Callable[[Argument], bool] = lambda _: False,
) -> list[Argument]:
    """Return `arguments` for a call with a FILTER clause.

    `nullify` makes an argument NULL in the rows that the clause excludes. Every metric skips a row
    whose first two arguments are NULL, so later ones that are foldable stay as they are.
    """
    return [
        argument
        if isinstance(parameter, ConstantParameter) or (index >= 2 and is_foldable(argument))
        else nullify(argument)
        for index, (parameter, argument) in enumerate(
            zip(overload.parameters, arguments, strict=False)
        )
    ]
