from sparkauc.cli.session import is_small_local_input


def test_only_a_local_input_of_known_small_size_is_small(tmp_path):
    (tmp_path / "day=1").mkdir()
    for name in ("day=1/a.parquet", "b.parquet"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(10 << 20)
    assert is_small_local_input(str(tmp_path / "b.parquet"))
    assert is_small_local_input(f"file://{tmp_path}/day=1")
    for path in (tmp_path, tmp_path / "*.parquet", "hdfs:///predictions", "catalog_table", "-"):
        assert not is_small_local_input(str(path))
