import pyarrow as pa

from sparkauc.execution.worker.task_runner import wrap_task


def test_large_output_batch_is_split():
    large = pa.RecordBatch.from_pydict({"number": range(3_000_000)})
    batches = list(wrap_task(lambda _: [large], False, None)([]))
    assert pa.Table.from_batches(batches) == pa.Table.from_batches([large])
    assert max(batch.nbytes for batch in batches) <= 6_000_000
