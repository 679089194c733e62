"""What `record`, `test-reuse` and `split-replaced` know about the rows of an earlier version."""

import json

import pytest

from tests.history.changes import ARTIFACT, CONTRACT, STRICT, Change, get_errors
from tests.support import join_lines, list_errors

LISTS = "version: 1\nmembership: {files: {train: train.txt, test: test.txt}}\n"
TABLES = "version: 1\nmembership: {files: {train: train.csv, test: test.csv}}\n"
TRAIN = "text,label\nlong battery life,pos\nlate and damaged,neg\n"
TEST = "text,label\nstopped after a day,neg\nworth the price,pos\n"
SELECTION = [("test-reuse", 1, ["threshold"])]


def run_record(project, *arguments):
    run = project.run("record", *arguments)
    assert run.exit_code == 0, run.output


def audit_after_use(project, files, edit, *arguments):
    run_record(project.write(files), "--test-use", "threshold", "--selection", *arguments)
    run_record(project.write(edit), "--reason", "Edited.")
    return list_errors(project.audit())


@pytest.mark.parametrize(
    ("test_ids", "expected"),
    [
        (range(20_000), SELECTION),
        (range(400, 1400), SELECTION),
        (range(200), SELECTION),
        ([f"{number}.0" for number in range(1000)], SELECTION),
        (range(800, 1800), []),
        (range(1000, 2000), []),
    ],
    ids=["20 times the rows", "60% kept", "a subset", "as floats", "20% kept", "disjoint"],
)
def test_a_use_counts_while_most_rows_remain(project, test_ids, expected):
    files = {CONTRACT: LISTS, "train.txt": "a\nb\n", "test.txt": join_lines(range(1000))}
    assert audit_after_use(project, files, {"test.txt": join_lines(test_ids)}) == expected


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        (TRAIN, "text,label,batch\nstopped after a day,neg,1\nworth the price,pos,1\nnew row,pos,2\n", SELECTION),
        (TRAIN, "text,label\nstopped after a day,0\nworth the price,1\n", SELECTION),
        (TRAIN.replace("text", "review"), TEST.replace("text", "review"), SELECTION),
        (TRAIN, "label,text\nneg,never arrived here\npos,just as described\n", []),
    ],
    ids=["new column and row", "recoded labels", "renamed column", "other rows"],
)
def test_a_use_of_rows_without_ids(project, train, test, expected):
    files = {CONTRACT: TABLES, "train.csv": TRAIN, "test.csv": TEST}
    assert audit_after_use(project, files, {"train.csv": train, "test.csv": test}) == expected


def test_a_use_survives_a_dropped_column_and_then_a_new_row(project):
    files = {CONTRACT: TABLES, "train.csv": "x,y,z\n1,2,3\n", "test.csv": "x,y,z\n4,5,6\n7,8,9\n"}
    assert audit_after_use(project, files, {"train.csv": "x,y\n1,2\n", "test.csv": "x,y\n4,5\n7,8\n"}) == SELECTION
    run_record(project.write({"test.csv": "x,y\n4,5\n7,8\n0,0\n"}), "--reason", "One more.")
    assert list_errors(project.audit()) == SELECTION
    run_record(project.write({"test.csv": "x,y\n3,3\n6,6\n"}), "--reason", "A new test set.")
    assert list_errors(project.audit()) == []


def test_a_use_follows_its_rows_from_validation_into_test(project):
    files = {CONTRACT: "version: 1\nmembership: {lists: l.json}\n", "l.json": {"train": [1], "val": [2], "test": [3]}}
    edit = {"l.json": {"train": [1], "val": [3], "test": [2]}}
    assert audit_after_use(project, files, edit, "--on", "val") == SELECTION


def test_repeated_uses_share_one_sample(project):
    project.write({CONTRACT: LISTS, "train.txt": "a\n", "test.txt": join_lines(range(1000))})
    for purpose in ("first", "second"):
        run_record(project, "--test-use", purpose)
    (sample,) = project.artifact()["used_rows"]
    assert len(sample["rows"]) == 1368


