"""`check --engine` on a real Spark cluster."""

import json
import time
from pathlib import Path

import pytest

from tests.cluster.scenarios import create_scenario
from tests.e2e.spark import kill_process_group, run_spark

SEED = 0  # its split breaks rules of every pass
WORKER_SPLIT = {
    "rows.csv": "id,patient,split\n" + "".join(f"{n},p{n // 4},{'test' if n > 81 else 'train'}\n" for n in range(100)),
    "split-contract.yaml": "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {patient: patient}\n"
    "membership: {column: split}\n",
}


@pytest.fixture(scope="module")
def spark(program):
    program("java")
    with run_spark(Path(program("spark-submit")).resolve().with_name("python")) as cluster:
        yield cluster


def read_result(process):
    try:
        return json.loads(process.communicate(timeout=400)[0])
    finally:
        process.kill()


def test_cluster_gives_the_embedded_result(spark, project):
    expected = project.write(create_scenario(SEED)).result()
    assert expected["verdict"] == "HOLD"
    assert read_result(spark.start_check(project.root, environment={"SPLIT_GATE_SHARDS": "2"})) == expected


def test_killed_worker_changes_nothing(spark, project):
    """This test is last, because it leaves the cluster one worker."""
    expected = project.write(WORKER_SPLIT).result()
    assert expected["verdict"] == "HOLD"
    earlier_count = spark.count_started_tasks()
    process = spark.start_check(project.root, environment={"SPLIT_GATE_SHARDS": "2"})
    while spark.count_started_tasks() < earlier_count + 7:  # the shards by id are stored by then
        assert process.poll() is None
        time.sleep(0.1)
    kill_process_group(spark.workers[0])
    assert process.poll() is None
    assert read_result(process) == expected
