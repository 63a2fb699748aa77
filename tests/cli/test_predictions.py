import json
import re
from pathlib import Path

import pandas as pd
import pytest


def evaluate_row(cli, arguments):
    [row] = json.loads(cli(f"evaluate {arguments} --format json").out)
    return row


@pytest.mark.parametrize(
    ("file_name", "labels", "options", "expected"),
    [
        ("p.csv", "severe,mild,none,NA", "--positive severe", (3, 0.5)),
        ("p.csv", "yes,no,None,no", "--positive yes", (3, 1)),
        ("p.csv", "None,1,2,1", "--positive None", (4, 2 / 3)),
        ("p.csv", "EU,NA,NA,N/A", "--positive EU --classes EU,NA", (3, 0.5)),
        ("p.parquet", "yes,no,None,NA", "--positive yes", (4, 2 / 3)),
    ],
)
def test_missing_marker_is_a_class_where_plausible(cli, file_name, labels, options, expected):
    frame = pd.DataFrame({"score": [0.8, 0.1, 0.9, 0.2], "label": labels.split(",")})
    (frame.to_csv if file_name == "p.csv" else frame.to_parquet)(file_name, index=False)
    row = evaluate_row(cli, f"{file_name} --score score --label label {options}")
    assert (row["rows"], row["auc"]) == pytest.approx(expected)


def test_class_columns_with_a_prefix_name_the_class_none(cli):
    rows = ".8,.1,.1,None\n.2,.7,.1,None\n.1,.8,.1,mild\n.1,.2,.7,severe\n.1,.2,.7,NA\n"
    Path("p.csv").write_text(f".pred_none,.pred_mild,.pred_severe,label\n{rows}")
    row = evaluate_row(cli, "p.csv --class-scores .pred_none,.pred_mild,.pred_severe --label label")
    assert (row["rows"], row["skipped"], row["accuracy"]) == (4, 1, 0.75)


def test_suggested_filter_does_not_shift_labels(cli):
    scores = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.8, 0.1, 0.1]]
    pd.DataFrame({"p": scores, "label": [1, 2, 3, 0]}).to_parquet("p.parquet")
    arguments = "p.parquet --score p --label label --where 'label != 2'"
    assert "--where" not in cli(f"evaluate {arguments}", exit_code=1).err
    arguments += " --classes 1,2,3"
    fix = re.search(r"with (--where .*)\.$", cli(f"evaluate {arguments}", exit_code=1).err)[1]
    row = evaluate_row(cli, f"{arguments} {fix}")
    assert (row["rows"], row["accuracy"]) == (2, 1)


def test_classes_name_the_elements_of_a_binary_array(cli):
    frame = pd.DataFrame({"p": [[0.9, 0.1], [0.2, 0.8]], "label": ["spam", "ham"]})
    frame.to_parquet("p.parquet")
    row = evaluate_row(cli, "p.parquet --score p --label label --classes spam,ham --positive spam")
    assert row["auc"] == 1


def test_nested_fields_are_columns(cli, spark):
    spark.sql(
        "SELECT struct(id / 4 AS score, id > 1 AS label, 2 AS weight, 0 AS other) AS pred, map('site', 'a') AS tags, -id AS `pred.other` FROM range(4)"
    ).createOrReplaceTempView("nested")
    options = "--label Pred.Label --weight pred.weight --by tags.site --where 'pred.score > 0'"
    output = cli(f"evaluate nested --score pred.score --score pred.other {options} --format json")
    actual = [(row["tags.site"], row["score"], row["auc"]) for row in json.loads(output.out)]
    assert actual == [("a", "pred.score", 1), ("a", "pred.other", 0)]
    assert "pred.score, pred.label" in cli("evaluate nested --score pred.x --label y", 1).err
