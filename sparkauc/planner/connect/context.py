"""The session state and the request context of the rewriters."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from sparkauc.execution.sql.udfs import get_finalizer_name

_RETAINED_CHECKPOINTS = 64


class Purpose(Enum):
    """What the server will do with the plan of a request."""

    SCHEMA = auto()
    """Only the names and types of the result matter."""
    PLAN = auto()
    """The plan matters, but is not run now: `explain`, `cache` and comparisons."""
    STORE = auto()
    """The plan becomes a view, which later requests run without a rewrite."""
    EXECUTE = auto()


@dataclass
class SessionState:
    """The planner's state for one Spark Connect session."""

    is_planner_enabled: bool = True
    functions: dict[str, str] = field(default_factory=dict)
    """The metric of each registered SQL name, in lower case."""
    unverified_names: set[str] = field(default_factory=set)
    """Names that a SQL statement may have dropped or redefined."""
    checkpoints: deque[DataFrame] = field(
        default_factory=lambda: deque(maxlen=_RETAINED_CHECKPOINTS)
    )
    """The server keeps a checkpoint only while the client holds its frame."""

    def resolve_function(self, spark: SparkSession, name: str) -> str | None:
        """Return the metric of the SQL function `name`, or None for a user function."""
        name = name.lower()
        if name in self.functions and name in self.unverified_names:
            try:
                class_names = {
                    spark.catalog.getFunction(function).className
                    for function in (name, get_finalizer_name(self.functions[name]))
                }
            except AnalysisException:
                return None
            if len(class_names) > 1:
                return None
        return self.functions.get(name)


@dataclass(frozen=True)
class RewriteContext:
    spark: SparkSession
    state: SessionState
    purpose: Purpose

    def resolve_function(self, name: str) -> str | None:
        return self.state.resolve_function(self.spark, name)
