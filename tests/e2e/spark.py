"""A Spark standalone master, two workers and a Spark Connect server, on the loopback interface."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.e2e.seaweedfs import _find_free_ports

HOST = "127.0.0.1"
STARTUP_SECONDS = 180
REPOSITORY = Path(__file__).parents[2]
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # these start faster on few cores


@dataclass
class SparkCluster:
    url: str
    python: Path
    workers: list[subprocess.Popen]
    directory: Path

    def start_check(self, directory, *arguments, environment=None):
        """Start `split-gate check` with this cluster as its engine."""
        command = [self.python, "-m", "gate", "check", "--engine", self.url, "--format", "json", *arguments]
        variables = build_environment(self.python) | (environment or {})
        return subprocess.Popen(command, cwd=directory, env=variables, stdout=subprocess.PIPE, text=True)

    def count_started_tasks(self):
        logs = self.directory.glob("worker-*/app-*/*/stderr")
        return sum(log.read_text().count("Running task") for log in logs)


def build_environment(python):
    return os.environ | {
        "PYTHONPATH": str(REPOSITORY),
        "PYSPARK_PYTHON": str(python),
        "PYSPARK_DRIVER_PYTHON": str(python),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "JAVA_TOOL_OPTIONS": JAVA_OPTIONS,
        "no_proxy": HOST,
    }


def kill_process_group(process):
    """A worker's executor is in its group, and the executor's Python processes end with it."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def run_spark(python, environment=None):
    """`python` is that of an environment with pyspark and split-gate's dependencies."""
    master_port, connect_port, *web_ports = _find_free_ports(5)
    master_url = f"spark://{HOST}:{master_port}"
    with tempfile.TemporaryDirectory(prefix="spark-") as directory, ExitStack() as stack:
        variables = build_environment(python) | {"SPARK_LOCAL_DIRS": directory, "TMPDIR": directory}
        log_path = Path(directory, "log")
        log = stack.enter_context(log_path.open("wb"))

        def start_process(program, *arguments):
            process = subprocess.Popen(
                [python.with_name(program), *map(str, arguments)],
                cwd=directory,
                env=variables | (environment or {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            stack.callback(kill_process_group, process)
            return process

        master_options = ["--host", HOST, "--port", master_port, "--webui-port", web_ports[0]]
        master = start_process("spark-class", "org.apache.spark.deploy.master.Master", *master_options)
        _wait_for_port(master_port, master, log_path)
        worker = ["org.apache.spark.deploy.worker.Worker", "--host", HOST, "--cores", 1, "--memory", "1g"]
        workers = [
            start_process("spark-class", *worker, "--webui-port", port, "--work-dir", f"worker-{port}", master_url)
            for port in web_ports[1:]
        ]
        settings = {
            "spark.ui.enabled": "false",
            "spark.driver.host": HOST,
            "spark.connect.grpc.binding.address": HOST,
            "spark.connect.grpc.binding.port": connect_port,
        }
        server = start_process(
            "spark-submit",
            *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
            *("--master", master_url, "--executor-memory", "900m"),
            *(argument for name, value in settings.items() for argument in ("--conf", f"{name}={value}")),
            "spark-internal",
        )
        _wait_for_port(connect_port, server, log_path)
        yield SparkCluster(f"sc://{HOST}:{connect_port}", python, workers, Path(directory))


def _wait_for_port(port, process, log_path):
    deadline = time.monotonic() + STARTUP_SECONDS
    while True:
        with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
            return
        assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()[-3000:]
        time.sleep(0.3)
