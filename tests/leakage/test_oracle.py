"""Random splits in every membership form, against the rules written out plainly over Python lists."""

import random
from collections import Counter
from fractions import Fraction

import pytest

from tests.support import join_lines

RANKS = {"train": 0, "validation": 1, "test": 2}
TERMS = """version: 1
rows: {id: id, label: y, time: at, parent: of}
groups: {unit: {column: unit, isolate: []}}
partitions: {train: {max_group_share: 30%}, validation: {max_group_share: 40%}, test: {}}
classes: {min_rows: 2, min_groups: 2, max_shift: 15%}
time: {gap: 1d, cutoff: 2026-01-20, label_delay: 2d, features_known: {text: known}}
duplicates: {columns: [text]}
"""


def draw(rng, folds):
    rows = [
        {
            "id": f"r{n}",
            "unit": f"u{rng.randrange(7)}",
            "y": rng.choice("aaabbc"),
            "day": (day := rng.randrange(2, 28)),
            "at": f"2026-01-{day:02}",
            "known": f"2026-01-{day + rng.choice([-1, 0, 0, 1]):02}",
            "of": rng.choice(["", "", f"r{rng.randrange(30)}", f"gone{rng.randrange(3)}"]),
            "text": f"t{rng.randrange(60)}",
            "fold": "test" if n % 5 == 0 else str(n % folds),
        }
        for n in range(max(30, 5 * folds))
    ]
    numbers = sorted({row["fold"] for row in rows} - {"test"}, key=int)
    role = lambda row, held: {"test": "test", held: "validation"}.get(row["fold"], "train")  # noqa: E731
    return rows, [{name: [row for row in rows if role(row, held) == name] for name in RANKS} for held in numbers]


def compute_expected(split):
    rows = [(name, row) for name, found in split.items() for row in found]
    partition_name = {row["id"]: name for name, row in rows}
    start = min(row["day"] for name, row in rows if name != "train")

    def select_class(found, y):
        return [row for row in found if row["y"] == y]

    def list_partitions(key, value):
        return len({name for name, row in rows if row[key] == value}) > 1

    whole = [row for _, row in rows]
    classes = {row["y"] for row in whole}
    counts = {
        "class-coverage": sum(
            any(len({r["unit"] for r in select_class(p, y)}) < 2 for p in split.values()) for y in classes
        ),
        "class-balance": sum(
            any(
                abs(Fraction(len(select_class(p, y)), len(p)) - Fraction(len(select_class(whole, y)), len(whole)))
                > Fraction(15, 100)
                for p in split.values()
            )
            for y in classes
        ),
        "group-concentration": len(
            {
                unit
                for name, limit in (("train", 30), ("validation", 40))
                for unit, size in Counter(row["unit"] for row in split[name]).items()
                if 100 * size > limit * len(split[name])
            }
        ),
        "time-order": sum(
            (row["day"] >= 20) != (name == "test")
            or any(RANKS[other] < RANKS[name] and row["day"] <= before["day"] + 1 for other, before in rows)
            for name, row in rows
        ),
        "label-maturity": sum(row["day"] + 2 > start for row in split["train"]),
        "feature-availability": sum(row["known"] > row["at"] for row in whole),
        "duplicates": sum(list_partitions("text", text) for text in {row["text"] for row in whole}),
        "derived-rows": sum(
            partition_name[row["of"]] != name if row["of"] in partition_name else list_partitions("of", row["of"])
            for name, row in rows
            if row["of"]
        ),
    }
    return {rule: count for rule, count in counts.items() if count}


def as_csv(rows):
    return join_lines(",".join(map(str, values)) for values in (rows[0], *(row.values() for row in rows)))


def write_split(form, rows, splits):
    """The files and the contract's lines of one membership form, and the splits that it holds."""
    ids = [{name: [row["id"] for row in found] for name, found in split.items()} for split in splits]
    source = "source: rows.csv\n"
    match form:
        case "fold":
            return {}, source + "membership: {fold: fold}", splits
        case "lists":
            return {"s.json": ids}, source + "membership: {lists: s.json}", splits
        case "artifact":
            return {"split-artifact.json": {"version": 1, "membership": ids}}, source, splits
        case "positions":
            numbers = [{name: [int(id[1:]) for id in found] for name, found in split.items()} for split in ids]
            return {"s.json": numbers}, source + "membership: {lists: s.json, holds: positions}", splits
        case "column":
            assigned = join_lines(["id,part", *(f"{id},{name}" for name, found in ids[0].items() for id in found)])
            return {"m.csv": assigned}, source + "membership: {table: m.csv, column: part}", splits[:1]
    tables = {f"{name}.csv": as_csv(found) for name, found in splits[0].items()}
    return tables, "membership: {files: {train: train.csv, validation: validation.csv, test: test.csv}}", splits[:1]


@pytest.mark.parametrize("form", ["fold", "lists", "artifact", "positions", "column", "tables"])
@pytest.mark.parametrize("folds", [2, 3, 4, 23])  # the last takes more than 64 bits for a mask
def test_every_count_agrees_with_the_oracle(project, form, folds):
    rows, splits = draw(random.Random(f"{form} {folds}"), folds)
    files, membership, splits = write_split(form, rows, splits)
    audit = project.write({"rows.csv": as_csv(rows), "split-contract.yaml": TERMS + membership, **files}).audit()
    assert audit["error"] is None
    blocking = [finding for finding in audit["findings"] if finding["severity"] == "error"]
    found = [{f["rule"]: f["count"] for f in blocking if f.get("split") == s["name"]} for s in audit["splits"]]
    assert found == list(map(compute_expected, splits))
