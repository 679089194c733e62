"""Content search beside its peers: CPU seconds of the whole process, peak memory, and the rows that each tool finds.

Run: python -m benchmarks.search [WORKLOAD ...] [--decon PYTHON] [--imagededup PYTHON] [--datasketch PYTHON]

Each PYTHON is the interpreter of an environment that has that peer (PyPI: decontaminate, imagededup, datasketch).
"""

import argparse
import csv
import json
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.search_data import write_corpus, write_images, write_short_texts
from benchmarks.timing import GATE, call_in_child, run

BASELINES = Path(__file__).with_name("baselines").resolve()
PEERS = {"corpus": "decon", "images": "imagededup", "short-texts": "datasketch"}
WORKLOADS = {
    "corpus": write_corpus,
    "images": write_images,
    "short-texts": write_short_texts,
    "corpus-1gb": partial(write_corpus, megabytes=1000),
    "chinese": partial(write_corpus, script="chinese"),
    "code": partial(write_corpus, script="code"),
    "one-document": partial(write_corpus, document_count=1),
    "500k-items": partial(write_corpus, item_count=500_000),
    "uniform-images": partial(write_images, count=5000, size=(160, 120), is_nearly_uniform=True),
    "10k-images": partial(write_images, count=10_000, size=(160, 120)),
    "100k-images": partial(write_images, count=100_000, size=(160, 120)),
}


def print_result(title, result, found_ids, planted):
    found_counts = Counter(planted.get(row_id) for row_id in found_ids)
    recalls = [f"{kind} {found_counts[kind]}/{count}" for kind, count in Counter(planted.values()).items()]
    figures = f"{result.seconds:8.1f}{result.cpu_seconds:8.1f}{result.gigabytes:9.2f}{found_counts[None]:7}"
    print(f"{title:30}{figures}  {', '.join(recalls)}", flush=True)


def run_workload(name, directory, peer_python):
    planted = call_in_child(WORKLOADS[name], directory)
    result = run([GATE, "check", "--violations", "violations.csv"], directory)
    if result.status > 1:
        raise SystemExit(result.output)
    with (directory / "violations.csv").open(newline="") as file:
        found_ids = {row["id"] for row in csv.DictReader(file) if row["rule"] in ("contamination", "near-duplicates")}
    print_result(f"{name}: split-gate", result, found_ids, planted)
    if peer_python:
        result = run([peer_python, BASELINES / f"{PEERS[name]}_script.py"], directory)
        print_result(f"{name}: {PEERS[name]}", result, json.loads(result.output.splitlines()[-1]), planted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS, default=list(PEERS))
    for peer in PEERS.values():
        parser.add_argument(f"--{peer}", metavar="PYTHON", type=lambda path: Path(path).absolute())
    options = parser.parse_args()
    print(f"{'':30}{'seconds':>8}{'CPU':>8}{'peak GB':>9}{'false':>7}  found")
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as directory:
            run_workload(name, Path(directory), vars(options).get(PEERS.get(name)))
