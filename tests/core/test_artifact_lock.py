"""Concurrent updates of one artifact."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gate


def list_file_names(project):
    return sorted(path.name for path in project.root.iterdir())


def test_concurrent_processes_lose_no_entry_and_leave_no_file(project):
    expected_names = sorted([*list_file_names(project.write_twenty_row_split()), "split-artifact.json"])
    commands = [["--test-use", "a"], ["--test-use", "b"], ["--fitted", "scaler", "--on", "train"], []]
    processes = [
        subprocess.Popen([sys.executable, "-m", "gate", "record", *arguments], cwd=project.root)
        for arguments in commands
    ]
    assert [process.wait() for process in processes] == [0, 0, 0, 0]
    artifact = project.artifact()
    assert sorted(use["purpose"] for use in artifact["test_uses"]) == ["a", "b"]
    assert [fit["step"] for fit in artifact["preprocessing"]] == ["scaler"]
    assert list_file_names(project) == expected_names


def test_concurrent_threads_lose_no_entry(project):
    project.write_twenty_row_split()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda purpose: gate.record_use(purpose, path=project.root), "abcd"))
    assert sorted(use["purpose"] for use in project.artifact()["test_uses"]) == ["a", "b", "c", "d"]


def test_the_lock_file_of_a_killed_process_blocks_nothing(project):
    project.write_twenty_row_split().write({".split-artifact.json.lock": ""})
    assert project.run("record").exit_code == 0
    assert ".split-artifact.json.lock" not in list_file_names(project)
