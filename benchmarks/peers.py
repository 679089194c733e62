"""split-gate beside a pandas script, a DuckDB script and datacontract-cli, on the same files in one run.

Run: python -m benchmarks.peers [--rows N ...] [--datacontract PATH]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.table import ANSWER, NARROW_ANSWER, write_table
from benchmarks.timing import GATE, call_in_child, compare_commands, run

BASELINES = Path(__file__).with_name("baselines").resolve()


def build_commands(directory, suffix, options):
    commands = {"split-gate": [GATE, "check", "--format", "json"]}
    if options.narrow:
        return commands
    commands |= {
        f"{name} script": [sys.executable, BASELINES / f"{name.lower()}_script.py", suffix] for name in options.scripts
    }
    if options.datacontract:
        (directory / "datacontract.yaml").write_text(
            (BASELINES / "datacontract.yaml").read_text().replace("SUFFIX", suffix)
        )
        commands["datacontract-cli"] = [
            options.datacontract,
            "test",
            "--output",
            "peer.json",
            "--output-format",
            "json",
        ]
    return commands


def parse_answer(name, output, directory):
    """The faults that a tool found and, where it counts them, each partition's rows and patients."""
    if name == "datacontract-cli":
        checks = json.loads((directory / "peer.json").read_text())["checks"]
        return {c["name"]: int(c["diagnostics"]["value"]) for c in checks if c["result"] != "passed"}, None
    answer = json.loads(output)
    if name != "split-gate":
        return {rule: count for rule, count in answer["faults"].items() if count}, answer["sizes"]
    (audit,) = answer["audits"]
    sizes = {name: [p["rows"], p["groups"]["patient"]] for name, p in audit["splits"][0]["partitions"].items()}
    return {finding["rule"]: finding["count"] for finding in audit["findings"]}, sizes


def compare_tools(directory, rows, suffix, options):
    if not (directory / "split-artifact.json").exists():
        call_in_child(write_table, directory, rows, suffix, options.narrow)
        run([GATE, "record"], directory)
    runs = compare_commands(
        {name: (command, directory) for name, command in build_commands(directory, suffix, options).items()},
        options.repeats,
    )
    gate_run = runs["split-gate"]
    _, gate_sizes = parse_answer("split-gate", gate_run.output, directory)
    for name, each in runs.items():
        faults, sizes = parse_answer(name, each.output, directory)
        if faults != (NARROW_ANSWER if options.narrow else ANSWER) or sizes not in (None, gate_sizes):
            sys.exit(f"{name} gave another answer: {faults}, {sizes}")
        figures = (
            f"{each.seconds:8.2f}{each.cpu_seconds:8.2f}{each.gigabytes:9.2f}{each.seconds / gate_run.seconds:14.2f}"
        )
        print(f"{rows:>12,} {suffix:8}{name:18}{figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--scripts", nargs="*", default=["DuckDB", "pandas"])
    parser.add_argument("--datacontract", help="the datacontract program, installed in an environment of its own")
    parser.add_argument("--narrow", action="store_true", help="only ids and groups, and only split-gate")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="keep the generated files in this directory for the next run")
    options = parser.parse_args()
    print(f"{'rows':>12} {'format':8}{'tool':18}{'seconds':>8}{'CPU':>8}{'peak GB':>9}{'x split-gate':>14}")
    with tempfile.TemporaryDirectory() as scratch:
        for rows in options.rows:
            for suffix in options.formats:
                name = f"{rows}-{suffix}{'-narrow' if options.narrow else ''}"
                compare_tools((options.keep or Path(scratch)) / name, rows, suffix, options)
