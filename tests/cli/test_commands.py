"""Tests of the command line: in-process on the shared session, or in a subprocess where needed."""

import csv
import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from oracles import compute_expected, compute_multiclass_metric
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F
from samples import assert_close, generate_multiclass_predictions

from sparkauc.cli import results
from sparkauc.cli.formats import ResultTable

ROOT = Path(__file__).parents[2]
FIVE_ROWS = "prob,label\n0.5,0\n0.3,1\n0.2,0\n0.8,1\n0.7,1\n"
COLUMNS = "--score prob --label label"


def build_process_kwargs(*arguments, **environment):
    base_environment = {key: value for key, value in os.environ.items() if "SPARK" not in key}
    return {
        "args": [sys.executable, "-m", "sparkauc", *arguments],
        "env": base_environment | environment,
    }


@pytest.mark.parametrize("file", sorted((ROOT / "sql").glob("*.sql")), ids=lambda file: file.stem)
def test_sql_examples(cli, file):
    expected = {"logloss": 0.5400164062906067} if file.stem == "logloss" else {"auc": 5 / 6}
    assert_close(json.loads(cli(f"sql {file} --format json").out), [expected])


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_sql_line_comment_ends_at_any_line_terminator(cli, newline):
    Path("q.sql").write_text("SELECT 1 -- one\n+ 1 AS n", "utf-8-sig", newline=newline)
    assert cli("sql q.sql --format csv").out.split() == ["n", "2"]


@pytest.mark.system
def test_subprocess_prints_only_the_result():
    completed = subprocess.run(
        **build_process_kwargs("sql", ROOT / "sql" / "sequential.sql"),
        capture_output=True,
        text=True,
    )
    assert completed.stdout.split() == ["auc", "-" * 18, "0.8333333333333334"]
    assert completed.stderr == ""


@pytest.mark.system
def test_missing_java_is_reported(tmp_path):
    process = build_process_kwargs("sql", "-e", "SELECT 1", PATH=str(tmp_path), JAVA_HOME="")
    completed = subprocess.run(**process, capture_output=True, text=True)
    assert completed.returncode == 1
    assert re.fullmatch("sparkauc: Spark needs Java.*\n", completed.stderr)


@pytest.mark.system
def test_terminal_shows_progress_and_sigint_leaves_no_file(tmp_path):
    (tmp_path / "p.csv").write_text(FIVE_ROWS)
    slow_condition = "java_method('java.lang.Thread', 'sleep', 60000L) IS NOT NULL"
    arguments = f"evaluate {tmp_path}/p.csv {COLUMNS} --output {tmp_path}/out.csv".split()
    parent_fd, child_fd = pty.openpty()
    process = subprocess.Popen(
        **build_process_kwargs(*arguments, "--where", slow_condition), stderr=child_fd
    )
    os.close(child_fd)
    terminal_output = b""
    while not re.search(rb"Working for ([6-9]|\d\d) s", terminal_output):
        terminal_output += os.read(parent_fd, 1000)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert [file.name for file in tmp_path.iterdir()] == ["p.csv"]


