import os
from pathlib import Path

import pandas as pd
import pytest

from sparkauc.cli.input_guard import check_outputs_are_separate
from sparkauc.errors import InputError


@pytest.fixture
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("data", "external"):
        Path(name).mkdir()
    pd.DataFrame({"Location": ["a"]}).to_parquet("data/p.parquet")
    Path("link.parquet").symlink_to("data/p.parquet")
    Path("alias").symlink_to("data")
    Path("data/day=2").symlink_to("../external")
    os.link("data/p.parquet", "hard.parquet")
    return tmp_path


@pytest.mark.connect_too
@pytest.mark.parametrize(
    ("input_path", "output_path"),
    [
        ("data/p.parquet", "external/../data/p.parquet"),
        ("data/p.parquet", "link.parquet"),
        ("link.parquet", "ROOT/data/p.parquet"),
        ("data", "hard.parquet"),
        ("data", "alias/new.csv"),
        ("data", "external/new.csv"),
        ("~/data", "file:ROOT/data/new.csv"),
        ("file://ROOT/data/", "~/data/new.csv"),
        ("file://ROOT/alias/*.parquet", "hard.parquet"),
        ("{data,other}/[^x]*.parquet", "data/new.parquet"),
        ("d*", "data/new.csv"),
    ],
)
def test_output_in_the_input_is_rejected(spark, input_directory, input_path, output_path):
    input_path, output_path = (
        path.replace("ROOT", str(input_directory)) for path in (input_path, output_path)
    )
    check_outputs_are_separate(spark, input_path, {"--output": "result.csv"})
    with pytest.raises(InputError, match="--report must be outside the input"):
        check_outputs_are_separate(spark, input_path, {"--report": output_path})


@pytest.mark.parametrize("input_path", ["data/p.parquet", "data/*.parquet"])
def test_output_beside_the_input_is_accepted(spark, input_directory, input_path):
    check_outputs_are_separate(spark, input_path, {"--output": "data/result.csv"})


@pytest.mark.parametrize("paths", [("data/a", "alias/a"), ("link.parquet", "hard.parquet")])
def test_outputs_must_differ(spark, input_directory, paths):
    with pytest.raises(InputError, match="--output and --report must be different files"):
        check_outputs_are_separate(spark, "-", {"--output": paths[0], "--report": paths[1]})


@pytest.mark.connect_too
def test_output_in_a_table_location_is_rejected(spark, input_directory):
    location = input_directory / "my table"
    location.mkdir()
    spark.sql(f"CREATE TABLE guarded (Location STRING) USING parquet LOCATION '{location}'")
    try:
        check_outputs_are_separate(spark, "guarded", {"--output": "result.csv"})
        with pytest.raises(InputError, match="outside the input"):
            check_outputs_are_separate(spark, "guarded", {"--output": "my table/result.csv"})
    finally:
        spark.sql("DROP TABLE guarded")


def test_hadoop_mount_of_the_input_is_rejected(spark, input_directory, override_config):
    with override_config("fs.viewfs.mounttable.guard.link./mount", input_directory.as_uri()):
        check_outputs_are_separate(spark, "data", {"--output": "viewfs://guard/mount/new.csv"})
        for input_path, output_path in [
            ("data", "viewfs://guard/mount/data/new.csv"),
            ("viewfs://guard/mount/d*", "data/new.csv"),
        ]:
            with pytest.raises(InputError, match="outside the input"):
                check_outputs_are_separate(spark, input_path, {"--output": output_path})
