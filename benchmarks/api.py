"""Speed of `init` and of each Python call, on a small and a large table, beside `split-gate check` on the same data.

Run: python -m benchmarks.api [ROWS...]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import polars as pl
from sklearn.model_selection import GroupShuffleSplit

import gate
from benchmarks.table import write_table
from benchmarks.timing import GATE, call_in_child, run

RECORDED = """version: 1
source: source.csv
rows: {id: row_id, label: label}
groups: {patient: patient_id}
membership: {files: {train: train.txt, test: test.txt}}
"""


def commands(folder: Path) -> None:
    jobs = {
        "import gate": [sys.executable, "-c", "import gate"],
        "init": [GATE, "init"],
        "init --group": [GATE, "init", "--group", "patient_id"],
        "check": [GATE, "check"],
    }
    for name, command in jobs.items():
        if name.startswith("init"):
            forget(folder)
        done = run(command, folder)
        assert done.status in (0, 1), name
        print(f"  {name:<24}{done.seconds:>7.2f}{done.cpu_seconds:>7.2f}")


def forget(folder: Path) -> None:
    shutil.rmtree(folder / ".github", ignore_errors=True)
    for file in folder.glob("split-*"):
        file.unlink()


def calls(folder: Path) -> None:
    forget(folder)
    (folder / "split-contract.yaml").write_text(RECORDED)
    frame, polars_frame = pd.read_csv(folder / "source.csv"), pl.read_csv(folder / "source.csv")
    splitter = GroupShuffleSplit(n_splits=1, test_size=0.2, random_state=0)
    train, test = next(splitter.split(frame, groups=frame.patient_id))
    split, names = {"train": train, "test": test}, {"id": "row_id", "groups": "patient_id", "label": "label"}
    codes = pd.factorize(frame.patient_id)[0]
    jobs = {
        "audit, first call": lambda: gate.audit(frame, **split, **names),
        "audit, pandas": lambda: gate.audit(frame, **split, **names),
        "audit, polars": lambda: gate.audit(polars_frame, **split, **names),
        "audit, arrays": lambda: gate.audit(**split, groups=codes),
        "record": lambda: gate.record(folder, **split, splitter=splitter),
        "record, unchanged": lambda: gate.record(folder, **split, splitter=splitter),
        "check, with replay": lambda: gate.check(folder),
        "load": lambda: gate.load(folder).report,
        "record_use": lambda: gate.record_use("evaluation", path=folder),
        "record_fit": lambda: gate.record_fit("scaler", path=folder),
    }
    for name, call in jobs.items():
        wall, cpu = time.perf_counter(), time.process_time()
        call().raise_for_verdict()
        print(f"  {name:<24}{time.perf_counter() - wall:>7.2f}{time.process_time() - cpu:>7.2f}")


if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or (1000, 1_000_000)):
        with tempfile.TemporaryDirectory() as name:
            call_in_child(write_table, Path(name), rows, "csv")
            print(f"{rows:,} rows; wall and CPU seconds. Whole processes:")
            commands(Path(name))
            print("Calls in a running process:")
            calls(Path(name))
