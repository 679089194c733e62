"""`separation` beside a plain audit of the same table.

Run: python -m benchmarks.proximity [--rows N]
"""

import argparse
import json
import tempfile
from pathlib import Path

import duckdb

from benchmarks.timing import GATE, compare_commands

CONTRACT = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {site: site}\nmembership: {column: part}\n"
# name -> (columns as SQL of the row number n and the site, the setting)
SHAPES = {
    "windows, 1,000 recordings": (
        "n % 1000 as recording, n // 1000 * 2.5 as start, 3.25 as length",
        "{within: recording, axes: [{start: start, length: length}]}",
    ),
    "windows, one recording": (
        "'r' as recording, n * 2.5 as start, 2.5 as length",
        "{within: recording, axes: [{start: start, length: length}]}",
    ),
    "windows that all overlap": ("n as start, n + 10000000 as stop", "{axes: [{start: start, end: stop}]}"),
    "tiles, one scene": (
        "n % 1000 * 256 as x, n // 1000 * 256 as y, 256 as size",
        "{axes: [{start: x, length: size}, {start: y, length: size}]}",
    ),
    "coordinates": (
        "round(40 + hash(n) / 2.0 ** 64 * 10, 6) as lat, round(hash(-n) / 2.0 ** 64 * 10, 6) as lon",
        "{latitude: lat, longitude: lon, min_distance: 100m}",
    ),
}


def measure_shape(directory, name, row_count):
    columns, separation = SHAPES[name]
    duckdb.execute(f"""
        copy (select printf('r%09d', n) as id, hash(n) % 50000 as site, if(site % 5 = 0, 'test', 'train') as part,
                     {columns} from range({row_count}) as numbers (n)) to '{directory}/rows.csv'""")
    (directory / "plain.split-contract.yaml").write_text(CONTRACT)
    (directory / "apart.split-contract.yaml").write_text(f"{CONTRACT}separation: {separation}\n")
    check = [GATE, "check", "--format", "json"]
    commands = {key: ([*check, f"{key}.split-contract.yaml"], directory) for key in ("plain", "apart")}
    plain, apart = compare_commands(commands, 3).values()
    findings = json.loads(apart.output)["audits"][0]["findings"]
    count = sum(finding["count"] for finding in findings if finding["rule"] == "proximity")
    ratios = f"{apart.seconds / plain.seconds:.1f}x the time, {apart.cpu_seconds / plain.cpu_seconds:.1f}x the CPU"
    print(f"{name:28}{plain.cpu_seconds:5.2f} and {apart.cpu_seconds:5.2f} CPU s; {ratios}; {count:,} rows", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        for name in SHAPES:
            measure_shape(Path(scratch), name, parser.parse_args().rows)
