"""An audit from S3 on the loopback interface against the same audit from disk: python -m benchmarks.stores [ROWS]

Needs SeaweedFS's `weed` on PATH, which `make e2e` installs in .tools/bin. The server shares the machine's cores.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import obstore

from benchmarks.table import ANSWER, write_table
from benchmarks.timing import GATE, call_in_child, compare_commands
from tests.e2e.seaweedfs import BUCKET, run_seaweedfs

REPEAT_COUNT = 3


def compare_audits(directory, row_count, server):
    local, stored = directory / "local", directory / "stored"
    call_in_child(write_table, local, row_count, "parquet")
    for path in local.glob("*.parquet"):
        obstore.put(server.bucket, path.name, path)
    contract = (local / "split-contract.yaml").read_text()
    contract = contract.replace("source.parquet", "{store: lake, path: source.parquet}")
    stored.mkdir()
    (stored / "split-contract.yaml").write_text(contract.replace("{table:", "{store: lake, table:"))
    (stored / "stores.yaml").write_text(f"lake: {{url: s3://{BUCKET}}}")

    command = [GATE, "check", "--format", "json"]
    runs = compare_commands(
        {"disk": (command, local), "S3": ([*command, "--stores", "stores.yaml"], stored)}, REPEAT_COUNT
    )
    print(f"{row_count:,} rows, {sum(path.stat().st_size for path in local.glob('*.parquet')) / 1e6:,.0f} MB")
    for name, run in runs.items():
        (audit,) = json.loads(run.output)["audits"]
        assert {each["rule"]: each["count"] for each in audit["findings"] if each["severity"] == "error"} == ANSWER
        print(f"{name}: {run.seconds:.1f} s, {run.cpu_seconds:.1f} CPU s, {run.gigabytes:.2f} GB")
    print(f"ratio: {runs['S3'].seconds / runs['disk'].seconds:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory, run_seaweedfs("weed") as seaweedfs:
        os.environ.update(seaweedfs.environment)
        compare_audits(Path(temporary_directory), int(sys.argv[1]) if sys.argv[1:] else 10_000_000, seaweedfs)
