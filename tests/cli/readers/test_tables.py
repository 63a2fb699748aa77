"""Every file dialect yields the rows of the canonical file, or an error that names the cause."""

import gzip
import json

import pandas as pd
import pyarrow as pa
import pytest
from samples import SPARK_ERRORS

from sparkauc.cli.readers.tables import read_table

CANONICAL_CSV = "site,prob,label\nNA,0.25,1\nb,0.5,0\nc,,1\nd,1,0\n"
ROWS = [("NA", 0.25, 1), ("b", 0.5, 0), ("c", None, 1), ("d", 1.0, 0)]
CSV_BY_DIALECT = {
    "canonical": CANONICAL_CSV,
    "bom and crlf": "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
    "semicolons and decimal commas": CANONICAL_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CANONICAL_CSV.replace("0.25", '"0,25"').replace("0.5", '"0,5"'),
    "mixed line ends": CANONICAL_CSV.replace("0\n", '"0"\r\n').replace("label\n", "label\r\n"),
    "old mac": CANONICAL_CSV.replace("\n", "\r"),
    "tabs": CANONICAL_CSV.replace(",", "\t"),
    "pandas index": ",site,prob,label\n0,NA,0.25,1\n1,b,0.5,0\n2,c,,1\n3,d,1,0\n",
    "r index": '"site","prob","label"\n"1","NA",0.25,1\n"2","b",0.5,0\n"3","c",NA,1\n"4","d",1,0\n',
    "r table": '"site" "prob" "label"\n"1" "NA" 0.25 1\n"2" "b" 0.5 0\n"3" "c" NA 1\n"4" "d" 1 0\n',
    "r table with decimal commas": '"site" "prob" "label"\n"NA" 0,25 1\n"b" 0,5 0\n"c" NA 1\n"d" 1 0\n',
    "percentages": CANONICAL_CSV.replace("0.25", "25.0%")
    .replace("0.5", "50 %")
    .replace("d,1", "d,100%"),
    "title": "Model 7, as of today\n\n" + CANONICAL_CSV,
    "padded title": "Predictions,,\nExported,2026,\n,,\n" + CANONICAL_CSV,
    "empty rows": CANONICAL_CSV.replace("\nb", "\n\n,,\nb") + "\n \n",
    "case and spaces": CANONICAL_CSV.replace("site,prob,label", " Site , PROB,Label ").replace(
        ",0.5", ", 0.5 "
    ),
    "true and false": CANONICAL_CSV.replace(",1\n", ",TRUE\n").replace(",0\n", ",False\n"),
    "na": CANONICAL_CSV.replace(",,", ",NA,"),
    "trailing delimiter": CANONICAL_CSV.replace("1\n", "1,\n").replace("0\n", "0,\n"),
    "line break in a cell": CANONICAL_CSV.replace("\n", ",\n")
    .replace("label,", "label,note")
    .replace("0.5,0,", '0.5,0,"a\n""b"", c"'),
}


def read_rows(spark, path, **options):
    table = read_table(spark, str(path), **options)
    return sorted(map(tuple, table.select("site", "prob", "label").collect()))


