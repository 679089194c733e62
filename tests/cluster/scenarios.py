"""Seeded splits with many faults each, in each membership form that a cluster reads."""

import csv
import io
import json
import random
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

FORMS = ("column", "fold", "files", "lists of ids", "fold files", "no ids")
FAULTS = ("ids", "groups", "spellings", "leaks", "copies", "passages", "times")
PARTITIONS = ("train", "val", "test")


def create_scenario(seed):
    """Return the files of a project. The form follows from `seed`, and the rest is random."""
    rng = random.Random(seed)
    form = FORMS[seed % len(FORMS)]
    rows = _create_rows(rng)
    contract = _create_terms(rng, form)
    extension = rng.choice(["csv", "parquet", "jsonl"])
    tables = _store_rows(rng, form, rows, contract, extension)
    files = {name: encode_table(name, table) for name, table in tables.items()}
    if form != "no ids" and rng.random() < 0.3:
        contract["rows"]["exclude"] = {"path": "excluded.txt", "reason": "damaged"}
        files["excluded.txt"] = "".join(f"{row['id']}\n" for row in rng.sample(rows, 4) if row["id"]).encode()
    return files | {"split-contract.yaml": contract}


def encode_table(name, rows):
    buffer = io.BytesIO()
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), buffer)
        return buffer.getvalue()
    if name.endswith(".jsonl"):
        return "".join(json.dumps(row) + "\n" for row in rows).encode()
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _create_rows(rng):
    faults = {name for name in FAULTS if rng.random() < 0.5}
    labels = rng.choice([["cat", "dog", "emu"], ["0", "1", "1.0", "NA"], [f"{n / 7:.3f}" for n in range(90)]])
    rows = []
    for index in range(120):
        patient = index // 4
        row = {
            "id": str(index),
            "patient": f"P{patient}",
            "site": str(patient // 3),
            "label": rng.choice(labels),
            "seen": str(datetime(2026, 1, 1) + timedelta(days=index // 3)),
            "text": " ".join(f"w{rng.randrange(999)}" for _ in range(12)),
            "split": PARTITIONS[(patient >= 18) + (patient >= 24)],
        }
        rows.append(row)
    changes = {
        "ids": lambda row: {"id": rng.choice([None, rng.choice(rows)["id"]])},
        "groups": lambda row: rng.choice([{"patient": f"p0{rng.randrange(30)}"}, {"site": None}]),
        "spellings": lambda row: {"site": f"{rng.randrange(10)}.0", "id": row["id"] and f"{row['id']}.0"},
        "leaks": lambda row: {"split": rng.choice([*PARTITIONS, None])},
        "copies": lambda row: {name: rows[rng.randrange(3)][name] for name in ("text", "label", "seen")},
        "passages": lambda row: {"text": rng.choice([None, "short", f"As before: {rng.choice(rows)['text']} (sic)"])},
        "times": lambda row: {"seen": rng.choice([None, rng.choice(rows)["seen"], "2026-01-24 00:00:00.000000001"])},
    }
    for name in sorted(faults):
        for row in rng.sample(rows, 14):
            row.update(changes[name](row))
    return rows


def _create_terms(rng, form):
    contract = {"version": 1, "rows": {"label": "label", "time": "seen"}}
    if form != "no ids":
        contract["rows"]["id"] = "id"
    site = rng.choice([{}, {"optional": True}, {"isolate": "undecided"}, {"isolate": [], "known": "required"}])
    if rng.random() < 0.85:
        contract["groups"] = {"patient": "patient", "site": {"column": "site", **site}}
    if "fold" not in form and rng.random() < 0.7:
        test = {"rows": rng.choice(["20%", 25, {"min": "10%", "max": "30%"}])}
        if "groups" in contract:
            test["max_group_share"] = "15%"
        contract["partitions"] = {"train": {}, "val": {}, "test": test}
    if rng.random() < 0.3:
        contract["classes"] = {"min_rows": 6, "max_shift": "5%"}
    contract["time"] = rng.choice(
        [
            {"ordered": True},
            {"gap": "2d", "label_delay": "3d"},
            {"gap": {"steps": 2}},
            {"per": "patient"},
            {"cutoff": "2026-02-03", "features_known": {"text": "seen"}},
        ]
    )
    if rng.random() < 0.5:
        contract["contamination"] = {"columns": ["text"]}
    if form != "no ids":
        contract["duplicates"] = rng.choice([{"columns": ["text"]}, {"columns": ["text", "label"]}, {}])
    return contract


def _store_rows(rng, form, rows, contract, extension):
    def select_rows(*partitions, names=("id", "patient", "site", "label", "seen", "text")):
        return [{name: row[name] for name in names} for row in rows if row["split"] in partitions]

    if form in ("column", "fold"):
        if form == "fold":
            for index, row in enumerate(rows):
                row["split"] = row["split"] if row["split"] in ("test", None) else str(index // 10 % 3)
        contract |= {"source": f"rows/*.{extension}", "membership": {form: "split"}}
        return {f"rows/a.{extension}": rows[:50], f"rows/b.{extension}": rows[50:]}
    if form == "fold files":
        paths = {name: f"fold_{{fold}}/{name}.{extension}" for name in ("train", "val")}
        contract["membership"] = {"files": paths, "scheme": "kfold"}
        tables = {}
        for fold, held_out in enumerate(PARTITIONS):
            others = [name for name in PARTITIONS if name != held_out]
            tables[f"fold_{fold}/train.{extension}"] = select_rows(*others)
            tables[f"fold_{fold}/val.{extension}"] = select_rows(held_out)[fold:] + select_rows(others[0])[:fold]
        return tables
    contract["membership"] = {"files": {name: f"{name}.{extension}" for name in PARTITIONS}}
    if form == "lists of ids":
        contract["source"] = f"rows.{extension}"
        tables = {f"{name}.{extension}": select_rows(name, names=["id"]) for name in PARTITIONS}
        tables[f"test.{extension}"] += rng.sample([{"id": "7"}, {"id": "8.0"}, {"id": "999"}, {"id": "998"}], 2)
        return tables | {f"rows.{extension}": select_rows(*PARTITIONS, None)}
    if form == "no ids":
        return {
            f"{name}.{extension}": select_rows(name, names=("patient", "site", "label", "seen", "text"))
            for name in PARTITIONS
        }
    return {f"{name}.{extension}": select_rows(name) for name in PARTITIONS}
