"""The base classes of metrics. A metric has a name, parameters and operators."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

from sparkauc.core.spec.operators import Operator, SortAggregate, SortOperator, SumAggregate
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import ConstantParameter, Parameter
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value

SCALAR_RESULT = "number"
MAP_RESULT = "map of numbers"
# SCALAR_RESULT, MAP_RESULT, or the field names of an array of structs.
type ResultType = str | tuple[str, ...]


class Metric(ABC):
    """A subclass is one overload of a SQL function. An instance binds its constant arguments."""

    name: ClassVar[str]
    description: ClassVar[str]
    """One sentence for reports. Each primary overload has one."""
    parameters: ClassVar[tuple[Parameter | ConstantParameter, ...]]
    result_type: ResultType = SCALAR_RESULT
    larger_is_better: ClassVar[bool | None] = True
    """None for a result that cannot rank models."""

    def __init__(self, **constants: object) -> None:
        self.constants: dict[str, Any] = {
            parameter.name: parameter.parse_value(constants[parameter.name])
            if parameter.name in constants
            else parameter.default
            for parameter in self.parameters
            if isinstance(parameter, ConstantParameter)
        }

    @abstractmethod
    def get_operators(self) -> Sequence[Operator]: ...

    def is_rank_metric(self) -> bool:
        """Return whether an operator sorts the rows, which defines a rank metric in the docs."""
        return any(isinstance(operator, SortOperator) for operator in self.get_operators())

    def get_column_parameters(self, names: Collection[str]) -> list[Parameter]:
        """Return the non-constant parameters that are in `names`, in declaration order."""
        return [
            parameter
            for parameter in self.parameters
            if isinstance(parameter, Parameter) and parameter.name in names
        ]

    @classmethod
    def get_key_index(cls) -> int | None:
        """Return the index of the grouping key parameter, or None if there is none."""
        indices = (
            index
            for index, parameter in enumerate(cls.parameters)
            if parameter.type_categories is None
        )
        return next(indices, None)

    @classmethod
    def format_signature(cls) -> str:
        required = ", ".join(
            parameter.name for parameter in cls.parameters if not parameter.optional
        )
        optional = [f"[, {parameter.name}" for parameter in cls.parameters if parameter.optional]
        return f"{cls.name}({required}{''.join(optional)}{']' * len(optional)})"


class AdditiveMetric(Metric, ABC):
    """A metric whose only operator is a `SumAggregate`."""

    @abstractmethod
    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> V | Mapping[str, V]: ...

    def get_operators(self) -> Sequence[Operator]:
        return [SumAggregate(self.compute_aggregate)]


class RankMetric[State](Metric, SortAggregate[State], ABC):
    """A metric that is itself its only operator, a `SortAggregate`."""

    def get_operators(self) -> Sequence[Operator]:
        return [self]
