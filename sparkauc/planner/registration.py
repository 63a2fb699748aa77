"""Registers the metrics in a session, with the classic planner or the Spark Connect planner."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from weakref import WeakKeyDictionary

from pyspark.sql import Column, SparkSession

from sparkauc.core.spec.registry import METRICS
from sparkauc.execution.config import is_connect
from sparkauc.execution.sql.udfs import (
    create_aggregate_udf,
    create_finalizer_udf,
    get_finalizer_name,
)
from sparkauc.planner.classic.rule import PLANNER_ENABLED_KEY, install_planner
from sparkauc.planner.connect.context import SessionState
from sparkauc.planner.connect.interceptor import get_session_state
from sparkauc.planner.connect.size_limits import BUFFERED_ROWS_FUNCTION, create_buffered_rows_udf
from sparkauc.planner.fallback import prepare_for_python_aggregates, warn_about_fallback
lazy from sparkauc.planner.classic.jvm.api_errors import JVM_API_ERRORS

_INSTALL_FAILURE_MESSAGE = "the planner cannot be installed"
# The names of sparkauc's Python aggregates, which the catalog cannot distinguish from user UDFs.
_python_aggregate_names: WeakKeyDictionary[SparkSession, set[str]] = WeakKeyDictionary()


def register_functions(spark: SparkSession, prefix: str, use_planner: bool) -> None:
    """Register each metric as a SQL function whose name starts with `prefix`."""
    function_rows = spark.sql("SHOW USER FUNCTIONS").collect()
    existing_names = {row[0].rpartition(".")[2].lower() for row in function_rows}
    metrics_by_name = {(prefix + metric).lower(): metric for metric in METRICS}
    register = _register_remote if is_connect(spark) else _register_classic
    if not register(spark, metrics_by_name, existing_names, use_planner):
        prepare_for_python_aggregates(spark)


def _register_remote(
    spark: SparkSession,
    metrics_by_name: dict[str, str],
    existing_names: set[str],
    use_planner: bool,
) -> bool:
    """Return whether the planner is enabled. `existing_names` were registered before this call."""
    try:
        state = get_session_state(spark)
    except AttributeError as error:
        warn_about_fallback(_INSTALL_FAILURE_MESSAGE, error)
        state, use_planner = SessionState(), False
    state.is_planner_enabled = use_planner
    metrics_by_name = _exclude_user_functions(
        metrics_by_name, existing_names, lambda name: bool(state.resolve_function(spark, name))
    )
    _register_python_aggregates(spark, metrics_by_name, existing_names)
    finalizers = {get_finalizer_name(metric): metric for metric in METRICS}
    for name in finalizers.keys() - existing_names:
        spark.udf.register(name, create_finalizer_udf(finalizers[name]))
    if BUFFERED_ROWS_FUNCTION not in existing_names:
        spark.udf.register(BUFFERED_ROWS_FUNCTION, create_buffered_rows_udf())
    state.functions |= metrics_by_name
    return use_planner


def _register_classic(
    spark: SparkSession,
    metrics_by_name: dict[str, str],
    existing_names: set[str],
    use_planner: bool,
) -> bool:
    """Return whether the planner is enabled. `existing_names` were registered before this call."""
    python_names = _python_aggregate_names.setdefault(spark, set())
    python_names &= existing_names

    def is_metric_function(name: str) -> bool:
        return (
            name in python_names or spark.catalog.getFunction(name).className == "SparkaucFunction"
        )

    metrics_by_name = _exclude_user_functions(metrics_by_name, existing_names, is_metric_function)
    if use_planner:
        try:
            spark.conf.unset(PLANNER_ENABLED_KEY)
            planner = install_planner(spark)
            for name, metric in metrics_by_name.items():
                planner.register_metric(spark, metric, name)
        except JVM_API_ERRORS as error:
            warn_about_fallback(_INSTALL_FAILURE_MESSAGE, error)
        else:
            python_names.difference_update(metrics_by_name)
            return True
    else:
        spark.conf.set(PLANNER_ENABLED_KEY, "false")
    _register_python_aggregates(spark, metrics_by_name, python_names)
    python_names.update(metrics_by_name)
    return False


def _exclude_user_functions(
    metrics_by_name: dict[str, str],
    existing_names: set[str],
    is_metric_function: Callable[[str], bool],
) -> dict[str, str]:
    """Return `metrics_by_name` without the names of the user's temporary or permanent functions."""
    conflicts = [
        name for name in metrics_by_name if name in existing_names and not is_metric_function(name)
    ]
    if conflicts:
        warnings.warn(
            f"sparkauc: the session has its own function {', '.join(conflicts)}, which is kept. "
            "For sparkauc's, drop that function first, or pass register a prefix such as 'sa_'.",
            stacklevel=5,
        )
    return {name: metric for name, metric in metrics_by_name.items() if name not in conflicts}


def _register_python_aggregates(
    spark: SparkSession, metrics_by_name: Mapping[str, str], registered_names: set[str]
) -> None:
    for name in metrics_by_name.keys() - registered_names:
        spark.udf.register(name, create_aggregate_udf(metrics_by_name[name]))


def call_function(spark: SparkSession, metric: str, arguments: Sequence[Column]) -> Column:
    """Return an aggregate Column that calls `metric` with `arguments`."""
    expected_errors = AttributeError if is_connect(spark) else JVM_API_ERRORS
    try:
        if not is_connect(spark):
            return install_planner(spark).create_column(spark, metric, arguments)
        get_session_state(spark)
    except expected_errors as error:
        warn_about_fallback(_INSTALL_FAILURE_MESSAGE, error)
        prepare_for_python_aggregates(spark)
    return create_aggregate_udf(metric)(*arguments)
