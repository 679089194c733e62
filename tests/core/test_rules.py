import pytest

from tests.support import IDS, TWENTY_TERMS, get_finding, get_sizes, join_lines, list_errors

VISITS = """
    id,patient,site,split
    1,p1,north,train
    2,p1,north,val
    3,p2,north,train
    4,p2,north,train
    5,p3,south,val
    6,p4,east,test
    7,p4,east,test
"""


def write_visits(project, terms, rows=VISITS):
    contract = f"version: 1\nsource: rows.csv\nrows: {{id: id}}\nmembership: {{column: split}}\n{terms}\n"
    return project.write({"rows.csv": rows, "split-contract.yaml": contract}).audit()


def test_each_level_has_its_own_overlap_finding(project):
    audit = write_visits(project, "groups: {patient: patient, site: site}")
    assert list_errors(audit) == [("group-overlap", 1, ["p1"]), ("group-overlap", 1, ["north"])]
    assert audit["findings"][0]["message"] == "1 / 4 patients (25%) is in both train and val"


def test_isolate_protects_only_the_partitions_named(project):
    assert list_errors(write_visits(project, "groups: {patient: {column: patient, isolate: [TEST]}}")) == []
    assert list_errors(write_visits(project, "groups: {patient: {column: patient, isolate: [val]}}")) == [
        ("group-overlap", 1, ["p1"])
    ]


def test_isolating_a_partition_that_the_data_lacks_is_an_error(project):
    assert (
        'no partition "tset"' in write_visits(project, "groups: {patient: {column: patient, isolate: [tset]}}")["error"]
    )


def test_intended_overlap_is_reported_as_known_and_new_groups(project):
    write_visits(project, "groups: {patient: {column: patient, isolate: []}}")
    output = project.run("check").stdout
    assert output.startswith("ACCEPT")
    assert "Known and new" in output


@pytest.mark.parametrize(("limit", "verdict", "outcome"), [(1, "ACCEPT", "waived"), (0, "HOLD", "fail")])
def test_a_waiver_keeps_a_flaw_from_growing(project, limit, verdict, outcome):
    waiver = f"waivers: [{{rule: group-overlap, max: {limit}, reason: Known.}}]"
    audit = write_visits(project, f"groups: {{patient: patient}}\n{waiver}")
    assert (audit["verdict"], audit["checks"]["group-overlap"]) == (verdict, outcome)


def test_partitions_must_be_declared_and_filled(project):
    audit = write_visits(project, "partitions: {Train: {}, valid: {}, test: {}}")
    assert list_errors(audit) == [("partitions", 2, ["val", "valid"])]
    assert list(get_sizes(audit)) == ["Train", "valid", "val", "test"]


def test_one_partition_is_no_split(project):
    assert list_errors(write_visits(project, "", "id,split\n1,train\n2, TRAIN\n")) == [("partitions", 1, ["TRAIN"])]


def test_a_misspelt_partition_is_no_new_one(project):
    audit = write_visits(project, "", "id,split\n1,train\n2,train\n3,train.\n4,test\n5,test2\n")
    assert list_errors(audit) == [("partitions", 1, ["train."])]


def test_a_blank_partition_is_a_missing_row(project):
    assert list_errors(write_visits(project, "", "id,split\n1,train\n2,\n3,test\n")) == [("missing-rows", 1, ["2"])]


def test_a_row_without_an_id_is_named_by_its_place(project):
    audit = write_visits(project, "", "id,split\n1,train\n,train\n3,test\n3,train\n")
    assert list_errors(audit) == [("row-identity", 2, ["3", "rows.csv row 2"])]


def test_identity_is_text(project):
    rows = "id,g,split\n007,NA,train\n7,NA,train\n8,None,test\n9,e\u0301,train\n10, \u00e9\u00a0,test\n"
    assert list_errors(write_visits(project, "groups: {g: g}", rows)) == [("group-overlap", 1, ["\u00e9"])]