@pytest.mark.parametrize(
    ("train_ids", "exit_code"),
    [(range(3000, -1, -1), 0), (range(1000, 2001), 2), (range(100, 3000), 2)],
    ids=["grown", "swapped", "10% removed"],
)
def test_a_larger_train_needs_a_reason_if_it_lost_rows(project, train_ids, exit_code):
    run_record(project.write({CONTRACT: LISTS + STRICT, "train.txt": join_lines(range(1000)), "test.txt": "a\nb\n"}))
    assert project.write({"train.txt": join_lines(train_ids)}).run("record").exit_code == exit_code


@pytest.mark.parametrize(
    ("train", "exit_code"), [("a,1.0\nb,0.0\nc,\n", 0), ("a,0\nb,0\nc,1\n", 2)], ids=["floats", "relabelled"]
)
def test_a_larger_train_needs_a_reason_if_a_label_changed(project, train, exit_code):
    contract = TABLES + STRICT + "rows: {id: id, label: y}\n"
    run_record(project.write({CONTRACT: contract, "train.csv": "id,y\na,1\nb,0\n", "test.csv": "id,y\nd,1\n"}))
    assert project.write({"train.csv": "id,y\n" + train}).run("record").exit_code == exit_code


@pytest.fixture
def local(origin):
    return Change(origin, is_local=True)


def test_a_new_column_needs_no_reason_and_no_approval(local):
    local.start({CONTRACT: TABLES, "train.csv": "x,y\n1.50,2\n", "test.csv": "x\n3\n"})
    local.write({"train.csv": "x,y,z\n1.5,2.0,a\n4,5,b\n", "test.csv": "x,y,z\n3,6,c\n"})
    local.record()
    assert get_errors(local.audit()) == {}


@pytest.mark.parametrize("terms", ["", "rows: {id: id}\nduplicates: {normalize: true}\n"], ids=["no ids", "ids"])
def test_a_new_column_does_not_hide_a_test_row_copied_into_train(local, terms):
    def add_ids(text, prefix):
        rows = (f"{prefix}{index},{row}" if index else f"id,{row}" for index, row in enumerate(text.splitlines()))
        return join_lines(rows) if terms else text

    local.start(
        {CONTRACT: TABLES + terms, "train.csv": add_ids("x,y\np,a\n", "a"), "test.csv": add_ids("x,y\nq,b\n", "b")}
    )
    local.write({"train.csv": add_ids("x,y,z\np,a,u\nq,b,v\n", "a"), "test.csv": add_ids("x,y,z\nq,b,u\n", "b")})
    local.record("--reason", "A new column.")
    finding = get_errors(local.audit())["split-replaced"]
    assert (finding.count, "train gained copies of 1 held-out row" in finding.message) == (1, True)


def test_a_column_that_test_lacks_is_compared_in_train(local):
    local.start({CONTRACT: TABLES + STRICT, "train.csv": TRAIN, "test.csv": "text\nworth the price\n"})
    local.write({"train.csv": TRAIN.replace("pos", "neg")})
    with pytest.raises(AssertionError, match="--reason"):
        local.record()
    local.record("--reason", "Relabelled.")
    finding = get_errors(local.audit())["split-replaced"]
    assert (finding.examples, finding.details[0]) == (("train.csv row 1",), "1 row given another value")


def test_no_approval_lifts_a_dropped_sample_of_used_rows(local):
    local.start().record("--test-use", "paper")
    local.commit_base().edit_artifact(used_rows=[])
    assert json.loads(local.read(ARTIFACT))["test_uses"]
    assert not get_errors(local.audit())["split-replaced"].approvable


def test_a_held_out_row_cannot_be_rewritten_under_its_id(local):
    header = "index,id,text\n"
    files = {"train.csv": header + "0,a,one\n", "test.csv": header + "0,b,two\n1,c,3\n"}
    local.start({CONTRACT: TABLES + "rows: {id: id}\n", **files})
    local.write({"train.csv": header + "0,a,uno\n", "test.csv": header + "0,c,3.0\n1,b,two\n"})
    local.record()
    assert get_errors(local.audit()) == {}
    local.write({"test.csv": header + "0,b,easier\n1,c,3\n"})
    local.record("--reason", "Reworded.")
    finding = get_errors(local.audit())["split-replaced"]
    assert (finding.examples, finding.details[0]) == (("b",), "1 row given another value")
