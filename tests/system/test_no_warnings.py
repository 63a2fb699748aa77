"""A new process shows every warning, also those of Spark's Python workers."""

import subprocess
import sys

import pytest

PROGRAM = """
import warnings
import sparkauc, sparkauc.functions, sparkauc.ml, sparkauc.plot
from pyspark.sql import SparkSession
options = {"spark.ui.enabled": "false", "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
with warnings.catch_warnings(action="ignore"):  # PySpark warns when it starts, without us too.
    spark = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
sparkauc.register(spark)
spark.sql("SELECT auc(id, id % 2), mrr(array(id), array(1)) FROM range(4)").collect()
sparkauc.plot.roc_curve(spark.range(2), "id", "id")
sparkauc.register(spark, planner=False).sql("SELECT auc(id, id % 2) FROM range(4)").collect()
"""


@pytest.mark.system
def test_import_and_calls_print_no_warning():
    process = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "Warning:" not in process.stderr