def test_sigint_wrapped_in_another_error_exits_with_130(cli, monkeypatch):
    def read_table(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise OSError("the socket is closed") from None

    monkeypatch.setattr("sparkauc.cli.evaluate_command.read_table", read_table)
    assert cli(f"evaluate p.csv {COLUMNS}", exit_code=130).err == "sparkauc: interrupted.\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sql -e 'SELEC 1'", "PARSE_SYNTAX_ERROR"),
        ("sql -e 'SELECT auc(nope, id) FROM range(2)'", "`nope` cannot be resolved"),
        ("sql -e 'SELECT auc(id, id) FROM range(3)'", "label must be .* but got 2"),
        ("sql -e 'SELECT auc(id) FROM range(3)'", r"auc\(score, label\[, weight\]\)"),
        ("sql -e 'SELECT auc(id, id) OVER () FROM range(3)'", "label must be .* but got 2"),
        ("sql nowhere.sql", "no file nowhere.sql"),
        (f"evaluate nowhere.csv {COLUMNS}", "no file, directory or table nowhere.csv"),
        ("evaluate p.csv --score p --label label", "no column p. The columns are: prob, label"),
        ("evaluate p.csv --score label --label prob", r"values are: 0.2 \(1 rows\).*--positive"),
        (f"evaluate p.csv {COLUMNS} --positive yes", "no row has the label yes"),
        (f"evaluate p.csv {COLUMNS} --where false", "nothing to evaluate"),
        (f"evaluate p.csv {COLUMNS} --metric f1", "Did you mean 'fbeta_score'"),
        (f"evaluate p.csv {COLUMNS} --metric ndcg", "not a scalar metric of a score and a label"),
        (
            f"evaluate p.csv {COLUMNS} --metric lift_at",
            r"requires the argument share.*'lift_at\(0.1\)'",
        ),
        (f"evaluate p.csv {COLUMNS} --metric gauc", "requires the argument group.*--cluster"),
        (f"evaluate p.csv {COLUMNS} --min-precision 80", "min_precision must be from 0 to 1"),
        (f"evaluate p.csv {COLUMNS} --fail-under auc", "as in auc=0.75"),
        (f"evaluate p.csv {COLUMNS} --fail-under logloss=1", "use --fail-over logloss=1"),
        (f"evaluate p.csv {COLUMNS} --fail-under p_value=1", "has no p_value to check"),
        ('sql -e "SELECT \'a"', "never closed"),
        (f"evaluate p.csv {COLUMNS} --cpm 2", "--click-value must be given together"),
        (f"evaluate p.csv {COLUMNS} --output p.csv --overwrite", "must be outside the input"),
        (f"evaluate p.csv {COLUMNS} --classes 1,1.0", "--classes must be distinct"),
        ("sql - --table t=-", "standard input can be read once"),
    ],
)
def test_error_message_is_short(cli, command, message):
    Path("p.csv").write_text(FIVE_ROWS)
    output = cli(command, exit_code=1)
    assert re.match(f"sparkauc: .*{message}", output.err)
    assert (output.out, len(output.err) < 500, output.err.count("sparkauc:")) == ("", True, 1)


def test_special_text_is_escaped_in_every_format():
    result = ResultTable(
        ["a", "a", "=b"], [["=1+1", -0.5, "\x1b[2J"], [None, float("inf"), {"tp": 1.0}]]
    )
    assert list(csv.reader(io.StringIO(result.render("csv"))))[:2] == [
        ["a", "a", "'=b"],
        ["'=1+1", "-0.5", "\x1b[2J"],
    ]
    assert json.loads(result.render("json"))[1] == {"a": None, "a_": "Infinity", "=b": {"tp": 1.0}}
    assert "\x1b" not in result.render("table")


def test_two_models_by_group_with_prices(cli, df, sample):
    options = "--score score_b --score score --label label --by guess --threshold 0.5"
    output = cli(f"evaluate global_temp.sample {options} --click-value 2 --cpm 1000 --format json")
    row, rows = json.loads(output.out)[3], sample[sample.guess == 1]
    expected_test = compute_expected("auc_test", rows)
    best_profit = max(
        (2 * rows.label[rows.score >= threshold] - 1).sum() for threshold in rows.score
    )
    columns = ["guess", "score", "auc", "recall_score", "auc_difference", "p_value", "best_profit"]
    assert_close(
        [row[column] for column in columns],
        [
            1,
            "score",
            expected_test["auc_a"],
            1.0,
            expected_test["difference"],
            expected_test["p_value"],
            float(best_profit),
        ],
    )
    assert row["auc_lower"] < row["auc"] < row["auc_upper"]
    assert re.search(
        f"For guess 1: .* is {'not ' * (expected_test['p_value'] >= 0.05)}significant", output.err
    )


@pytest.mark.parametrize(
    ("label", "positive", "auc"),
    [
        ("double(2 * y - 1)", "", 5 / 6),
        ("float(y * 0.1)", "--positive 0.1", 5 / 6),
        ("CAST(y AS DECIMAL(3, 2))", "--positive 0", 1 / 6),
        ("y = 2", "", None),
    ],
)
def test_labels_of_any_type(cli, spark, label, positive, auc):
    rows = "VALUES (0.5, 0), (0.3, 1), (0.2, 0), (0.8, 1), (0.7, 1), (0.9, NULL) t(prob, y)"
    spark.sql(f"SELECT prob, {label} AS label FROM {rows}").createOrReplaceTempView("typed")
    [row] = json.loads(cli(f"evaluate typed {COLUMNS} {positive} --format json").out)
    assert_close([row["rows"], row["skipped"], row["auc"]], [5, 1, auc])


