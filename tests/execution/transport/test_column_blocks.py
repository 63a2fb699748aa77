"""Column blocks carry every row unchanged, and a wrong sequence of blocks is an error."""

import numpy as np
import pyarrow as pa
import pytest
from samples import SAMPLE_VIEW, explain_plan

from sparkauc.execution.plan.python_tasks import to_batch_schema
from sparkauc.execution.transport import column_blocks
from sparkauc.execution.transport.column_blocks import (
    COLUMN_BLOCK_COLUMN,
    BlockLayout,
    decode_column_blocks,
)
from sparkauc.planner.classic.jvm.block_encoder import encode_column_blocks

COLUMNS = [
    "id",
    "if(id % 7 = 3, NULL, array(0.5D, double('-0.0'), double('inf'))[id % 3] * id) AS score",
    "float(id / 3) AS single",
    "nullif(tinyint(id % 3 - 1), 0Y) AS label",
    "if(id % 5 = 0, NULL, id % 2 = 0) AS flag",
    "smallint(id % 1000 - 500) AS short",
    "hash(id) AS hashed",
    "date_add(date'1500-01-01', int(id % 1000)) AS day",
    "timestamp_micros(nullif(id, 2)) AS time",
    "timestamp_ntz'2020-01-01' AS local_time",
]
BLOCK_ROWS = 8192


def assert_round_trip(frame):
    rows = frame.selectExpr(*COLUMNS)
    schema = to_batch_schema(rows.schema)
    layout = BlockLayout(schema)
    assert layout.block_rows == BLOCK_ROWS
    blocks = encode_column_blocks(rows, layout).toArrow().to_batches()
    actual = pa.Table.from_batches(decode_column_blocks(blocks, schema), schema)
    assert actual.sort_by("id").equals(rows.toArrow().cast(schema).sort_by("id"))


@pytest.mark.parametrize(
    "row_count", [1, 2, BLOCK_ROWS - 1, BLOCK_ROWS, BLOCK_ROWS + 1, 3 * BLOCK_ROWS]
)
def test_round_trip_at_block_boundaries(spark, row_count):
    assert_round_trip(spark.range(0, row_count, 1, 1))


@pytest.mark.parametrize(
    "transform",
    [
        lambda rows: rows.where("id >= 33000 OR id = 5"),
        lambda rows: rows.coalesce(2),
        lambda rows: rows.union(rows).coalesce(1),
        lambda rows: rows.join(rows.where("id % 3 > 0").hint("merge"), "id"),
        lambda rows: rows.orderBy(rows.id.desc()).limit(9000),
    ],
    ids=["empty partitions", "coalesce", "union", "join", "limit"],
)
def test_round_trip_under_other_operators(spark, transform):
    assert_round_trip(transform(spark.range(0, 50_000, 1, 5)))


@pytest.mark.parametrize(
    ("name", "value"), [("wholeStage", "false"), ("factoryMode", "NO_CODEGEN")]
)
def test_round_trip_without_code_generation(spark, override_config, name, value):
    with override_config(f"spark.sql.codegen.{name}", value):
        assert_round_trip(spark.range(0, 20_000, 1, 2))


@pytest.mark.parametrize(
    "headers",
    [
        *([8], [8, None], [16, None, 18], [8, None, 18], [8, 8, None, 10], [8, 1], [4], [0]),
        *([1, None], [None, 1], [1, None, 8], [None, None, 4]),
    ],
)
def test_a_wrong_sequence_raises(monkeypatch, headers):
    """Each number is the header of a block of 8 rows, and None is the value before a tail."""
    monkeypatch.setattr(column_blocks, "_MAX_BLOCK_BYTES", 16)
    schema = pa.schema({"value": pa.int8()})

    def decode(counts):
        values = [
            b"" if count is None else np.int64(count).tobytes() + bytes(16) for count in counts
        ]
        return list(decode_column_blocks([pa.record_batch({COLUMN_BLOCK_COLUMN: values})], schema))

    assert sum(map(len, decode([8, None, 10, 1, 8, None, 8]))) == 10 + 1 + 8
    with pytest.raises(RuntimeError, match="column block"):
        decode(headers)


@pytest.mark.parametrize(
    ("source", "key", "uses_blocks"),
    [
        (SAMPLE_VIEW, "day", True),
        (SAMPLE_VIEW, "string(day)", False),
        (
            f"VALUES {', '.join(f'({index}, {index % 2}, 1)' for index in range(50))} AS t(score, label, day)",
            "day",
            False,
        ),
    ],
    ids=["numbers", "string key", "local table"],
)
def test_queries_use_blocks_for_fixed_width_columns(
    spark, sample, many_bins, source, key, uses_blocks
):
    result = spark.sql(f"SELECT auc(score, label) FROM {source} GROUP BY {key}")
    assert (COLUMN_BLOCK_COLUMN in explain_plan(result)) == uses_blocks
