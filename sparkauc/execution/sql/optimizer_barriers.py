"""Plan constructs that constrain Spark's optimizer, each with its reason and its benefit.

Most rely on one fact: Spark moves no operator past a non-deterministic expression, and
`spark_partition_id()` is the cheapest of those.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_NONDETERMINISTIC_FALSE = "spark_partition_id() < 0"
_FIRST_ROW_OF_TASK = f"monotonically_increasing_id() % {1 << 33} = 0"


def add_validation_barrier(frame: DataFrame, checks: str) -> DataFrame:
    """Evaluate `checks`, SQL that is true or raises, on exactly the rows of `frame`.

    Reason: an ordinary filter may be pushed below a join, and reject rows that the join drops.
    Benefit: Spark compiles a filter into the scan's own loop, which keeps the additive metrics
    close to the speed of hand-written SQL.
    """
    return frame.where(f"{_NONDETERMINISTIC_FALSE} OR {checks}")


def add_pushdown_barrier(shuffled: DataFrame) -> DataFrame:
    """Keep the plan of `shuffled` identical in every branch that reads it.

    Reason: Spark reuses only identical exchanges, and would push each branch's column pruning and
    filters below this one. The filter references every column, and nothing is pushed past it.
    Benefit: a UDF or a database query runs once, and all branches read the same rows.
    """
    reads_all_columns = "get(array(struct(*)), spark_partition_id()) IS NULL"
    return shuffled.where(f"NOT {_NONDETERMINISTIC_FALSE} OR {reads_all_columns}")


def preserve_sort_order(frame: DataFrame) -> DataFrame:
    """Keep the sort at the top of `frame`.

    Reason: Spark eliminates a sort directly below a join.
    Benefit: one task runs a sort's reduce and the next sort's map, which saves a shuffle.
    """
    return frame.where(f"NOT {_NONDETERMINISTIC_FALSE}")


def broadcast_to_first_rows(
    frame: DataFrame, single_row: DataFrame, column: str, is_scan: bool
) -> DataFrame:
    """Add `column` of `single_row` to each task's first row of `frame`, and NULL to the others.

    Reason: a Python function receives only columns. Rows are numbered after the join, since before
    it Spark would number a local table on the driver, as one task's. Under a cross join Spark reads
    a shuffle in tasks of 1 MB, so unless `is_scan` the join has a key, always 0. A scan has none,
    because a key costs a page of the heap, 32 MB or more, until the frame is released.
    Benefit: bin boundaries need no job at planning time, so results stay lazy and work on Connect.
    """
    first_row_value = f"if({_FIRST_ROW_OF_TASK}, {column}, NULL) AS {column}"
    if is_scan:
        return frame.crossJoin(F.broadcast(single_row)).selectExpr(*frame.columns, first_row_value)
    join_key = f"int({_NONDETERMINISTIC_FALSE}) AS zero"
    left, right = frame.selectExpr("*", join_key), single_row.selectExpr("*", join_key)
    return left.join(F.broadcast(right), "zero").selectExpr(*frame.columns, first_row_value)


def gate_on_nonempty(frame: DataFrame, probe: DataFrame) -> DataFrame:
    """Return `frame` if `probe` has a row, else no rows.

    Reason: Spark would scan `frame` at once. This makes it wait, and eliminate an empty join.
    Benefit: string keys that are all short need one scan less, which is a fifth of the time.
    """
    return frame.crossJoin(F.broadcast(probe.select().limit(1)))


def disable_broadcast(table: DataFrame) -> DataFrame:
    """Make a join with `table` a sort-merge join.

    Reason: Spark estimates a table of keys from compressed files, up to a thousand times too low.
    Benefit: long keys fit in the default heap.
    """
    return table.hint("merge")