def test_text_labels_and_hard_predictions(cli):
    Path("p.csv").write_text("prob,label\n1,Poor\n0,Good\n1,poor \n1,Good\n0,NA\n")
    assert "Good (2 rows)" in cli(f"evaluate p.csv {COLUMNS}", exit_code=1).err
    output = cli(f"evaluate p.csv {COLUMNS} --positive Poor --format json")
    [row] = json.loads(output.out)
    assert (row["rows"], row["skipped"], row["auc"]) == (4, 1, 0.75)
    assert "look like hard predictions" in output.err


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_output_is_replaced_only_with_overwrite_and_on_success(cli, tmp_path, prefix):
    pd.read_csv(io.StringIO(FIVE_ROWS)).assign(w=-1).to_parquet("p.parquet")
    output = tmp_path / "out.parquet"
    output.write_text("earlier")
    command = f"evaluate p.parquet {COLUMNS} --output {prefix}{output}"
    assert "Add --overwrite" in cli(command, exit_code=1).err
    assert "weight must be" in cli(f"{command} --overwrite --weight w", exit_code=1).err
    assert output.read_text() == "earlier"
    cli(f"{command} --overwrite")
    assert pd.read_parquet(output).auc.tolist() == [5 / 6]
    assert sorted(file.name for file in tmp_path.glob("[!.]*")) == ["out.parquet", "p.parquet"]


def test_weighted_interval_requires_weight_kind(cli, sample):
    command = (
        "evaluate global_temp.sample --score score --label label --weight weight --format json"
    )
    output = cli(command)
    assert ("auc_lower" in output.out, "--weight-kind sampling" in output.err) == (False, True)
    [row] = json.loads(cli(f"{command} --weight-kind sampling").out)
    margin = 1.959963984540054 * compute_expected("auc_ci", sample, "weight")["variance"] ** 0.5
    assert_close(row["auc"] - row["auc_lower"], margin)


@pytest.mark.parametrize("as_vector", [False, True])
def test_positive_class_selects_the_array_element(cli, spark, as_vector):
    rows = spark.createDataFrame(pd.read_csv(io.StringIO(FIVE_ROWS)))
    scores = F.expr("array(1 - prob, prob)")
    scores = array_to_vector(scores) if as_vector else scores
    pairs = rows.select(scores.alias("prob"), "label", F.expr("label + 1 AS other"))
    pairs.createOrReplaceTempView("pairs")
    output = cli(f"evaluate pairs {COLUMNS} --positive 0 --format json")
    assert json.loads(output.out)[0]["auc"] == 5 / 6
    output = cli("evaluate pairs --score prob --label other --positive 2", exit_code=1)
    assert "the index of the class 2 is unknown" in output.err


def test_result_over_max_rows_is_rejected(cli, sample, monkeypatch):
    assert results.MAX_RESULT_ROWS == 1_000_000
    monkeypatch.setattr(results, "MAX_RESULT_ROWS", 3)
    command = "evaluate global_temp.sample --score score --label label --by day"
    assert "the result has over 3 rows" in cli(command, exit_code=1).err


def test_table_fits_terminal_width_and_rounds_metrics(cli, sample):
    command = "evaluate global_temp.sample --score score --score score_b --label label"
    overall_output = cli(command).out
    grouped_output = cli(f"{command} --by day --threshold 0.5").out
    assert max(map(len, (overall_output + grouped_output).splitlines())) <= 80
    assert re.search(
        rf"^auc +{compute_expected('auc', sample):.4f} +0\.\d{{4}}$", overall_output, re.M
    )
    assert len(re.findall(r"^ *day +score ", grouped_output, re.M)) > 1
    assert "assumes independent rows" in " ".join(overall_output.split())


def test_extra_metrics_bounds_and_clusters(cli, sample):
    options = "--metric gini --metric 'lift_at(0.1)' --metric recall_at_precision --min-precision 0.8 --cluster user"
    output = cli(
        f"evaluate global_temp.sample --score score_b --score score --label label {options} --format json"
    )
    row = json.loads(output.out)[1]
    metrics_by_column = {
        "gini": "gini",
        "lift_at(0.1)": "lift_at",
        "recall_at_precision": "recall_at_precision",
        "best_recall": "recall_at_precision",
    }
    assert_close(
        [row[column] for column in metrics_by_column],
        [compute_expected(name, sample) for name in metrics_by_column.values()],
    )
    assert_close(row["p_value"], compute_expected("clustered_auc_test", sample)["p_value"])
    assert "independent" not in output.err


