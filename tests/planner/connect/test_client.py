"""Spark Connect clients with the restrictions of managed platforms."""

import os
import subprocess
import sys

import numpy as np
import pytest
from differential.sessions import create_connect_session
from oracles import compute_expected, compute_pairwise_auc
from pyspark.errors.exceptions.connect import AnalysisException
from pyspark.sql import functions as F
from samples import SAMPLE_VIEW, assert_close, assert_planned

import sparkauc
from sparkauc import functions as sa
from sparkauc.cli.main import main
from sparkauc.errors import PlannerWarning
from sparkauc.ml import BinaryEvaluator
from sparkauc.planner.connect import client, interceptor
from sparkauc.planner.input_analysis import inspect_frame

pytestmark = pytest.mark.connect_only


def test_request_without_metric_calls_is_unchanged(spark, df):
    request = client.proto.ExecutePlanRequest()
    for frame in (df.agg(F.max("score").alias("auc")), df.selectExpr("'auc(a, b)' AS ks")):
        request.plan.root.CopyFrom(client.to_relation(frame))
        assert interceptor._install_interceptor().rewrite_request(spark.client, request) == request


@pytest.mark.filterwarnings("ignore:sparkauc")
def test_the_planner_changes_no_setting(spark, sample):
    session = create_connect_session(spark)
    initial_config = session.conf.getAll
    sparkauc.register(session).sql(f"FROM {SAMPLE_VIEW} |> AGGREGATE auc(score, label)").collect()
    assert session.conf.getAll == initial_config


def test_cloned_and_new_sessions_are_planned(spark):
    rows = "VALUES (0.9D, 1), (0.6D, 0), (0.4D, 1), (0.1D, 0) AS t(score, label)"
    cloned = spark.cloneSession().sql(f"SELECT auc(score, label), count(*) FROM {rows}")
    assert cloned.first() == (0.75, 4)
    frame = spark.newSession().sql(f"SELECT * FROM {rows}")
    assert frame.agg(sa.auc("score", "label"), F.count("*")).first() == (0.75, 4)


def test_user_function_is_not_rewritten(spark):
    session = sparkauc.register(create_connect_session(spark))
    session.udf.register("auc", lambda a, b: a + b, "long")
    assert session.sql("SELECT auc(id, 1) FROM range(2)").collect() == [(1,), (2,)]
    session.sql("DROP TEMPORARY FUNCTION mae")
    session.sql("CREATE TEMP FUNCTION mae(a LONG, b LONG) RETURN a - b")
    session.sql("SELECT 'temp function mse'")
    assert session.sql("SELECT mae(id, 1) FROM range(2)").collect() == [(-1,), (0,)]
    assert session.sql("SELECT mse(id, 1), count(*) FROM range(2)").collect() == [(0.5, 2)]
    with pytest.warns(UserWarning, match="its own function auc, mae, which is kept"):
        sparkauc.register(session)


def test_a_platform_that_hides_its_settings(spark, sample, monkeypatch):
    session = create_connect_session(spark)
    original_config = session.client.config

    def reject_hidden_keys(operation):
        if any(key in str(operation) for key in ("sparkauc", "reuse", "codec", "Rules")):
            raise AnalysisException("not available", errorClass="CONFIG_NOT_AVAILABLE")
        return original_config(operation)

    monkeypatch.setattr(session.client, "config", reject_hidden_keys)
    sparkauc.register(session)
    expected = [compute_expected("auc", sample), len(sample)]
    result = session.sql(f"SELECT auc(score, label), count(*) FROM {SAMPLE_VIEW}")
    assert_close(assert_planned(result).first(), expected)
    evaluated = sparkauc.evaluate(session.table(SAMPLE_VIEW).limit(999), "score", "label")
    assert_close(evaluated.select("auc", "rows").first(), expected)
    sparkauc.register(session, planner=False)
    assert_close(
        session.sql(f"SELECT auc(score, label) FROM {SAMPLE_VIEW}").first()[0], expected[0]
    )


