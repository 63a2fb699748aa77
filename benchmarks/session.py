import os
import sys

from pyspark.sql import SparkSession


def create_spark_session(heap="6g", connect=False, ui=False, extra_config=None):
    """Return a session without sparkauc, with default settings except for heap, UI and logging."""
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder
    builder = builder.remote("local[2]") if connect else builder.master("local[2]")
    config = {
        "spark.driver.memory": heap,
        "spark.ui.enabled": str(ui).lower(),
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        **(extra_config or {}),
    }
    return builder.config(map=config).getOrCreate()
