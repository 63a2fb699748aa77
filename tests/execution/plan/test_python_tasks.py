"""Arrow batches between the JVM and Python have a bounded size, however large the rows are."""

import pyarrow as pa
import pytest
from pyspark.sql import types as T

from sparkauc.execution.plan.python_tasks import apply_python_task

MEGABYTE = 10**6


@pytest.mark.connect_too
def test_large_rows_arrive_complete_and_ordered_in_small_batches(spark):
    def measure_batches(batches):
        for batch in filter(len, batches):
            sizes = [len(value) for value in batch["data"].to_pylist()]
            yield pa.RecordBatch.from_pydict(
                {"id": batch["id"], "size": sizes, "batch": [sum(sizes)] * len(sizes)}
            )

    rows = spark.range(0, 30, 1, 1).selectExpr("id", f"binary(repeat('x', {MEGABYTE})) AS data")
    output_fields = [T.StructField(name, T.LongType()) for name in ("id", "size", "batch")]
    actual = apply_python_task(
        rows, measure_batches, output_fields, large_binary_columns=["data"]
    ).collect()
    assert [(row.id, row.size) for row in actual] == [(index, MEGABYTE) for index in range(30)]
    assert max(row.batch for row in actual) <= 6 * MEGABYTE
