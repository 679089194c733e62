"""What the history rules add to a check, when every held-out row of a large split is replaced.

Run: python -m benchmarks.history [--rows N ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.table import write_table
from benchmarks.timing import GATE, call_in_child, compare_commands


def replace_split(folder, suffix):
    """Validation and test change places, and the source gains a row. Returns how many rows that moves."""
    import duckdb

    db, source, membership = duckdb.connect(), f"'{folder}/source.{suffix}'", f"'{folder}/membership.{suffix}'"
    db.execute(f"""
        set enable_progress_bar = false;
        create table source as from {source};
        create table membership as from {membership};
        insert into source select * replace ('new' as row_id, 'new' as patient_id) from source limit 1;
        insert into membership values ('new', 'train');
        update membership set partition = if(partition = 'test', 'validation', 'test') where partition <> 'train';
        copy source to {source};
        copy membership to {membership}""")
    return db.execute("select count(*) from membership where partition <> 'train'").fetchone()[0]


def compare(folder, rows, suffix, options):
    def call(*command):
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    call_in_child(write_table, folder, rows, suffix, options.narrow)
    call(GATE, "record")
    call("git", "init", "--quiet")
    call("git", "add", ".")
    call("git", "-c", "user.name=author", "-c", "user.email=author@example.com", "commit", "--message=Record")
    moved = call_in_child(replace_split, folder, suffix)
    call(GATE, "record", "--reason", "Benchmark.")
    check = [GATE, "check", "--format", "json"]
    runs = compare_commands(
        {"check": (check, folder), "check --base": ([*check, "--base", "HEAD"], folder)}, options.repeats
    )
    (audit,) = json.loads(runs["check --base"].output)["audits"]
    if [each["count"] for each in audit["findings"] if each["rule"] == "split-replaced"] != [moved]:
        sys.exit(f"{moved:,} rows moved, but the result is {audit}")
    plain = runs["check"]
    for name, each in runs.items():
        figures = f"{each.seconds:8.2f}{each.cpu_seconds:8.2f}{each.gigabytes:9.2f}{each.seconds / plain.seconds:9.2f}"
        print(f"{rows:>12,} {suffix:8}{name:14}{figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--narrow", action="store_true", help="only ids and groups")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{'rows':>12} {'format':8}{'command':14}{'seconds':>8}{'CPU':>8}{'peak GB':>9}{'x check':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        for rows in options.rows:
            for suffix in options.formats:
                compare(Path(scratch, f"{rows}-{suffix}"), rows, suffix, options)
