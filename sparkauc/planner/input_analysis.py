"""Analyzes the input of a DataFrame function with the planner that fits its session."""

from pyspark.errors import SparkRuntimeException
from pyspark.sql import DataFrame

from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect
from sparkauc.execution.plan.inputs import InputProperties
from sparkauc.planner.classic.input_analysis import inspect_classic_frame
from sparkauc.planner.connect.input_analysis import analyze_input
from sparkauc.planner.connect.interceptor import get_session_state
from sparkauc.planner.fallback import UnsupportedPlanError, warn_about_fallback
lazy from sparkauc.planner.classic.jvm.api_errors import JVM_API_ERRORS


def inspect_frame(frame: DataFrame) -> tuple[DataFrame, InputProperties]:
    """Return a frame with the rows of `frame` for the engine to read, and its properties."""
    is_remote = is_connect(frame.sparkSession)
    expected_errors = (
        (UnsupportedPlanError, AttributeError) if is_remote else (*JVM_API_ERRORS, RecursionError)
    )
    try:
        return _inspect_remote(frame) if is_remote else inspect_classic_frame(frame)
    except InputError, SparkRuntimeException:  # The optimizer evaluates local relations.
        raise
    except expected_errors as error:
        warn_about_fallback("the input cannot be inspected", error, "it needs one more shuffle")
        return frame, InputProperties()


def _inspect_remote(frame: DataFrame) -> tuple[DataFrame, InputProperties]:
    get_session_state(frame.sparkSession)  # The interceptor resolves the checkpoint hint.
    return analyze_input(frame).prepare_frame(frame)
