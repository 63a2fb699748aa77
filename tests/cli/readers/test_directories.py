"""Every committed data file under a path is read once, with its own schema."""

import io
import shutil
from datetime import datetime

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from sparkauc.cli.readers.tables import read_table

pytestmark = pytest.mark.connect_too


def write_file(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        path.write_text(pa.table(columns).to_pandas().to_csv(index=False))
    else:
        (pyarrow.orc if path.suffix == ".orc" else pq).write_table(pa.table(columns), path)


def read_rows(spark, path, *expressions):
    return sorted(map(tuple, read_table(spark, str(path)).selectExpr(*expressions).collect()))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files_at_any_depth(spark, tmp_path, suffix):
    directories = [".", "day=2", "late/again", "day=3/retry", "old/day=4", "_temporary/0"]
    for index, directory in enumerate(directories):
        write_file(tmp_path / directory / f"part.{suffix}", id=[index])
    (tmp_path / "latest").symlink_to(tmp_path / "day=2")
    expected = [(0, None), (1, 2), (2, None), (3, 3), (4, 4)]
    assert read_rows(spark, tmp_path, "id", "day") == expected
    assert read_rows(spark, tmp_path / "*", "id", "day") == expected


@pytest.mark.parametrize("suffix", ["parquet", "orc"])
def test_files_with_different_schemas(spark, tmp_path, suffix):
    write_file(tmp_path / f"a.{suffix}", id=pa.array([1], pa.int32()), key=["007"], label=[True])
    write_file(tmp_path / f"b.{suffix}", id=[2**40], key=[7], label=[0], added=[0.5])
    expected = [(1, "007", 1, None), (2**40, "7", 0, 0.5)]
    assert read_rows(spark, tmp_path, "id", "key", "label", "added") == expected


def test_mixed_timestamp_units_leave_session_config_unchanged(spark, tmp_path):
    for unit in ("ns", "us", "ms"):
        seen = pa.array([datetime(2026, 3, 1, 10, 0, 0, 1000)], pa.timestamp(unit))
        nested = pa.StructArray.from_arrays([seen], ["seen"])
        write_file(tmp_path / f"{unit}.parquet", seen=seen, event=nested)
    rows = read_rows(spark, tmp_path, "string(seen)", "string(event.seen)")
    assert rows == [("2026-03-01 10:00:00.001",) * 2] * 3
    assert spark.conf.get("spark.sql.legacy.parquet.nanosAsLong") == "false"


@pytest.mark.parametrize("name", ["run_12:00/part.parquet", "run_12:00.parquet", "run_12:00.csv"])
def test_colon_in_path(spark, tmp_path, name):
    write_file(tmp_path / name, id=[1])
    assert read_rows(spark, tmp_path, "id") == read_rows(spark, tmp_path / name, "id") == [(1,)]


@pytest.mark.parametrize(("name", "suffix"), [("model=ctr", "parquet"), ("at_12:00", "csv")])
def test_table_files_are_rejected_through_links_and_partitions(spark, tmp_path, name, suffix):
    table = tmp_path / "data" / name
    for day in range(1 if ":" in name else 101):
        write_file(table / f"day={day}/removed.{suffix}", id=[day])
    (table / "_delta_log").mkdir()
    (table / "_delta_log/00000000000000000000.json").write_text("{}\n")
    (tmp_path / "links").mkdir()
    (tmp_path / f"links/part.{suffix}").symlink_to(table / f"day=0/removed.{suffix}")
    paths = [tmp_path / "links", table / "day=0", table.parent]
    for path in paths if ":" in name else [*paths, table / "day=*"]:
        with pytest.raises(ValueError, match=f"part of the Delta table .*{name},"):
            read_table(spark, str(path))


@pytest.mark.parametrize("format_name", ["parquet", "json"])
def test_streaming_sink_excludes_uncommitted_files(spark, tmp_path, format_name):
    write_file(tmp_path / "input/part.parquet", id=[1, 2], day=[1, 2])
    sink = tmp_path / "sink"
    stream = spark.readStream.schema("id long, day long").parquet(str(tmp_path / "input"))
    writer = stream.writeStream.partitionBy("day").format(format_name).trigger(availableNow=True)
    writer.start(str(sink), checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()
    [committed] = sink.glob("day=1/part*")
    shutil.copy(committed, committed.with_name(f"uncommitted.{format_name}"))
    (tmp_path / "link").symlink_to(sink)
    shutil.copytree(sink, tmp_path / "copy [1]")
    for path in (sink, tmp_path / "link/*/*", tmp_path / "copy [1]"):
        assert read_rows(spark, path, "id", "day") == [(1, 1), (2, 2)]
    assert read_rows(spark, sink / "day=1", "id") == [(1,)]


@pytest.mark.parametrize("name", ["p.parquet", "p.orc", "p.csv", "p.json", "p.csv.gz"])
def test_standard_input(spark, tmp_path, monkeypatch, name):
    if name in ("p.parquet", "p.orc"):
        write_file(tmp_path / name, ORCID=[7])
        content = (tmp_path / name).read_bytes()
    else:
        content = b'[\n{"ORCID": 7}\n]' if name == "p.json" else b"ORCID,p\n7,0.5\n"
    content = pa.compress(content, "gzip", asbytes=True) if name.endswith("gz") else content
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_rows(spark, "-", "ORCID") == [(7,)]


def test_standard_input_is_rejected_on_a_cluster(spark, monkeypatch):
    monkeypatch.setattr(type(spark.conf), "get", lambda *_: "yarn")
    with pytest.raises(ValueError, match="needs a Spark that runs on this machine"):
        read_table(spark, "-")
