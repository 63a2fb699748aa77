"""Group and cluster keys keep their text in every format that has no types."""

import gzip

import pytest

from sparkauc.cli.readers.tables import read_table

LONG_IDS = ["12345678901234567890123", "12345678901234567890124"]
CASES = [(["1.1", "1.10"],) * 2, (["1", "1.0"],) * 2, (LONG_IDS,) * 2, (["-3", "20"], [-3, 20])]


def read_keys(spark, path, column="model_version", name="Model Version"):
    table = read_table(spark, str(path), text_columns=[name])
    return sorted(row[0] for row in table.select(column).collect())


@pytest.mark.parametrize(
    ("texts", "expected"), [*CASES, (["007", "7"],) * 2, (["+1", "1"],) * 2, (["1", "None"],) * 2]
)
def test_csv_keys(spark, tmp_path, texts, expected):
    (tmp_path / "p.csv").write_text(
        "model_version;p\n" + "".join(f"{text};0,5\n" for text in texts)
    )
    assert read_keys(spark, tmp_path / "p.csv") == expected


@pytest.mark.parametrize(("texts", "expected"), CASES)
@pytest.mark.parametrize("name", ["lines.jsonl", "array.json", "array.json.gz"])
def test_json_keys(spark, tmp_path, name, texts, expected):
    records = [f'{{"model_version": {text}}}' for text in texts]
    content = "\n".join(records) if "lines" in name else "[\n" + ",\n".join(records) + "\n]"
    encoded = content.encode()
    (tmp_path / name).write_bytes(gzip.compress(encoded) if name.endswith("gz") else encoded)
    assert read_keys(spark, tmp_path / name) == expected


@pytest.mark.parametrize("template", ["\ufeff{}\n", "\ufeff[\n{}\n]"])
def test_json_values_beside_a_key_are_unchanged(spark, tmp_path, template):
    record = '{"a": "é \\"1.10\\" -2", "b": [-1.5e-3, 2], "c": true, "d": -Infinity, "key": 1.10}'
    (tmp_path / "p.json").write_text(template.format(record), encoding="utf-8")
    table = read_table(spark, str(tmp_path / "p.json"), text_columns=["key"])
    assert table.collect() == [('é "1.10" -2', [-0.0015, 2], True, float("-inf"), "1.10")]


def test_nested_json_keys(spark, tmp_path):
    (tmp_path / "p.jsonl").write_text('{"model": {"v": 1.1}}\n{"model": {"v": 1.10}}\n')
    assert read_keys(spark, tmp_path / "p.jsonl", "model.v", "model.v") == ["1.1", "1.10"]


@pytest.mark.parametrize(("texts", "expected"), [*CASES, (["007", "08"],) * 2])
def test_partition_keys(spark, tmp_path, texts, expected):
    for text in texts:
        (tmp_path / f"model_version={text}").mkdir()
        (tmp_path / f"model_version={text}/p.jsonl").write_text('{"p": 0.5}')
    assert read_keys(spark, tmp_path) == expected
