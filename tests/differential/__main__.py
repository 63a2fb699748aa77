"""Run from tests/: checks generated queries, or recorded statements on Spark Connect and classic Spark."""

import argparse
import json
import logging
import os
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from connect_server import start_connect_server
from pyspark.sql import SparkSession
from samples import create_sample_view

import sparkauc
from differential.runner import ConnectSessions, MismatchError, Sessions
from differential.sessions import create_unrelated_session
from differential.statements import compare_with_classic

SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512m",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.ui.retainedExecutions": "10",
}


def count_outcomes(check_case, cases):
    outcomes = Counter()
    for case in cases:
        try:
            outcomes[check_case(case)] += 1
        except MismatchError as error:
            outcomes["mismatch"] += 1
            print(error, end="\n\n", flush=True)
        if outcomes.total() % 50 == 0 or outcomes.total() == len(cases):
            print(dict(outcomes), flush=True)
    return outcomes


def compare_statements(server, paths, directory):
    sparkauc.register(server.session)
    create_sample_view(server.session, directory)
    for path in (path for path in paths if path.suffix == ".csv"):
        table = server.session.read.csv(str(path.resolve()), header=True, inferSchema=True)
        table.write.saveAsTable(path.stem)
    cases = [
        case for path in paths if path.suffix == ".json" for case in json.loads(path.read_text())
    ]
    statements = list(dict.fromkeys(case["sql"] for case in cases))
    return count_outcomes(lambda statement: compare_with_classic(server, statement), statements)


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("seed_count", type=int, nargs="?", default=100)
    parser.add_argument("--connect", action="store_true")
    parser.add_argument(
        "--statements",
        nargs="+",
        type=Path,
        help='JSON files of [{"sql": ...}], as `pytest --record-sql` writes them, and CSV files as tables',
    )
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seed_count)
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    logging.disable(logging.ERROR)
    warnings.filterwarnings("ignore", module="pyspark")
    with tempfile.TemporaryDirectory() as directory:
        settings = SETTINGS | {"spark.sql.warehouse.dir": f"{directory}/warehouse"}
        if not (options.connect or options.statements):
            spark = SparkSession.builder.config(map=settings).master("local[2]").getOrCreate()
            return count_outcomes(Sessions(spark, create_unrelated_session(spark)).check, seeds)
        with start_connect_server(settings) as server:
            if options.statements:
                return compare_statements(server, options.statements, Path(directory, "sample"))
            return count_outcomes(ConnectSessions(server).check, seeds)


if __name__ == "__main__":
    sys.exit(main()["mismatch"] > 0)
