"""The near-duplicate search's time and recall, and how every leakage rule grows with the rows.

Run: python -m benchmarks.leakage [--texts N] [--rows N]
"""

import argparse
import csv
import json
import random
import string
import tempfile
from itertools import accumulate
from pathlib import Path

import duckdb

from benchmarks.timing import GATE, call_in_child, run

THRESHOLD = 0.8
PLANTED_COUNT = 1000
TEXT_CONTRACT = f"""version: 1
source: rows.csv
membership: {{column: part}}
duplicates: {{columns: [text], similarity: {THRESHOLD}}}
"""
ALL_RULES_CONTRACT = """version: 1
source: rows.parquet
rows: {id: id, label: label, time: stamp, parent: parent}
groups: {unit: unit}
membership: {fold: fold}
partitions: {train: {}, validation: {max_group_share: 10%}}
classes: {min_rows: 5, min_groups: 2, max_shift: 1%}
time: {gap: 1d, label_delay: 7d, features_known: {x: known}}
duplicates: {columns: [text], normalize: true}
features: {columns: [x]}
predictions: {path: rows.parquet, column: prediction}
"""


def compute_jaccard(first, second):
    a, b = ({text[n : n + 5] for n in range(len(text) - 4)} for text in (first, second))
    return len(a & b) / len(a | b)


def write_texts(directory, count, cluster, is_above_threshold):
    """Texts of 80 words. PLANTED_COUNT test texts are edited until they are just above, or just below, the threshold.

    Half of all rows are one text ("same"), or one text with its last quarter rewritten ("template").
    """
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = [rng.choices(words, cum_weights=weights, k=80) for _ in range(count)]
    if cluster != "none":
        kept_count = 80 if cluster == "same" else 60
        texts[: count // 2] = [texts[0][:kept_count] + rng.choices(words, k=80 - kept_count) for _ in range(count // 2)]
    rows = [[" ".join(text), "test" if n % 5 == 0 else "train"] for n, text in enumerate(texts)]
    for number in range(PLANTED_COUNT):
        original = texts[count - 5 * number - 1]
        below = list(original)
        while compute_jaccard(" ".join(original), " ".join(below)) >= THRESHOLD:
            above = list(below)
            below[rng.randrange(80)] = rng.choice(words)
        rows[count - 5 * number - 5] = [" ".join(above if is_above_threshold else below), "test"]
    with (directory / "rows.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["text", "part"], *rows])
    (directory / "split-contract.yaml").write_text(TEXT_CONTRACT)


def write_skewed(directory, rows):
    """Half of the rows have one group, one text and one parent."""
    duckdb.execute(f"""copy (
        select 'r' || n as id, if(n % 2 = 0, 0, n // 8) as unit, hash(n) % 3 as label, hash(n, 1) % 3 as prediction,
               timestamp '2026-01-01' + to_seconds(n) as stamp, stamp + to_seconds(n % 100 - 98) as known,
               if(n % 2 = 0, 'r1', null) as parent, if(n % 2 = 0, 'same', 'text ' || n) as text,
               hash(n, 2) % 1000 as x, n % 5 as fold
        from range({rows}) as numbers (n)) to '{directory / "rows.parquet"}'""")
    (directory / "split-contract.yaml").write_text(ALL_RULES_CONTRACT)


def print_result(title, directory):
    result = run([GATE, "check", "--format", "json"], directory)
    (audit,) = json.loads(result.output)["audits"]
    match_count = sum(finding["count"] for finding in audit["findings"] if finding["rule"] == "near-duplicates")
    figures = f"{result.seconds:8.1f}{result.cpu_seconds:8.1f}{result.gigabytes:9.2f}"
    print(f"{title:48}{figures}{audit['error'] or match_count:>7}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    print(f"{'':48}{'seconds':>8}{'CPU':>8}{'peak GB':>9}{'near':>7}")
    with tempfile.TemporaryDirectory() as scratch_directory:
        for cluster, is_above_threshold in [("none", True), ("none", False), ("same", True), ("template", True)]:
            call_in_child(write_texts, Path(scratch_directory), options.texts, cluster, is_above_threshold)
            print_result(
                f"{PLANTED_COUNT:,} pairs just {'above' if is_above_threshold else 'below'}, cluster: {cluster}",
                scratch_directory,
            )
        for rows in (options.rows // 4, options.rows):
            call_in_child(write_skewed, Path(scratch_directory), rows)
            print_result(f"every rule, 5 folds, {rows:,} skewed rows", scratch_directory)
