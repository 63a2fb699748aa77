import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from sparkauc.execution.transport import preamble


@given(data=st.binary(max_size=40), batch_rows=st.integers(1, 20))
def test_data_and_rows_round_trip_at_any_batch_size(data, batch_rows):
    rows = [0.5, None, preamble.MAGIC_NUMBER]
    batches = pa.table({"score": preamble.to_doubles(data) + rows}).to_batches(batch_rows)
    decoded, remaining_batches = preamble.read_preamble(batches, "score")
    assert decoded == data
    assert [value for batch in remaining_batches for value in batch["score"].to_pylist()] == rows


def test_missing_preamble_is_detected():
    assert preamble.read_preamble(pa.table({"score": [0.5, 0.0]}).to_batches(), "score")[0] is None
