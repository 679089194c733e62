"""A cluster gives the embedded engine's result, however many shards it has."""

import json
import random
from itertools import product

import pytest

from gate.cluster import reading
from tests.cluster.scenarios import FORMS, create_scenario, encode_table
from tests.cluster.support import assert_same_result
from tests.support import get_finding, get_sizes, list_errors

TERMS = "version: 1\nrows: {id: id}\ngroups: {site: site}\nmembership: {files: {train: train.csv, test: test.csv}}\n"
COLUMN_TERMS = "version: 1\nsource: rows.csv\nmembership: {column: split}\n"


def format_csv(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def write_sites(project, train, test):
    return project.write(
        {
            "train.csv": format_csv("id,site", enumerate(train)),
            "test.csv": format_csv("id,site", enumerate(test, len(train))),
            "split-contract.yaml": TERMS,
        }
    )


@pytest.mark.parametrize(("seed", "shard_count"), [*product(range(len(FORMS)), [3]), (3, 1), (4, 1), (3, 16), (4, 16)])
def test_seeded_split(project, seed, shard_count):
    assert list_errors(assert_same_result(project.write(create_scenario(seed)).root, [shard_count]))


@pytest.mark.parametrize(
    ("train", "test", "shared"),
    [
        (["1.5", "2.25", "7"], ["7.0", "8"], ["7"]),
        (["1.1", "1.10", "7"], ["7.0", "8"], []),  # one file has 1.1 and 1.10, so all of the column's numbers are codes
    ],
)
def test_spellings_are_decided_from_all_shards(project, train, test, shared):
    audit = assert_same_result(write_sites(project, train, test).root, [7])
    assert [name for _, _, examples in list_errors(audit) for name in examples] == shared


@pytest.mark.parametrize("other", ["1.9", "3.125"])
def test_ambiguous_padding_is_the_same_error(project, other):
    train, test = (["1.1", other], ["1.10"]) if other == "1.9" else (["1.1"], ["1.10", other])
    assert "may be one number or two codes" in assert_same_result(write_sites(project, train, test).root, [7])["error"]


@pytest.mark.parametrize(("other", "examples"), [("Q", [["P01-1 ~ P1-01"]]), ("Q0000", [])])
def test_lookalikes_depend_on_names_in_other_shards(project, other, examples):
    audit = assert_same_result(write_sites(project, ["P01-1", other] * 2, ["P1-01"]).root, [7])
    assert [each["examples"] for each in audit["findings"] if each["rule"] == "group-identity"] == examples


def test_first_unreadable_time_is_reported(project):
    rows = [(n, "soon" if n % 7 == 5 else "2026-01-01", "train" if n < 20 else "test") for n in range(30)]
    terms = COLUMN_TERMS + "rows: {id: id, time: seen}\n"
    project.write({"rows.csv": format_csv("id,seen,split", rows), "split-contract.yaml": terms})
    assert 'row 6: "soon"' in assert_same_result(project.root)["error"]


def test_nanoseconds_break_a_tie_across_shards(project):
    rows = [(n, f"2026-01-01 00:00:00.0000000{n:02}", "train" if n in (0, 1, 2, 6) else "test") for n in range(12)]
    terms = COLUMN_TERMS + "rows: {id: id, time: seen}\ntime: {ordered: true}\n"
    project.write({"rows.csv": format_csv("id,seen,split", rows), "split-contract.yaml": terms})
    assert list_errors(assert_same_result(project.root)) == [("time-order", 3, ["3", "4", "5"])]


def test_rows_in_the_gap_are_not_missing(project):
    splits = ["train"] * 10 + [""] * 5 + ["test"] * 10
    rows = [(day, f"2026-01-{day:02}", split) for day, split in enumerate(splits, 1)]
    terms = COLUMN_TERMS + "rows: {id: id, time: seen}\ntime: {gap: 3d}\n"
    project.write({"rows.csv": format_csv("id,seen,split", rows), "split-contract.yaml": terms})
    assert list_errors(assert_same_result(project.root)) == [("missing-rows", 2, ["14", "15"])]


def test_more_than_64_slots(project):
    rows = [
        (n, f"s{n // 2}", "ab"[n % 2], f"2026-01-{n % 28 + 1:02}", f"t{n % 79}", (n + 1) // 2 % 40) for n in range(80)
    ]
    terms = """
        version: 1
        source: rows.csv
        rows: {id: id, label: label, time: seen}
        groups: {site: site}
        membership: {fold: fold}
        duplicates: {columns: [text]}
    """
    project.write({"rows.csv": format_csv("id,site,label,seen,text,fold", rows), "split-contract.yaml": terms})
    assert get_finding(assert_same_result(project.root, [2]), "group-overlap")["count"] == 40


def test_row_ranges_of_one_parquet_file(project, monkeypatch):
    monkeypatch.setattr(reading, "RANGE_ROWS", 7)
    rows = [{"id": None if n == 16 else n, "split": "train" if n < 15 else "test"} for n in range(20)]
    terms = "version: 1\nsource: rows.parquet\nrows: {id: id}\nmembership: {column: split}\n"
    project.write({"rows.parquet": encode_table("rows.parquet", rows), "split-contract.yaml": terms})
    assert list_errors(assert_same_result(project.root)) == [("row-identity", 1, ["rows.parquet row 17"])]


def test_files_as_people_save_them(project):
    train = "\ufeffExport of 3 May\r\n\r\nID;Site;Language\r\n1;a;en\r\n\r\n2;b;de\r\n3;c;en\r\n"
    test = [{"id": 4, "meta": {"site": "c"}}, {"id": 5, "meta": {"site": "b"}}]
    terms = """
        version: 1
        rows: {id: id}
        groups: {site: meta.site}
        membership:
          files:
            train: {path: train.csv, rename: {Site: meta.site}, where: {language: en}}
            test: test.jsonl
    """
    project.write(
        {"train.csv": train.encode(), "test.jsonl": encode_table("test.jsonl", test), "split-contract.yaml": terms}
    )
    assert list_errors(assert_same_result(project.root)) == [("group-overlap", 1, ["c"])]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("site: site", "site: sight", 'there is no column "sight"'),
        ("site: site", "site: site.name", "no row has a value at that path"),
        ("test.csv", "tests.csv", "tests.csv"),
    ],
)
def test_bad_input_is_the_same_error(project, old, new, message):
    write_sites(project, "ab", "cd").write({"split-contract.yaml": TERMS.replace(old, new)})
    assert message in assert_same_result(project.root)["error"]


