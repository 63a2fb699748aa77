import pytest

from sparkauc.execution.plan.python_tasks import apply_python_task
from sparkauc.execution.worker.task_runner import forward_batches


@pytest.mark.parametrize("row", [(None, b"", [], 1), ("a", None, [None, ""], None)])
def test_empty_buffers_round_trip_under_lz4(spark, override_config, row):
    frame = spark.createDataFrame([row], "text string, data binary, items array<string>, id long")
    with override_config("spark.sql.execution.arrow.compression.codec", "lz4"):
        actual = apply_python_task(frame, forward_batches, frame.schema.fields).collect()
    assert actual == [row]
