import pytest
from pyspark.sql import functions as F

from sparkauc import functions as sa
from sparkauc.planner.input_analysis import inspect_frame

SCHEMA = "score double, label int, cost double"
ROWS = [(0.9, 1, 1), (0.6, 0, 1), (0.4, 1, 1), (0.1, 0, 1), (0.95, 0, '"x"'), ('"x"', 0, 100)]
LINE_FORMATS = {"csv": "{},{},{}\n", "json": '{{"score": {}, "label": {}, "cost": {}}}\n'}


@pytest.fixture(params=LINE_FORMATS)
def load_rows(request, spark, tmp_path):
    (tmp_path / "rows").write_text(
        "".join(LINE_FORMATS[request.param].format(*row) for row in ROWS)
    )
    return lambda schema=SCHEMA, **options: spark.read.load(
        str(tmp_path), request.param, schema, **options
    )


@pytest.mark.connect_too
def test_all_aggregates_drop_the_same_malformed_rows(load_rows):
    with_column = load_rows(f"{SCHEMA}, _corrupt_record string").where("_corrupt_record IS NULL")
    for rows in (load_rows(mode="DROPMALFORMED"), with_column):
        assert rows.agg(sa.auc("score", "label"), F.sum("cost")).collect() == [(0.75, 4)]


@pytest.mark.parametrize("v1_sources", ["csv,json", ""])
def test_only_known_options_are_repeatable(load_rows, override_config, v1_sources):
    with override_config("spark.sql.sources.useV1SourceList", v1_sources):
        assert inspect_frame(load_rows(mode="FAILFAST", locale="en-US"))[1].is_repeatable
        for option in ("ignoreCorruptFiles", "ignoreMissingFiles", "unknownOption"):
            assert not inspect_frame(load_rows(**{option: "true"}))[1].is_repeatable
        with override_config("spark.sql.files.ignoreCorruptFiles", "true"):
            assert not inspect_frame(load_rows())[1].is_repeatable
