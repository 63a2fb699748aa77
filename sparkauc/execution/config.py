"""Reads the session's configuration, also on platforms that restrict access to it."""

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from sparkauc.core.spec.parameters import ConstantParameter


def get_config(spark: SparkSession, name: str, default: str) -> str:
    """Return the option `name`, or `default` if it is unset or the platform hides it.

    Serverless platforms reject options that are not on their allowlist, so users cannot set them.
    """
    try:
        value = spark.conf.get(name, None)
    except PySparkException as error:
        if not (error.getCondition() or "").startswith("CONFIG_NOT_AVAILABLE"):
            raise
        value = None
    return default if value is None else value


def get_config_limit(spark: SparkSession, name: str, default: int) -> int:
    """Return the setting `name`, which must be a positive integer."""
    parameter = ConstantParameter(name, "a whole number above 0", lambda limit: limit > 0, int)
    return int(parameter.parse_value(get_config(spark, name, str(default))))


def is_connect(spark: SparkSession) -> bool:
    return any(base.__module__.startswith("pyspark.sql.connect") for base in type(spark).__mro__)
