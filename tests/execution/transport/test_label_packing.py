import numpy as np
import pyarrow as pa
import pytest

from sparkauc.execution.plan.python_tasks import apply_projections
from sparkauc.execution.transport.label_packing import (
    MAX_SCALABLE_MAGNITUDE,
    build_label_packing,
    unpack_labels,
)

MAGNITUDES = [
    0.0,
    5e-324,
    1e-200,
    1e-9,
    0.1,
    1.0,
    2.0,
    3.0,
    4.0,
    5.0,
    6.0,
    7.0,
    1e200,
    1.7e308,
    np.inf,
]
LIMITS = [
    np.nextafter(limit, direction)
    for limit in (MAX_SCALABLE_MAGNITUDE, 1 / MAX_SCALABLE_MAGNITUDE)
    for direction in (0, limit, np.inf)
]


@pytest.mark.parametrize("batch_rows", [1, 3, 1000])
def test_every_score_and_label_round_trips(spark, batch_rows):
    scores = [
        None,
        *(float(sign * magnitude) for magnitude in MAGNITUDES + LIMITS for sign in (1, -1)),
    ]
    rows = [(index, score, label) for index, score in enumerate(scores) for label in (-1, 0, 1)]
    frame = spark.createDataFrame(rows, "key int, s double, y tinyint")
    packed_frame = apply_projections(frame, build_label_packing(frame.columns, "s", "y"))
    packed = pa.Table.from_pylist([row.asDict() for row in packed_frame.collect()])
    assert packed.column_names == ["key", "s"]
    with np.errstate(all="ignore"):
        table = pa.Table.from_batches(unpack_labels(packed.to_batches(batch_rows), "s", "y"))
    actual = [(row["key"], row["s"], row["y"]) for row in table.to_pylist()]
    assert [row[:2] for row in actual[:3]] == [(0, None)] * 3
    assert actual[3:] == rows[3:]