@pytest.mark.parametrize("dialect", CSV_BY_DIALECT)
def test_csv_dialect_yields_canonical_rows(spark, tmp_path, dialect):
    (tmp_path / "my %41 file [1].csv").write_bytes(CSV_BY_DIALECT[dialect].encode())
    assert read_rows(spark, tmp_path / "my %41 file [1].csv") == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CANONICAL_CSV + "e,0,5,1\n", "has 3 columns, but not in this row: 'e,0,5,1'"),
        (CANONICAL_CSV + "e,0.5\n", "has 3 columns, but not in this row: 'e,0.5'"),
        (CANONICAL_CSV + 'e,0.5,"1\nf,0.5,1\n', "quote that is never closed"),
        (CANONICAL_CSV + 'e,"0,5",1\n', "Use one decimal mark"),
        ("site;prob;label\na;1,250;1\nb;2,500;0\n", "1,250, which may be a fraction or thousands"),
        (CANONICAL_CSV + "e,5%,1\n", "Give all of its numbers a %, or none"),
        ("0.5,1\n0.2,0\n", "has no header"),
        (CANONICAL_CSV.encode("utf-16"), "not UTF-8"),
        (CANONICAL_CSV.replace("d,", "é,").encode("cp1252"), "not UTF-8"),
    ],
)
def test_invalid_csv_error_names_the_cause(spark, tmp_path, content, message):
    (tmp_path / "p.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(SPARK_ERRORS, match=f"sparkauc: .*{message}"):
        read_rows(spark, tmp_path / "p.csv")


def test_explicit_decimal_separator(spark, tmp_path):
    (tmp_path / "p.csv").write_text("site;prob;label\na;1,250;1\n")
    assert [
        read_rows(spark, tmp_path / "p.csv", decimal=separator)[0][1] for separator in ",."
    ] == [1.25, 1250]


def test_unparsable_value_fails_in_the_metric(spark, tmp_path):
    (tmp_path / "p.csv").write_text(CSV_BY_DIALECT["semicolons and decimal commas"] + "e;n/k;1\n")
    with pytest.raises(SPARK_ERRORS, match="score must be a number, but got n/k"):
        read_table(spark, str(tmp_path / "p.csv")).selectExpr("auc(prob, label)").collect()


@pytest.mark.parametrize("format_name", ["parquet", "orc", "json", "csv"])
def test_partitioned_directories(spark, tmp_path, format_name):
    frame = spark.createDataFrame(ROWS, "site string, prob double, label int")
    writer = frame.write.partitionBy("label").option("header", True).format(format_name)
    writer.save(str(tmp_path / "t"))
    assert read_rows(spark, tmp_path / "t") == ROWS


def test_globs_and_incompatible_files(spark, tmp_path):
    (tmp_path / "a.csv").write_text(CANONICAL_CSV)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(CANONICAL_CSV.encode()))
    assert read_rows(spark, tmp_path / "*.csv*") == sorted(ROWS * 2, key=lambda row: row[0])
    (tmp_path / "c.csv").write_text("site,label,prob\ne,1,0.5\n")
    with pytest.raises(ValueError, match=r"c\.csv does not have the header"):
        read_rows(spark, tmp_path)
    (tmp_path / "d.jsonl").write_text('{"prob": 0.5}\n{"prob": \n')
    with pytest.raises(ValueError, match="mixes formats"):
        read_rows(spark, tmp_path)
    with pytest.raises(ValueError, match=r'one JSON object on each line, but has: \{"prob":'):
        read_rows(spark, tmp_path / "d.jsonl")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"prob": 0.5}\n]\n' * 2, r"one whole JSON array.*but has: \["),
        ('{"prob": 0.5}{"prob": 0.25}', "one JSON object on each line"),
        ('{"prob": 0.5}, {"prob": 0.25}', "one JSON object on each line"),
        ('[{"prob": 0.5}][{"prob": 0.25}]', "one JSON object on each line"),
        ("\n", "has no data"),
    ],
)
def test_json_without_a_valid_record_is_rejected(spark, tmp_path, content, message):
    (tmp_path / "p.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_rows(spark, tmp_path / "p.json")


FRAME = pd.DataFrame(ROWS[:2], columns=["site", "prob", "label"])


@pytest.mark.parametrize(
    "log_path",
    [
        "_delta_log/00000000000000000000.json",
        "metadata/v1.metadata.json",
        ".hoodie/hoodie.properties",
    ],
)
def test_transactional_table_is_never_read_without_its_log(spark, tmp_path, log_path):
    table = tmp_path / "my table, [1]"
    for file in (table / log_path, table / "data/day=1/a.parquet"):
        file.parent.mkdir(parents=True)
        FRAME.to_parquet(file)
    glob_pattern = f"{tmp_path}/my*"
    for name in (table, f"file://{glob_pattern}"):
        with pytest.raises(ValueError, match=r"deleted rows, and Spark could not read its log"):
            read_table(spark, str(name))
    for name in (
        table / "data/day=1",
        table / "data/day=1/a.parquet",
        f"{glob_pattern}/data/*/*.parquet",
    ):
        with pytest.raises(
            ValueError, match=r"selects part of the .* table .*my table, \[1\], whose"
        ):
            read_table(spark, str(name))


def test_transactional_table_uses_its_registered_data_source(spark, tmp_path):
    from pyspark.sql.datasource import DataSource

    class StubDeltaSource(DataSource):
        @classmethod
        def name(cls):
            return "delta"

        def schema(self):
            return f"`{self.options['path'].rpartition('/')[2]}` int"

    session = spark.newSession()
    session.dataSource.register(StubDeltaSource)
    (tmp_path / "orders/_delta_log").mkdir(parents=True)
    (tmp_path / "orders/_delta_log/00000000000000000000.json").write_text("{}")
    assert read_table(session, f"file://{tmp_path}/orders").columns == ["orders"]


def test_nanosecond_timestamps_from_pandas(spark, tmp_path):
    seen = pd.to_datetime(["2026-03-01 10:00:00.000001"] * 2).astype("datetime64[ns]")
    FRAME.assign(seen=seen, utc=seen.tz_localize("UTC")).to_parquet(tmp_path / "p.parquet")
    table = read_table(spark.newSession(), str(tmp_path / "p.parquet"))
    actual = table.selectExpr("string(seen)", "unix_micros(utc)").first()
    assert actual == ("2026-03-01 10:00:00.000001", seen[0].value // 1000)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_directory_with_empty_first_part_file(spark, tmp_path, suffix):
    (tmp_path / f"part-0.{suffix}").touch()
    options = {"orient": "records", "lines": True} if suffix == "json" else {"index": False}
    getattr(FRAME, f"to_{suffix}")(tmp_path / f"part-1.{suffix}", **options)
    assert read_rows(spark, tmp_path) == ROWS[:2]


def test_json_array_of_records(spark, tmp_path):
    FRAME.to_json(tmp_path / "p.json", orient="records", indent=2)
    assert read_rows(spark, tmp_path / "p.json") == ROWS[:2]


DENSE = {"type": 1, "values": [0.78, 0.22]}
SPARSE = {"type": 0, "size": 2, "indices": [1], "values": [1.0]}


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("p.csv", ["[0.78,0.22]", "[0, 1.]"]),
        ("p.csv", ["[7.8e-01 2.2e-01]", "[ 0.  1.]"]),
        ("p.csv", [json.dumps(DENSE), json.dumps(SPARSE)]),
        ("p.json", [DENSE, SPARSE]),
        ("p.json", [DENSE, {"type": 1, "values": [0, 1]}]),
    ],
)
def test_class_scores_are_parsed_from_text(spark, tmp_path, name, scores):
    frame = pd.DataFrame({"prob": scores, "label": [0, 1]})
    text = (
        frame.to_csv(index=False)
        if name == "p.csv"
        else frame.to_json(orient="records", lines=True)
    )
    (tmp_path / name).write_text(text)
    table = read_table(spark, str(tmp_path / name))
    assert table.selectExpr("calibration_ratio(prob, label)").first()[0] == 1.22


def test_standard_lz4_is_rejected_and_hadoop_lz4_is_read(spark, tmp_path):
    (tmp_path / "p.csv.lz4").write_bytes(pa.compress(CANONICAL_CSV.encode(), "lz4", asbytes=True))
    with pytest.raises(ValueError, match="Decompress it first, with lz4 -d"):
        read_rows(spark, tmp_path / "p.csv.lz4")
    spark.createDataFrame(FRAME).write.csv(str(tmp_path / "t"), header=True, compression="lz4")
    assert read_rows(spark, tmp_path / "t") == ROWS[:2]
