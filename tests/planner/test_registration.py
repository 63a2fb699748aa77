import subprocess
import sys
import warnings

import pytest

import sparkauc


@pytest.mark.parametrize("planner", [True, False])
def test_register_keeps_a_user_function_and_warns(spark, planner):
    session = spark.newSession()
    session.sql("CREATE TEMPORARY FUNCTION mae(a INT, b INT) RETURNS INT RETURN abs(a - b)")
    with pytest.warns(UserWarning, match="its own function mae, which is kept"):
        sparkauc.register(session, planner=planner)
    assert session.sql("SELECT mae(int(id), 3) FROM range(2)").collect() == [(3,), (2,)]
    assert session.sql("SELECT mse(id, 3) FROM range(2)").collect() == [(6.5,)]


def test_register_replaces_its_own_functions_without_a_warning(spark):
    session = spark.newSession()
    with warnings.catch_warnings(action="error", category=UserWarning):
        for planner in (True, True, False, False, True):
            sparkauc.register(session, planner=planner)
    assert session.sql("SELECT auc(id, id), count(*) FROM range(2)").collect() == [(1.0, 2)]


PROGRAM = """
import contextlib, socket, sparkauc
from pyspark.sql import SparkSession
options = {"spark.ui.enabled": "false", "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
spark = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
stream = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 2).load()
writer = stream.writeStream.foreachBatch(lambda batch, _: print(batch.selectExpr("mae(value, 0)").first()[0]))
sparkauc.register(spark)
writer.trigger(once=True).start().awaitTermination()
with socket.create_connection(("127.0.0.1", spark.sparkContext._gateway._callback_server.port)) as client:
    client.sendall(b"g\\np99\\ne\\n")  # If no token is needed, this drops an object and answers "!yv".
    with contextlib.suppress(ConnectionResetError):
        print(client.recv(100))
"""


@pytest.mark.system
def test_callback_port_needs_the_token_after_foreach_batch():
    process = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith("0.5\n")
    assert "b'!y" not in process.stdout
