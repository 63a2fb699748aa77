"""A private Spark Connect server on a free loopback port.

Its process also has a classic session on the same tables, to compare Spark Connect with.
"""

import base64
import json
import os
import pickle
import socket
import subprocess
import sys
from contextlib import contextmanager

from pyspark.sql import SparkSession


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class ConnectServer:
    def __init__(self, process, port):
        self._process = process
        self.url = f"sc://127.0.0.1:{port}"
        self.session = SparkSession.builder.remote(self.url).getOrCreate()

    def run_on_classic(self, source, settings=None, collect=True):
        """Return the `Outcome` of a SQL statement or a program on classic Spark."""
        print(json.dumps([source, settings or {}, collect]), file=self._process.stdin, flush=True)
        response = next(line for line in self._process.stdout if line.startswith("outcome "))
        return pickle.loads(base64.b64decode(response.split()[1]))


@contextmanager
def start_connect_server(settings):
    port = find_free_port()
    settings = settings | {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    environment = dict(os.environ)
    environment.pop("SPARK_CONNECT_MODE_ENABLED", None)
    command = [sys.executable, __file__, json.dumps(settings)]
    # The server exits when its standard input closes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        assert "ready\n" in process.stdout, f"no Spark Connect server started on port {port}"
        server = ConnectServer(process, port)
        try:
            yield server
        finally:
            server.session.stop()


def run_server(settings):
    from differential.programs import apply_settings, run_source
    from differential.sessions import create_unrelated_session, register_test_udfs

    import sparkauc

    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    print("ready", flush=True)
    classic_session = None
    for line in sys.stdin:
        source, query_settings, collect = json.loads(line)
        classic_session = classic_session or register_test_udfs(
            sparkauc.register(create_unrelated_session(spark))
        )
        with apply_settings([classic_session], query_settings):
            outcome = run_source(classic_session, source, collect)
        print("\noutcome", base64.b64encode(pickle.dumps(outcome)).decode(), flush=True)


if __name__ == "__main__":
    run_server(json.loads(sys.argv[1]))