def test_limit_violation_exits_with_3(cli):
    Path("p.csv").write_text(FIVE_ROWS)
    cli(f"evaluate p.csv {COLUMNS} --fail-under auc=0.8 --fail-over brier=0.2")
    output = cli(f"evaluate p.csv {COLUMNS} --fail-under auc=0.9 --output out.json", exit_code=3)
    assert output.err == "Failed: auc of prob is 0.8333, which is under 0.9.\n"
    assert json.loads(Path("out.json").read_text())[0]["auc"] == 5 / 6
    assert "undefined" in cli(f"evaluate p.csv {COLUMNS} --where label=1 --fail-under auc=0", 3).err


def test_inverted_score_is_reported_and_can_be_negated(cli, sample):
    sample.assign(points=700 - 128 * sample.score).to_parquet("p.parquet")
    command = "evaluate p.parquet --score points --score score --label label --click-value 2 --cpm 1000 --format json"
    output = cli(command)
    assert re.fullmatch("points runs backwards.* add --lower-is-positive points; .*\n", output.err)
    assert json.loads(output.out)[0]["best_threshold"] is None
    options = "--lower-is-positive points --threshold 636 --metric 'roi(636)' --fail-under auc_difference=0"
    points, score = json.loads(cli(f"{command} {options}").out)
    assert_close(
        [points["auc"], points["best_threshold"]],
        [score["auc"], 700 - 128 * score["best_threshold"]],
    )
    assert points["roi(636)"] == points["roi"]
    assert_close(points["recall_score"], compute_expected("recall_score", sample))


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (FIVE_ROWS + "0.9,pending\n", COLUMNS),
        (
            FIVE_ROWS.replace("label", "is it").replace(",1", ",TRUE") + "0.9,it's\n",
            "--score prob --label 'is it'",
        ),
        (FIVE_ROWS + "0.9,2\n", COLUMNS),
    ],
)
def test_suggested_label_filter_is_valid(cli, content, columns):
    Path("p.csv").write_text(content)
    command = f"evaluate p.csv {columns} --format json"
    fix = re.search(r"with (--where .*)\.$", cli(command, exit_code=1).err)[1]
    assert json.loads(cli(f"{command} {fix}").out)[0]["auc"] == 5 / 6


def test_suggested_nan_filter_is_valid(cli):
    Path("p.csv").write_text(FIVE_ROWS + "0.9,pending\nNaN,0\n")
    message = cli(f"evaluate p.csv {COLUMNS} --where \"label IN ('0', '1')\"", exit_code=1).err
    assert "filter them out with NOT isnan(prob)" in message
    cli(f"evaluate p.csv {COLUMNS} --positive 1 --where 'NOT isnan(prob)'")


def test_multiclass_scores(cli):
    frame = generate_multiclass_predictions(3, 60, class_count=3)
    frame.assign(scores=frame.scores.map(list)).to_parquet("p.parquet")
    columns = pd.DataFrame(frame.scores.tolist(), columns=["cat", "Dog", "red fox"])
    columns.assign(kind=frame.label.map({0: "CAT", 1: "dog", 2: "red fox"})).to_csv("p.csv")
    class_scores_command = "evaluate p.csv --class-scores 'cat,dog,red fox' --label kind"
    expected = [
        compute_multiclass_metric(f"multiclass_{name}", frame, "macro")
        for name in ("auc", "logloss", "f1")
    ]
    for command in ("evaluate p.parquet --score scores --label label", class_scores_command):
        [row] = json.loads(cli(f"{command} --format json").out)
        assert_close([row[f"multiclass_{name}"] for name in ("auc", "logloss", "f1")], expected)
    output = cli(f"{class_scores_command} --report r.html")
    assert re.search(rf"^red fox +{sum(frame.label == 2)} ", output.out, re.M)
    assert Path("r.html").read_text().count("<img") == 2
    output = cli(f"{class_scores_command} --threshold 1", exit_code=1)
    assert "--threshold requires one score per row" in output.err
    output = cli("evaluate p.csv --class-scores cat,dog --label kind", exit_code=1)
    assert "must name one of the classes" in output.err


def test_scores_with_different_class_counts_are_rejected(cli):
    pd.DataFrame({"a": [[0.2, 0.3, 0.5]], "b": [0.5], "label": [1]}).to_parquet("p.parquet")
    output = cli("evaluate p.parquet --score a --score b --label label", exit_code=1)
    assert "same number of classes, but got 3 in a, 2 in b" in output.err


def test_near_duplicate_group_keys_are_reported(cli):
    Path("p.csv").write_text("site,prob,label\nnews,0.1,0\nNews.,0.2,1\ngames,0.3,1\n")
    assert "site has both 'news' and 'News.'" in cli(f"evaluate p.csv {COLUMNS} --by site").err
