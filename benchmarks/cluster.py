"""An audit on Spark against the embedded engine's: python -m benchmarks.cluster [ROWS ...]

Needs `spark-submit` on PATH, which `make e2e` installs in .tools/bin. The two workers share the machine's cores.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.table import write_table
from benchmarks.timing import GATE, call_in_child, run
from tests.e2e.spark import build_environment, run_spark

WARM_UP_ROWS = 100_000  # the first audit also starts the executors and their Python processes


def compare_audits(row_count, cluster):
    with tempfile.TemporaryDirectory() as directory:
        call_in_child(write_table, Path(directory), row_count, "parquet")
        arguments = ["check", "--format", "json"]
        runs = {
            "embedded": run([GATE, *arguments], directory),
            "cluster": run([cluster.python, "-m", "gate", *arguments, "--engine", cluster.url], directory),
        }
    assert json.loads(runs["cluster"].output) == json.loads(runs["embedded"].output), runs["cluster"].output[:2000]
    for name, each in runs.items():
        cost = f"{each.seconds:.1f} s, {each.seconds / row_count * 1e6:.1f} µs a row"
        print(f"{row_count:,} rows, {name}: {cost}, driver {each.gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    python = Path(shutil.which("spark-submit")).resolve().with_name("python")
    with run_spark(python) as spark:
        os.environ.update(build_environment(python))
        for count in (WARM_UP_ROWS, *(map(int, sys.argv[1:]) if sys.argv[1:] else (1_000_000, 10_000_000))):
            compare_audits(count, spark)
