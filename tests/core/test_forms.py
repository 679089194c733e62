"""The same split in any form, format and row order gives the result that plain Python sets give."""

import csv
import gzip
import io
import json
import random
from itertools import zip_longest

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from tests.support import get_sizes, join_lines, list_errors

PARTITIONS = ("train", "val", "test")


def delimited(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue().encode()


def saved(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def cells(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


def workbook(records):
    book = openpyxl.Workbook()
    for row in cells(records):
        book.active.append(row)
    return saved(book.save)


def parquet(records):
    return saved(lambda out: pq.write_table(pa.Table.from_pylist(records), out))


SOURCES = {
    "csv": lambda r: ("rows.csv", {"rows.csv": delimited(cells(r))}),
    "tsv.gz": lambda r: ("rows.tsv.gz", {"rows.tsv.gz": gzip.compress(delimited(cells(r), "\t"))}),
    "headerless": lambda r: (
        "{path: rows.txt, delimiter: '|', columns: [id, who, part]}",
        {"rows.txt": delimited(cells(r)[1:], "|")},
    ),
    "json": lambda r: ("rows.json", {"rows.json": r}),
    "json member": lambda r: ("{path: rows.json, key: data}", {"rows.json": {"tags": [], "data": r}}),
    "jsonl": lambda r: ("rows.jsonl", {"rows.jsonl": join_lines(map(json.dumps, r))}),
    "xlsx": lambda r: ("rows.xlsx", {"rows.xlsx": workbook(r)}),
    "parquet floats": lambda r: ("rows.parquet", {"rows.parquet": parquet([{**x, "id": float(x["id"])} for x in r])}),
    "mixed shards": lambda r: (
        "'shards/**/*'",
        {"shards/2.parquet": parquet(r[:5]), "shards/10.csv": delimited([row[::-1] for row in cells(r[5:])])},
    ),
}


def per_partition(suffix, encode, options=""):
    def form(records, lists):
        names = ", ".join(f"{name}: {name}.{suffix}" for name in lists)
        return f"{{files: {{{names}}}{options}}}", {f"{name}.{suffix}": encode(ids) for name, ids in lists.items()}

    return form


def one_file(name, encode):
    return lambda records, lists: (f"{{lists: {name}}}", {name: encode(lists)})


def positions(records, lists):
    at = {record["id"]: position for position, record in enumerate(records)}
    return "{lists: l.json, holds: positions}", {
        "l.json": {name: [at[id] for id in ids] for name, ids in lists.items()}
    }


FORMS = {
    "column": lambda records, lists: ("{column: part}", {}),
    "table": lambda records, lists: (
        "{table: m.csv, column: Part}",
        {"m.csv": delimited([("ID", "part"), *((id, name) for name, ids in lists.items() for id in ids)])},
    ),
    "id lists": per_partition("txt", join_lines),
    "headed lists": per_partition("csv", lambda ids: join_lines(["id", *ids])),
    "nested arrays": per_partition("json", lambda ids: [ids[:1], [ids[1:]]]),
    "npy": per_partition("npy", lambda ids: saved(lambda out: np.save(out, ids))),
    "json lists": one_file("l.json", lambda lists: {"seed": 1, **lists}),
    "yaml lists": one_file("l.yaml", yaml.dump),
    "npz": one_file("l.npz", lambda lists: saved(lambda out: np.savez(out, seed=1, **lists))),
    "wide": one_file("l.csv", lambda lists: delimited([list(lists), *zip_longest(*lists.values())])),
    "flags": one_file(
        "l.csv",
        lambda lists: delimited(
            [["", *lists], *([id, *(id in each for each in lists.values())] for ids in lists.values() for id in ids)]
        ),
    ),
    "positions": positions,
    "artifact": lambda records, lists: ("{}", {"split-artifact.json": {"version": 1, "membership": lists}}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("source", SOURCES)
def test_every_form_and_format_agrees_with_sets(project, source, form):
    rng = random.Random(source + form)
    people = [f"{name} {n}" for n in range(12) for name in ("Zoë", "O'Neil, Jo", 'a "b"')]
    records = [
        {"id": id, "who": rng.choice(people), "part": rng.choice(PARTITIONS)} for id in rng.sample(range(999), 40)
    ]
    records[rng.randrange(40)]["part"] = ""
    lists = {name: [record["id"] for record in records if record["part"] == name] for name in PARTITIONS}
    rng.shuffle(records)
    table, files = SOURCES[source](records)
    membership, more = FORMS[form](records, lists)
    contract = f"version: 1\nsource: {table}\nrows: {{id: id}}\ngroups: {{person: who}}\nmembership: {membership}\n"
    audit = project.write({**files, **more, "split-contract.yaml": contract}).audit()

    groups = {name: {record["who"] for record in records if record["part"] == name} for name in PARTITIONS}
    shared = sorted(who for who in people if sum(who in each for each in groups.values()) > 1)
    missing = [str(record["id"]) for record in records if not record["part"]]
    assert get_sizes(audit) == {name: (len(lists[name]), len(groups[name])) for name in PARTITIONS}
    assert list_errors(audit) == [("missing-rows", 1, missing), ("group-overlap", len(shared), shared[:10])]


@pytest.mark.parametrize("seed", range(15))
def test_faulty_lists_of_many_splits_agree_with_sets(project, seed):
    rng = random.Random(seed)
    group = {f"r{n}": f"g{rng.randrange(25)}" for n in range(30)}
    pool = [*group, "x1", "x2"]
    splits = [{name: rng.choices(pool, k=10) for name in PARTITIONS} for _ in range(rng.choice([1, 3, 25]))]
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {g: g}\nmembership: {lists: l.json}"
    files = {"rows.csv": delimited([("id", "g"), *group.items()]), "l.json": splits, "split-contract.yaml": contract}
    audit = project.write(files).audit()

    expected = {"unknown-rows": [], "missing-rows": [], "repeated-rows": [], "group-overlap": []}
    for index, split in enumerate(splits):
        entries = [id for ids in split.values() for id in ids]
        groups = [{group[id] for id in ids if id in group} for ids in split.values()]
        expected["unknown-rows"].append(set(entries) - set(group))
        expected["missing-rows"].append(set(group) - set(entries))
        expected["repeated-rows"].append({id for id in entries if entries.count(id) > 1})
        expected["group-overlap"].append({g for g in group.values() if sum(g in each for each in groups) > 1})
        rows = [len(set(ids) & set(group)) for ids in split.values()]
        assert list(get_sizes(audit, index).values()) == list(zip(rows, map(len, groups), strict=True))
    assert list_errors(audit) == [(rule, len(s), sorted(s)[:10]) for rule, sets in expected.items() for s in sets if s]


def test_lists_of_groups(project):
    contract = "version: 1\nsource: rows.csv\ngroups: {entity: entity}\nmembership: {lists: l.json, holds: entity}"
    project.write_twenty_row_split().write(
        {"split-contract.yaml": contract, "l.json": {"train": ["A", "B", "C", "Z"], "test": ["E"]}}
    )
    audit = project.audit()
    assert get_sizes(audit) == {"train": (3, 3), "test": (16, 1)}
    assert list_errors(audit) == [("unknown-rows", 1, ["Z"]), ("missing-rows", 1, ["3"])]


def test_declared_partitions_leave_other_lists_out(project):
    contract = "version: 1\nmembership: {lists: l.json}\npartitions: {train: {}, val: {}}"
    project.write({"split-contract.yaml": contract, "l.json": {"train": [1], "val": [2.0], "trainval": [1, 2]}})
    assert get_sizes(project.audit()) == {"train": (1,), "val": (1,)}


def test_a_glob_of_files_gives_splits_in_natural_order(project):
    files = {f"split_{n}.json": {"train": list(range(n)), "test": [99]} for n in (10, 2)}
    audit = project.write({**files, "split-contract.yaml": "version: 1\nmembership: {lists: split_*.json}"}).audit()
    assert [(split["name"], split["partitions"]["train"]["rows"]) for split in audit["splits"]] == [
        ("split_2", 2),
        ("split_10", 10),
    ]


def test_long_yaml_lists_keep_ids_as_typed(project):
    ids = [f"{n:04}" for n in range(300)]
    text = (
        "train:\n"
        + join_lines(f"  - {id}" for id in ids[:150])
        + "  - a b # c\n"
        + join_lines(f"  - '{id}'" for id in ids[150:])
    )
    contract = "version: 1\nsource: all.txt\nmembership: {lists: l.yaml}"
    files = {"l.yaml": text + "test: [no, null]\n", "all.txt": join_lines([*ids, "a b", "no", "null"])}
    audit = project.write({**files, "split-contract.yaml": contract}).audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (301,), "test": (2,)})


def test_pandas_floats_in_a_short_column_are_whole_numbers(project):
    contract = "version: 1\nsource: all.txt\nmembership: {lists: l.csv}"
    project.write({"split-contract.yaml": contract, "all.txt": "0\n1\n2\n", "l.csv": ",train,test\n0,0,1.0\n1,2,\n"})
    assert list_errors(project.audit()) == []


def test_folders_give_a_row_per_file(project):
    contract = "version: 1\ngroups: {cat: {pattern: '/(\\w+)_'}}\nmembership: {folders: {train: a, test: 'b/*.jpg'}}"
    images = dict.fromkeys(["a/x/tom_1.jpg", "a/kit_1.jpg", "a/.DS_Store", "b/tom_2.jpg", "b/notes.txt"], b"")
    audit = project.write({**images, "split-contract.yaml": contract}).audit()
    assert (get_sizes(audit), list_errors(audit)) == (
        {"train": (2, 2), "test": (1, 1)},
        [("group-overlap", 1, ["tom"])],
    )
    project.run("record")
    assert project.write({"b/rex_1.jpg": b""}).audit()["checks"]["artifact-stale"] == "fail"
