"""Support for queries without a parallel plan, which fall back to the sequential aggregate."""

import contextlib
import warnings

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from sparkauc.errors import PlannerWarning
from sparkauc.execution.config import get_config

_EXCLUDED_RULES_KEY = "spark.sql.optimizer.excludedRules"
# This rule crashes on two global aggregates when one of them is a Python aggregate.
_MERGE_SUBPLANS_RULE = "org.apache.spark.sql.execution.planmerging.MergeSubplans"


class UnsupportedPlanError(Exception):
    """The query may be valid, but no parallel plan is known to be correct for it."""


def warn_about_fallback(
    problem: str,
    error: Exception,
    outcome: str = "the sequential aggregate is used, with each group on one core",
) -> None:
    cause = (str(error) or repr(error)).strip().splitlines()[0][:300]
    # Python's default filter shows each distinct message once.
    warnings.warn(f"sparkauc: {problem} ({cause}), so {outcome}", PlannerWarning, stacklevel=1)


def prepare_for_python_aggregates(spark: SparkSession) -> None:
    excluded = get_config(spark, _EXCLUDED_RULES_KEY, "")
    if _MERGE_SUBPLANS_RULE not in excluded:
        # A serverless platform rejects the setting, and has its own optimizer rules.
        with contextlib.suppress(PySparkException):
            spark.conf.set(_EXCLUDED_RULES_KEY, f"{excluded},{_MERGE_SUBPLANS_RULE}".lstrip(","))