@pytest.mark.parametrize("heading", ["", "scan\n"])
def test_lists_without_a_source(project, heading):
    terms = (
        TERMS.replace(".csv", ".txt").replace("rows: {id: id}\n", "").replace("site: site", "site: {pattern: '(.)-'}")
    )
    project.write(
        {"train.txt": f"{heading}a-1\nb-1\n", "test.txt": f"{heading}b-2\nc-1\n", "split-contract.yaml": terms}
    )
    assert list_errors(assert_same_result(project.root)) == [("group-overlap", 1, ["b"])]


def test_stale_artifact(project):
    assert write_sites(project, ["1", "2"], ["3", "3.0"]).run("record").exit_code == 0
    assert assert_same_result(project.root)["verdict"] == "ACCEPT"
    write_sites(project, ["1", "2", "4"], ["3", "3.0"])
    assert list_errors(assert_same_result(project.root)) == [("artifact-stale", None, ["test.csv", "train.csv"])]


def test_stored_glob(project, tmp_path):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket/a[1].csv").write_text("id,site,split\n1,a,train\n2,b,train\n")
    (tmp_path / "bucket/b.csv").write_text("id,site,split\n3,b,test\n")
    stores = tmp_path / "stores.yaml"
    stores.write_text(json.dumps({"lake": {"url": (tmp_path / "bucket").as_uri(), "examples": True}}))
    terms = COLUMN_TERMS.replace("rows.csv", "{store: lake, path: '*.csv'}") + "rows: {id: id}\ngroups: {site: site}\n"
    audit = assert_same_result(project.write({"split-contract.yaml": terms}).root, stores=stores)
    assert get_sizes(audit) == {"train": (2, 2), "test": (1, 1)}
    assert list_errors(audit) == [("group-overlap", 1, ["b"])]


def test_partition_without_content(project):
    rows = [
        {"id": n, "meta": {"text": f"t{n}" if n < 8 else None}, "split": "train" if n < 8 else "test"}
        for n in range(12)
    ]
    terms = COLUMN_TERMS.replace("csv", "jsonl") + "rows: {id: id}\nduplicates: {columns: [meta.text]}\n"
    project.write({"rows.jsonl": encode_table("rows.jsonl", rows), "split-contract.yaml": terms})
    assert assert_same_result(project.root)["verdict"] == "ERROR"


def test_template_that_only_all_shards_together_show(project):
    """Twelve train texts share a preamble with two items. No shard has ten of them, which a template needs."""
    rng = random.Random(0)

    def create_words(count):
        return " ".join(f"w{rng.randrange(10**6)}" for _ in range(count))

    preamble, copied = create_words(40), create_words(12)
    train = [f"{preamble} {create_words(7)}" for _ in range(12)] + [f"so {copied}"]
    test = [f"{preamble} {create_words(7)}" for _ in range(2)] + [copied] + [create_words(12) for _ in range(5)]
    rows = [(n, text, "train" if n < len(train) else "test") for n, text in enumerate(train + test)]
    terms = COLUMN_TERMS + "rows: {id: id}\ncontamination: {columns: [text]}\n"
    project.write({"rows.csv": format_csv("id,text,split", rows), "split-contract.yaml": terms})
    assert list_errors(assert_same_result(project.root)) == [("contamination", 1, ["15"])]
