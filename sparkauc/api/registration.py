"""The aggregates as SQL functions and as Columns."""

from pyspark.sql import Column, SparkSession

from sparkauc.api.query import ColumnOrNumber, to_column
from sparkauc.execution.code_archive import distribute_package
from sparkauc.planner.registration import call_function, register_functions


def register(spark: SparkSession, *, prefix: str = "", planner: bool = True) -> SparkSession:
    """Register every metric as a SQL function of ``spark``, and install the planner.

    It is safe to call more than once.

    Parameters
    ----------
    spark : SparkSession
    prefix : str
        The prefix of each name: with ``"sa_"`` the functions are ``sa_auc``, ``sa_logloss``, ...
    planner : bool
        If False, the sequential aggregates are used, which compute each group on one core.

    Returns
    -------
    SparkSession
        The same session.

    Examples
    --------
    >>> sparkauc.register(spark).sql("SELECT auc(prob, label) FROM predictions").first()[0]
    0.8333333333333334
    """
    distribute_package(spark)
    register_functions(spark, prefix, planner)
    return spark


def build_aggregate_column(name: str, *arguments: ColumnOrNumber | None) -> Column:
    """Return a call of the metric `name`. Omitted optional `arguments` are None."""
    spark = SparkSession.active()
    distribute_package(spark)
    call_arguments = list(arguments)
    while call_arguments and call_arguments[-1] is None:
        call_arguments.pop()
    return call_function(spark, name, [*map(to_column, call_arguments)])