@pytest.mark.parametrize(("first", "second"), [("P1", "p1"), ("p007", "p7"), ("7.1", "7.10"), ("O'Neil", "O’Neil")])
def test_groups_that_look_alike_warn(project, first, second):
    audit = write_visits(project, "groups: {g: g}", f"id,g,split\n1,{first},train\n2,{second},test\n3,{second},test\n")
    assert (audit["verdict"], get_finding(audit, "group-identity")["examples"]) == ("ACCEPT", [f"{first} ~ {second}"])


def test_groups_of_one_row_warn(project):
    assert write_visits(project, "groups: {patient: id}")["checks"]["group-identity"] == "warn"


def test_a_composite_never_confuses_its_parts(project):
    rows = "id,a,b,split\n1,x|y,z,train\n2,x,y|z,test\n3,x,y|z,test\n"
    assert list_errors(write_visits(project, "groups: {pair: [a, b]}", rows)) == []


def test_a_group_is_seen_on_every_line_of_a_repeated_id(project):
    contract = """
        version: 1
        rows: {id: id}
        groups: {g: g}
        membership: {files: {train: a.csv, test: b.csv}}
        waivers: [{rule: repeated-rows, max: 1, reason: Known.}]
    """
    project.write({"a.csv": "id,g\n1,x\n1,y\n", "b.csv": "id,g\n2,y\n", "split-contract.yaml": contract})
    assert list_errors(project.audit()) == [("group-overlap", 1, ["y"])]


def test_excluded_rows_are_not_eligible(project):
    terms = TWENTY_TERMS.replace("row_id}", "row_id, exclude: {path: bad.txt, reason: Corrupt.}}")
    contract = terms + "membership: {files: {train: train.txt, test: test.txt}}"
    project.write_twenty_row_split(train=IDS[:3]).write({"split-contract.yaml": contract, "bad.txt": "r03\nr19\n"})
    audit = project.audit()
    assert list_errors(audit) == [("unknown-rows", 1, ["r19"])]
    assert audit["total"] == {"rows": 18, "groups": {"entity": 4}}


def test_unused_rows_may_be_allowed(project):
    contract = TWENTY_TERMS + "membership: {files: {train: train.txt, test: test.txt}, unused: allowed}"
    project.write_twenty_row_split(train=IDS[:2]).write({"split-contract.yaml": contract})
    assert list_errors(project.audit()) == []
    assert "2 / 20 rows (10%)" in project.run("check").stdout


@pytest.mark.parametrize(
    ("source", "entry", "cause"),
    [
        ("img{}.jpg", "img{}", "extension"),
        ("img{}", "img{}.nii.gz", "extension"),
        ("img{}.png", "data/img{}.png", "directory"),
        ("a/img{}.png", "img{}", "a directory and a file extension"),
        ("IMG{}", "img{}", "letter case"),
        ("00{}", "{}", "zeros"),
        ("00{}", "{}.0", "decimal"),
    ],
)
def test_a_mismatch_shows_the_line_that_mends_it(project, source, entry, cause):
    contract = "version: 1\nsource: rows.csv\nrows:\n  id: file\nmembership: {files: {train: a.txt, test: b.txt}}\n"
    project.write(
        {
            "rows.csv": "file,x\n" + join_lines(source.format(n) + ",0" for n in range(1, 5)),
            "a.txt": join_lines(map(entry.format, (1, 2, 3))),
            "b.txt": entry.format(4),
            "split-contract.yaml": contract,
        }
    )
    expected, fix = get_finding(project.audit(), "unknown-rows")["details"]
    assert cause in expected
    project.write({"split-contract.yaml": contract.replace("id: file", fix.split("`")[1])})
    assert list_errors(project.audit()) == []


@pytest.mark.parametrize(
    ("train", "test", "holds"), [("ABCD", "E", "entity"), (range(4), range(4, 20), "positions")], ids=str
)
def test_entries_of_another_kind_are_recognised(project, train, test, holds):
    project.write_twenty_row_split().write({"train.txt": join_lines(train), "test.txt": join_lines(test)})
    assert f"`holds: {holds}`" in get_finding(project.audit(), "unknown-rows")["details"][1]


