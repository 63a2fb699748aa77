"""A GROUP BY whose output does not depend on the session's configuration."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def aggregate_by_keys(
    frame: DataFrame, keys: Sequence[str], aggregates: Sequence[Column | str]
) -> DataFrame:
    """Return `keys` and `aggregates`, each of which is a Column or SQL with an alias.

    With `spark.sql.retainGroupColumns` off, `groupBy` alone would omit the keys.
    """
    columns = [F.expr(column) if isinstance(column, str) else column for column in aggregates]
    if not keys:
        return frame.agg(*columns)
    aliases = [f"{key}_retained" for key in keys]
    key_copies = [F.col(key).alias(alias) for key, alias in zip(keys, aliases, strict=True)]
    result = frame.groupBy(*keys).agg(*key_copies, *columns)
    aggregate_names = result.columns[len(result.columns) - len(columns) :]
    return result.select(*aliases, *aggregate_names).toDF(*keys, *aggregate_names)
