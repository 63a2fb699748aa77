"""The properties of an input frame, and the materialization of one that is not repeatable."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession

from sparkauc.execution.config import get_config, get_config_limit
from sparkauc.execution.sql import optimizer_barriers


def get_bin_rows(spark: SparkSession) -> int:
    return get_config_limit(spark, "spark.sparkauc.binRows", 1 << 20)


@dataclass(frozen=True)
class InputProperties:
    """Facts about an input that allow faster plans. The defaults are safe for any input."""

    is_repeatable: bool = False
    """A second scan is cheap, and returns the same rows."""
    is_small: bool = False
    """It is known to fit in one bin, so one task is faster than a shuffle."""
    batch_packer: Callable[[DataFrame], DataFrame] | None = None
    """Serializes rows to one binary column, in which they reach Python faster."""
    is_cold_start: bool = False
    """No large query has been planned yet, so the Python workers may not have started."""
    is_scan: bool = False
    """Its plan has no shuffle."""
    normalized_keys: frozenset[str] = frozenset()
    """The columns that `NormalizedKeys` has already normalized."""

    def with_shuffle(self) -> InputProperties:
        """Return the properties of a frame that is computed from this input through a shuffle."""
        return replace(self, is_scan=False)


# Returns an equivalent frame to read instead, and its properties. It is called only if they matter.
type InputAnalyzer = Callable[[DataFrame], tuple[DataFrame, InputProperties]]


def can_rescan(frame: DataFrame, properties: InputProperties) -> bool:
    """Return whether branches can share `frame`, directly or through `materialize_by_shuffle`."""
    if properties.is_repeatable:
        return True
    return get_config(frame.sparkSession, "spark.sql.exchange.reuse", "true").lower() == "true"


def materialize_by_shuffle(frame: DataFrame, keep_order: bool = False) -> DataFrame:
    """Pass `frame` through a shuffle, which Spark writes once however many branches read it.

    Each partition is shuffled as a whole. If a retried task returns other rows, or another order,
    a reader still gets the rows of one attempt exactly once.
    """
    position_columns = ["spark_partition_id() AS input_partition"]
    if keep_order:
        position_columns.append("monotonically_increasing_id() AS input_position")
    shuffled = frame.selectExpr("*", *position_columns).repartition("input_partition")
    return optimizer_barriers.add_pushdown_barrier(shuffled)


def ensure_repeatable(frame: DataFrame, properties: InputProperties) -> DataFrame:
    return frame if properties.is_repeatable else materialize_by_shuffle(frame)


def restore_input_order(frame: DataFrame) -> DataFrame:
    """Sort the result of `materialize_by_shuffle(..., keep_order=True)` into its input order."""
    return frame.repartitionByRange("input_partition").sortWithinPartitions("input_position")
