"""Whole-process time of the action, beside a plain `check`. Run: python -m benchmarks.action [ROWS...]

The API is the tests' loopback fake and the repository is on disk, so no time is spent on a network.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.github.description import build_event
from tests.github.fake import GitHub
from tests.github.project import CONTRACT, OWNERS, UNRELATED
from tests.github.server import Server
from tests.github.site import Site

REPEATS = 3
GROUP_SIZE = 4


def build_split(rows, held_out):
    """Every fifth group, starting from `held_out`, is the test set."""
    lines = {"train.txt": [], "test.txt": []}
    for row in range(rows):
        lines["test.txt" if row // GROUP_SIZE % 5 == held_out else "train.txt"].append(f"r{row}\n")
    return {name: "".join(ids) for name, ids in lines.items()}


def measure_command(command, exit_code, **options):
    """The least wall time and the least CPU time."""

    def read_clocks():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    runs = []
    for _ in range(REPEATS):
        before = read_clocks()
        done = subprocess.run(command, capture_output=True, text=True, **options)
        runs.append([end - start for start, end in zip(before, read_clocks(), strict=True)])
        assert done.returncode == exit_code, done.stdout + done.stderr
    return [min(column) for column in zip(*runs, strict=True)]


def compare_changes(site, rows):
    data = "id,entity\n" + "".join(f"r{row},g{row // GROUP_SIZE}\n" for row in range(rows))
    site.start(
        {"split-contract.yaml": CONTRACT + OWNERS, "data.csv": data, "README.md": "# Model\n"} | build_split(rows, 0)
    )
    check = measure_command([Path(sys.executable).with_name("split-gate"), "check"], 0, cwd=site.project.root)
    yield "plain check", check, check, 0

    site.open(UNRELATED, number=1)
    site.open({"README.md": "20% of rows were held out.\n"}, number=2)
    site.open(number=3)
    site.push(site.project.replace_split(build_split(rows, 1)), number=3)
    site.project.git("gc", "--quiet")  # as on a server, which would otherwise compress everything for each fetch
    for number, name, exit_code in [
        (1, "touches no split", 0),
        (2, "edits the report", 0),
        (3, "replaces the split", 1),
    ]:
        _, variables = site.prepare("pull_request", build_event("pull_request", pull_request=site.github.pulls[number]))
        site.server.requests.clear()
        command = [sys.executable, "-I", "-m", "gate.action"]
        seconds = measure_command(command, exit_code, env=variables | {"PATH": os.environ["PATH"]})
        yield name, seconds, check, len(site.server.requests) / REPEATS


if __name__ == "__main__":
    print(f"{'rows':>10}  {'':20}{'wall s':>8}{'CPU s':>8}{'wall / check':>14}{'requests':>10}")
    for rows in map(int, sys.argv[1:] or ["20", "1000000"]):
        with tempfile.TemporaryDirectory() as directory, Server(GitHub(), strict=False) as server:
            for name, (wall, cpu), (check, _), requests in compare_changes(Site(Path(directory), server), rows):
                print(f"{rows:10,}  {name:20}{wall:8.2f}{cpu:8.2f}{wall / check:14.1f}{requests:10.0f}", flush=True)