@pytest.mark.parametrize(
    ("positions", "rule", "cause"),
    [
        (range(1, 21), "unknown-rows", "count from 1"),
        (range(25), "unknown-rows", "25 rows"),
        (range(15), "missing-rows", "15 rows"),
    ],
)
def test_positions_into_another_table_show_no_false_leak(project, positions, rule, cause):
    contract = TWENTY_TERMS + "membership: {lists: l.json, holds: positions}"
    project.write_twenty_row_split().write(
        {"split-contract.yaml": contract, "l.json": {"train": [*positions[:9]], "test": [*positions[9:]]}}
    )
    audit = project.audit()
    assert cause in get_finding(audit, rule)["details"][0]
    assert (audit["verdict"], audit["checks"]["group-overlap"]) == ("HOLD", "skipped")


def write_folds(project, splits, terms=""):
    contract = f"version: 1\nmembership: {{lists: l.json, scheme: kfold}}\n{terms}"
    lists = [{name: list(ids) for name, ids in split.items()} for split in splits]
    return project.write({"split-contract.yaml": contract, "l.json": lists}).audit()


def test_fold_coverage_counts_never_and_twice(project):
    audit = write_folds(project, [{"train": "cd", "val": "ab"}, {"train": "ad", "val": "bc"}])
    assert list_errors(audit) == [("fold-coverage", 2, ["b", "d"])]


@pytest.mark.parametrize(
    "splits",
    [
        [{"train": "cd", "test": "ab"}, {"train": "ab", "test": "cd"}],
        [{"train": "cd", "val": "ab", "test": "z"}, {"train": "ab", "val": "cd", "test": "z"}],
        [{"train": "d", "val": "c", "test": "ab"}, {"train": "b", "val": "a", "test": "cd"}],
    ],
    ids=["test rotates", "sealed test", "inner validation"],
)
def test_honest_folds_cover_every_row(project, splits):
    assert write_folds(project, splits)["checks"]["fold-coverage"] == "pass"


def test_without_a_source_each_split_has_its_own_total(project):
    contract = "version: 1\nmembership: {lists: l.json}\npartitions: {train: {}, test: {rows: 50%}}"
    windows = [{"train": [1], "test": [2]}, {"train": [1, 2, 3], "test": [4, 5, 6]}]
    assert list_errors(project.write({"split-contract.yaml": contract, "l.json": windows}).audit()) == []


def test_a_fold_column_gives_one_finding_and_a_sealed_test(project):
    rows = "id,g,k\n1,a,0\n2,a,1.0\n3,b,1\n4,c,2\n5,d,Test\n6,d,test\n"
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {g: g}\nmembership: {fold: k}"
    audit = project.write({"rows.csv": rows, "split-contract.yaml": contract}).audit()
    assert list_errors(audit) == [("group-overlap", 1, ["a"])]
    assert [split["name"] for split in audit["splits"]] == ["fold 0", "fold 1", "fold 2"]
    assert get_sizes(audit, 1) == {"train": (2, 2), "validation": (2, 2), "test": (2, 1)}


def test_more_folds_than_an_integer_has_bits(project):
    rows = "id,g,k\n" + join_lines(f"{n},g{n // 2},{n // 2}" for n in range(200)) + "200,g99,0\n201,z,-1\n"
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {g: g}\nmembership: {fold: k, test: -1}"
    audit = project.write({"rows.csv": rows, "split-contract.yaml": contract}).audit()
    assert list_errors(audit) == [("group-overlap", 1, ["g99"])]
    assert get_sizes(audit, 99) == {"train": (199, 100), "validation": (2, 1), "test": (1, 1)}


def test_a_planned_contract_is_judged_on_feasibility_alone(project):
    contract = TWENTY_TERMS + "stage: planned\npartitions: {train: {}, test: {groups: 1, rows: 4}}"
    audit = project.write_twenty_row_split().write({"split-contract.yaml": contract}).audit()
    assert [rule for rule, outcome in audit["checks"].items() if outcome != "skipped"] == ["feasibility"]
    assert audit["verdict"] == "HOLD"


def test_planned_cannot_hide_a_split(project):
    assert (
        "the split is planned, but train.txt exists"
        in project.write_twenty_row_split(terms="stage: planned").audit()["error"]
    )
    assert 'values in its column "split"' in write_visits(project, "stage: planned")["error"]
