import json
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from connect_server import start_connect_server
from hypothesis import settings
from pyspark.sql import SparkSession
from samples import create_sample_view

import sparkauc

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", MPLBACKEND="Agg")


def pytest_addoption(parser):
    parser.addoption("--system", action="store_true", help="also run the tests marked system")
    parser.addoption("--connect", action="store_true", help="run the Spark Connect tests instead")
    parser.addoption("--record-sql", metavar="DIRECTORY", help="write the queries that tests run")


def pytest_collection_modifyitems(config, items):
    def is_selected(item):
        marks = {mark.name for mark in item.iter_markers()}
        if config.getoption("connect"):
            return bool(marks & {"connect_only", "connect_too"})
        return "connect_only" not in marks and (config.getoption("system") or "system" not in marks)

    # The Connect suite runs first, then the other long files, so that both workers end together.
    def get_priority(item):
        return item.path.name != "test_connect.py", item.path.parent.name != "system"

    items[:] = sorted(filter(is_selected, items), key=get_priority)


@pytest.fixture(scope="session")
def spark_settings(tmp_path_factory):
    return {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # For short queries, the optimizing JIT compiler costs more time than it saves.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m",
    }


@pytest.fixture(scope="session")
def connect_server(spark_settings):
    with start_connect_server(spark_settings) as server:
        yield server


@pytest.fixture(scope="session")
def spark(request, spark_settings):
    if request.config.getoption("connect"):
        yield sparkauc.register(request.getfixturevalue("connect_server").session)
    else:
        builder = SparkSession.builder.config(map=spark_settings).master("local[2]")
        with builder.getOrCreate() as session:
            yield sparkauc.register(session)


@pytest.fixture(scope="session", autouse=True)
def record_sql(request, worker_id):
    """With --record-sql, write the tests' queries for `python -m differential --statements`."""
    directory, statements, run_sql = request.config.getoption("record_sql"), [], SparkSession.sql

    def record_and_run(session, statement, *args, **kwargs):
        if not args and not kwargs and re.match(r"\s*(SELECT|WITH|FROM)", statement):
            statements.append({"sql": statement})
        return run_sql(session, statement, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        if directory:
            patch.setattr(SparkSession, "sql", record_and_run)
        yield
    if directory:
        Path(directory, f"{worker_id}.json").write_text(json.dumps(statements))


@pytest.fixture(scope="session")
def sequential(spark):
    """Return a session with `planner=False`. It shares the global temporary views."""
    return sparkauc.register(spark.newSession(), planner=False)


@pytest.fixture
def override_config(spark, request):
    """Return a context manager that sets a config key in `spark`, and in `sequential` if the test uses it."""
    sessions = [spark]
    if "sequential" in request.fixturenames:
        sessions.append(request.getfixturevalue("sequential"))

    @contextmanager
    def override(key, value):
        for session in sessions:
            session.conf.set(key, value)
        try:
            yield
        finally:
            for session in sessions:
                session.conf.unset(key)

    return override


@pytest.fixture
def many_bins(override_config):
    """Force small inputs through the multi-bin plan: sample, shuffle, reduce and merge."""
    with override_config("spark.sparkauc.binRows", 40):
        yield


@pytest.fixture(params=["true", "false"], ids=["ansi", "not ansi"])
def ansi(request, override_config):
    with override_config("spark.sql.ansi.enabled", request.param):
        yield


@pytest.fixture(scope="session")
def sample(spark, tmp_path_factory):
    """Return random predictions as pandas, and register them as the Parquet view `global_temp.sample`."""
    return create_sample_view(spark, tmp_path_factory.mktemp("data") / "sample")


@pytest.fixture
def df(spark, sample):
    return spark.table("global_temp.sample")