def test_a_client_without_a_private_method_gets_the_sequential_aggregate(
    spark, sample, monkeypatch
):
    monkeypatch.setattr(
        interceptor, "_install_interceptor", interceptor._install_interceptor.__wrapped__
    )
    monkeypatch.delattr(type(spark.client), "clone")
    with pytest.warns(PlannerWarning, match="cannot be installed"):
        session = sparkauc.register(create_connect_session(spark))
    actual = session.sql(f"SELECT auc(score, label) FROM {SAMPLE_VIEW}").first()[0]
    assert_close(actual, compute_expected("auc", sample))


def test_a_client_with_no_jvm_and_none_of_the_command_lines_dependencies(spark, sample, tmp_path):
    """CLIENT_PYTHON may name an interpreter with `pyspark-client`. By default, this one simulates it."""
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["py4j", "pyspark.core", "clevercsv", "tabulate", "tqdm", "matplotlib", "jinja2"]))
import pyspark, sparkauc, sparkauc.functions, sparkauc.ml
assert pyspark.util.is_remote_only()
spark = pyspark.sql.SparkSession.builder.remote("sc://{spark.client._builder.endpoint}").getOrCreate()
print(*sparkauc.register(spark).sql("SELECT auc(score, label), count(*) FROM {SAMPLE_VIEW}").first())
"""
    environment = {key: value for key, value in os.environ.items() if "PYSPARK" not in key}
    python = os.environ.get("CLIENT_PYTHON", sys.executable)
    # Under -c, pyspark-client assumes that it runs its own doctests, and looks for a JVM.
    (tmp_path / "job.py").write_text(program)
    process = subprocess.run(
        [python, tmp_path / "job.py"], capture_output=True, text=True, env=environment
    )
    assert process.returncode == 0, process.stderr
    assert_close(
        [*map(float, process.stdout.split())], [compute_expected("auc", sample), len(sample)]
    )


def test_the_evaluator_saves_and_loads(df, sample, tmp_path):
    BinaryEvaluator().save(str(tmp_path / "saved"))
    evaluator = BinaryEvaluator(probabilityCol="score", metricName="brier")
    evaluator.write().overwrite().save(str(tmp_path / "saved"))
    assert_close(
        BinaryEvaluator.load(str(tmp_path / "saved")).evaluate(df),
        compute_expected("brier", sample),
    )


def test_only_known_inputs_are_repeatable(df):
    assert inspect_frame(df.where("day > 0"))[1].is_repeatable
    identity = F.udf(lambda value: value, "double")
    for rows in (df.limit(5), df.where("rand() < 0.5"), df.select(identity("score"))):
        assert not inspect_frame(rows)[1].is_repeatable


def test_the_command_line(spark, sample, tmp_path, capsys):
    sample.to_csv(tmp_path / "p.csv")
    arguments = f"evaluate {tmp_path}/p.csv --score score --label label --format csv"
    assert main([*arguments.split(), "--remote", f"sc://{spark.client._builder.endpoint}"]) == 0
    assert_close(
        float(capsys.readouterr().out.split()[1].split(",")[4]), compute_expected("auc", sample)
    )
    limit_key = "spark.sql.execution.arrow.maxBytesPerBatch"
    assert spark.conf.get(limit_key).rstrip("b") == "2147483647"
    spark.conf.unset(limit_key)


def test_scores_of_any_size_keep_their_order_and_label(spark):
    scores = [-np.inf, -1e300, -2.0, -1e-300, -0.0, 0.0, 1e-300, 2e-300, 4.0, 1e300, np.inf] * 3
    labels = np.random.default_rng(0).integers(0, 2, len(scores)).tolist()
    rows = spark.createDataFrame([*zip(scores, labels, strict=True), (None, 1)], "s double, y int")
    assert rows.agg(sa.auc("s", "y")).first()[0] == compute_pairwise_auc(scores, labels)
