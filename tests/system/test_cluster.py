"""The commands of docker-compose.yml, as a real standalone cluster on this machine's loopback."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import psutil
import pytest
import yaml
from connect_server import find_free_port
from oracles import compute_expected
from samples import assert_close, generate_predictions

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
# NumPy, pandas and pyarrow, and what pandas itself needs.
EXECUTOR_PACKAGES = "numpy*", "pandas*", "pyarrow*", "dateutil", "pytz", "tzdata", "six.py"


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} seconds"
        time.sleep(0.05)


def kill_children(process, recursive=False):
    """Kill the children of `process`. Some may already be exiting, such as an earlier job's executor."""
    for child in process.children(recursive):
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()


def create_python_without_sparkauc(directory):
    venv.create(directory, symlinks=True)
    [packages] = directory.glob("lib/*/site-packages")
    for pattern in EXECUTOR_PACKAGES:
        for package in Path(sysconfig.get_path("purelib")).glob(pattern):
            (packages / package.name).symlink_to(package)
    python = directory / "bin" / "python"
    process = subprocess.run([python, "-c", "import sparkauc"], cwd=directory, capture_output=True)
    assert process.returncode != 0
    return python


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []
        self.data = generate_predictions(seed=1, row_count=400_000)
        (directory / "clicks.parquet").mkdir()
        for file_index in range(8):
            renamed = self.data[file_index::8].rename(
                columns={"score": "new_model", "label": "click", "guess": "site"}
            )
            renamed.to_parquet(directory / "clicks.parquet" / f"{file_index}.parquet", index=False)
        self.replacements = {
            "/app/examples": str(ROOT / "examples"),
            "/app/": f"{directory}/",
            "/home/spark": str(directory),
            "//master": "//127.0.0.1",
            "--host master": "--host 127.0.0.1",
            ":7077": f":{(port := find_free_port())}",
            "--port 7077": f"--port {port}",
            "--webui-port 8080": "--webui-port 0",
        }
        self.environment = os.environ | {
            "PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}",
            "PYSPARK_PYTHON": str(create_python_without_sparkauc(directory / "executor_venv")),
            "PYSPARK_DRIVER_PYTHON": sys.executable,
            "SPARK_WORKER_WEBUI_PORT": "0",
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
        }

    def start_service(self, service, settings=(), arguments=(), script=None):
        command = SERVICES[service]["command"]
        if script:
            command = command.replace("/app/examples/evaluate_job.py", str(script))
        for old, new in self.replacements.items():
            command = command.replace(old, new)
        program, *service_arguments = shlex.split(command)
        options = [token for setting in settings for token in ("--conf", setting)]
        with (self.directory / f"{service}.log").open("w") as log:
            process = psutil.Popen(
                [program, *options, *service_arguments, *arguments],
                env=self.environment,
                cwd=self.directory,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def read_log(self, service):
        return (self.directory / f"{service}.log").read_text()

    def submit_job(self, name, *arguments, script=None):
        (self.directory / name).mkdir()
        settings = [
            f"spark.eventLog.dir={self.directory / name}",
            *("spark.eventLog.enabled=true", "spark.eventLog.compress=false"),
            *("spark.eventLog.rolling.enabled=false", "spark.ui.enabled=false"),
            *("spark.scheduler.minRegisteredResourcesRatio=1", "spark.shuffle.io.maxRetries=0"),
            *("spark.sparkauc.binRows=10000", "spark.sql.shuffle.partitions=16"),
            "spark.sql.adaptive.coalescePartitions.enabled=false",
            "spark.sql.files.minPartitionNum=8",
        ]
        return self.start_service("job", settings, arguments, script)

    def read_events(self, name, event_type):
        files = (self.directory / name).glob("app-*")
        lines = [line for file in files for line in file.read_text().split("\n")[:-1]]
        return [json.loads(line) for line in lines if f'"SparkListener{event_type}"' in line[:60]]

    def stop(self):
        for process in self.processes:
            if process.poll() is None:
                kill_children(process, recursive=True)
                process.kill()
                process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start_service("master")
        wait_until(lambda: "ALIVE" in cluster.read_log("master"))
        cluster.workers = [cluster.start_service(name) for name in ("worker-1", "worker-2")]
        wait_until(lambda: cluster.read_log("master").count("Registering worker") == 2)
        yield cluster
    finally:
        cluster.stop()


def test_both_executors_run_tasks_and_executor_loss_preserves_the_result(cluster):
    output_path = cluster.directory / "result.json"
    job = cluster.submit_job("baseline", "--output", output_path)
    assert job.wait(300) == 0, cluster.read_log("job")[-3000:]
    baseline_aucs = [row["auc"] for row in json.loads(output_path.read_text())]
    expected = [compute_expected("auc", rows) for _, rows in cluster.data.groupby("guess")]
    assert_close(baseline_aucs, expected)

    def get_map_executors(name):
        """Return the executor ID of each task that wrote sorted scores to the shuffle."""
        return [
            task["Task Info"]["Executor ID"]
            for task in cluster.read_events(name, "TaskEnd")
            if (metrics := task.get("Task Metrics"))
            and metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"] > 10**5
        ]

    assert len(set(get_map_executors("baseline"))) == 2

    output_path.write_text("earlier")
    job = cluster.submit_job("executor_loss", "--output", f"file://{output_path}", "--overwrite")
    wait_until(lambda: len(set(get_map_executors("executor_loss"))) == 2)
    kill_children(cluster.workers[0])
    assert job.wait(300) == 0, cluster.read_log("job")[-3000:]
    assert cluster.read_events("executor_loss", "ExecutorRemoved")
    # The lost executor's shuffle output had to be recomputed.
    assert len(get_map_executors("executor_loss")) > len(get_map_executors("baseline"))
    assert [row["auc"] for row in json.loads(output_path.read_text())] == baseline_aucs


def test_shuffle_file_loss_preserves_the_result_under_nondeterministic_input_order(cluster):
    job = cluster.submit_job("reordered", script=Path(__file__).with_name("reordering_job.py"))

    def get_task_executors(reads_shuffle):
        """Return the executor IDs of the tasks that shuffled the input or, if `reads_shuffle`, sorted it."""
        return [
            task["Task Info"]["Executor ID"]
            for task in cluster.read_events("reordered", "TaskEnd")
            if (metrics := task.get("Task Metrics"))
            and metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"] > 10**5
            and bool(metrics["Shuffle Read Metrics"]["Total Records Read"]) == reads_shuffle
        ]

    wait_until(lambda: len(set(get_task_executors(reads_shuffle=True))) == 2)
    kill_children(cluster.workers[0])
    assert job.wait(300) == 0, cluster.read_log("job")[-3000:]
    assert len(get_task_executors(reads_shuffle=False)) > 8
    # The k-th of p positives outranks 3k of the 3p negatives.
    positive_count = 200_000
    pairs_won = 3 * positive_count * (positive_count - 1) / 2
    actual = json.loads((cluster.directory / "reordered.json").read_text())
    assert actual == [pairs_won, positive_count, positive_count]


def test_containers_publish_on_loopback_only_and_run_as_non_root():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert "\nUSER spark\n" in (ROOT / "Dockerfile").read_text()
