import json
import random
from collections import Counter

import pytest

from gate.contract.discover import RepositoryPaths
from gate.contract.model import ChangePolicy
from gate.contract.read import read_contract
from gate.engine.database import Engine
from gate.history import approve
from gate.measure.membership_diff import LedgerDiff
from gate.membership.ledger import open_ledger
from gate.model.changes import Move
from gate.model.measurements import RowGroupCounts
from tests.history.changes import ARTIFACT, CONTRACT, IDS, STRICT, TERMS, create_split_files, format_rows, get_errors
from tests.support import Project, join_lines


def test_a_replaced_split_counts_what_moved_and_lists_the_dependents(change):
    change.start({CONTRACT: TERMS + "dependents: ['models/*.json']\n", "models/a.json": "{}", **create_split_files()})
    change.write(create_split_files("abf"))
    change.record("--reason", "More patients.")
    (finding,) = get_errors(change.audit()).values()
    assert (finding.rule, finding.count, finding.approvable) == ("split-replaced", 6, True)
    assert finding.examples == ("a1", "a2", "b1", "b2", "e1", "e2")
    assert finding.message == (
        "the split was replaced: 6 rows of 3 patients changed; 4 rows of 2 patients moved from train into test"
    )
    assert finding.details[1:] == (
        "2 rows of 1 patient moved from test into train",
        "Reason given: More patients.",
        "Re-evaluate: models/a.json",
    )


def test_new_train_rows_need_only_a_fresh_record(change):
    change.start().write(create_split_files(ids=["g1", *IDS, "g2"]))
    assert list(get_errors(change.audit())) == ["artifact-stale"]
    change.record()
    assert change.audit().verdict == "ACCEPT"


def test_row_order_line_ends_and_further_columns_replace_nothing(change):
    files = create_split_files(ids=IDS[::-1])
    files["rows.csv"] = files["rows.csv"].replace("\n", ",note\r\n")
    change.start().write(files)
    change.record()
    assert change.audit().verdict == "ACCEPT"


@pytest.mark.parametrize(
    ("edit", "examples", "detail"),
    [
        (create_split_files("efg", [*IDS, "g1"]), ("g1",), "1 row of 1 patient entered test"),
        (create_split_files(ids=IDS[:-1]), ("f2",), "1 row of 1 patient left test"),
        (create_split_files(ids=IDS[1:]), ("a1",), "1 row removed from the data or excluded"),
        (create_split_files(ids=[*IDS[1:], "g1", "g2"]), ("a1",), "1 row removed from the data or excluded"),
        ({"rows.csv": format_rows(IDS).replace("a1,A,yes", "a1,A,no")}, ("a1",), "1 row given another label"),
        ({"rows.csv": format_rows(IDS).replace("e1,E", "e1,F")}, ("e1",), "1 row given another patient"),
    ],
)
def test_each_way_to_replace_a_split(pull, edit, examples, detail):
    pull.start(terms=TERMS + STRICT).write(edit)
    pull.record("--reason", "Better.")
    finding = get_errors(pull.audit())["split-replaced"]
    assert (finding.count, finding.examples, finding.approvable) == (1, examples, True)
    assert detail in finding.details


def test_growing_the_list_of_exclusions(change):
    terms = TERMS.replace("label: label", "label: label, exclude: {path: bad.txt, reason: Broken.}")
    change.start({CONTRACT: terms, **create_split_files(ids=IDS[1:]), "rows.csv": format_rows(IDS), "bad.txt": "a1\n"})
    change.write({"bad.txt": "a1\nf2\n", "test.txt": join_lines(["e1", "e2", "f1"])})
    assert get_errors(change.audit())["split-replaced"].examples == ("f2",)


def test_a_fresh_artifact_does_not_supersede_the_old_one(change):
    change.start().write({**create_split_files("af"), ARTIFACT: None})
    assert not get_errors(change.audit())["split-replaced"].approvable
    change.record()
    audit = change.audit()
    assert "does not supersede the base's" in get_errors(audit)["split-replaced"].message
    assert audit.approval is None and approve(audit, "owner").verdict == "HOLD"


@pytest.mark.parametrize("edit", [{"id": "another"}, {"reason": None}])
def test_the_new_entry_must_name_the_base_and_give_a_reason(change, edit):
    change.start().write(create_split_files("af"))
    change.record("--reason", "Better.")
    (entry,) = json.loads(change.read(ARTIFACT))["supersedes"]
    change.edit_artifact(supersedes=[{key: value for key, value in (entry | edit).items() if value}])
    assert not get_errors(change.audit())["split-replaced"].approvable


def test_several_records_in_one_change(change):
    change.start().write(create_split_files(ids=[*IDS, "g1"]))
    change.record()
    change.write(create_split_files("af", [*IDS, "g1"]))
    change.record("--reason", "Better.")
    assert get_errors(change.audit())["split-replaced"].approvable


def test_an_unrecorded_split_has_nothing_to_supersede(change):
    change.start(record=()).write(create_split_files("af"))
    assert approve(change.audit(), "owner").verdict == "ACCEPT"


def test_returning_to_the_recorded_split_needs_no_new_record(change):
    change.start().write(create_split_files("af"))
    change.commit_base().write(create_split_files())
    assert approve(change.audit(), "owner").verdict == "ACCEPT"


USES = [{"purpose": "The final score."}]


@pytest.mark.parametrize(
    ("log", "entries", "rewritten"),
    [
        ("supersedes", [{"id": "a", "reason": "A."}], []),
        ("supersedes", [{"id": "a", "reason": "A."}], [{"id": "a", "reason": "B."}]),
        ("supersedes", [{"id": "a"}, {"id": "b"}], [{"id": "b"}, {"id": "a"}]),
        ("test_uses", USES, []),
    ],
)
def test_no_approval_lifts_a_rewritten_log(change, log, entries, rewritten):
    change.start().edit_artifact(**{log: entries})
    change.commit_base().edit_artifact(**{log: entries * 2})
    assert change.audit().checks["split-replaced"].outcome == "pass"
    change.edit_artifact(**{log: rewritten})
    change.write({CONTRACT: TERMS + "claim: More.\n"})
    assert log in get_errors(approve(change.audit(), "owner"))["split-replaced"].message
    change.write({ARTIFACT: None, CONTRACT: None, f"renamed.{CONTRACT}": TERMS})
    assert log in get_errors(approve(change.audit(), "owner"))["split-replaced"].message


def test_lists_in_a_hand_written_artifact(change):
    def create_artifact(train, test, **more):
        return {ARTIFACT: {"version": 1, "membership": {"train": train, "test": test}, **more}}

    change.start({CONTRACT: "version: 1\n", **create_artifact(["a", "b"], ["c"])}, record=())
    change.write(create_artifact(["d", "b", "a"], ["c"]))
    assert change.audit().verdict == "ACCEPT"
    change.write(create_artifact(["a", "c"], ["b"]))
    assert not get_errors(change.audit())["split-replaced"].approvable
    change.record("--reason", "Better.")
    assert get_errors(change.audit())["split-replaced"].approvable


@pytest.mark.parametrize("broken", ["rows.csv", ARTIFACT])
def test_repairing_a_base_that_cannot_be_read_is_approvable(change, broken):
    whole = change.start().read(broken)
    change.write({broken: ""})
    change.commit_base().write({broken: whole})
    finding = get_errors(change.audit())["split-replaced"]
    assert finding.approvable and finding.details[0].startswith(f"At the base: {broken}")


def test_reading_another_column_of_the_same_data_changes_only_the_contract(change):
    change.start(record=()).write({CONTRACT: TERMS.replace("patient: patient", "patient: id")})
    assert list(get_errors(change.audit())) == ["contract-changed"]


def diff_splits(tmp_path, terms, before, after):
    with Engine() as engine:
        ledgers = []
        for name, files in (("before", before), ("after", after)):
            root = Project(tmp_path / name).write({CONTRACT: f"version: 1\n{terms}\n", **files}).root
            ledgers.append(open_ledger(read_contract(root / CONTRACT, RepositoryPaths(root, root)), None, engine))
        return LedgerDiff(*ledgers).apply_policy(ChangePolicy(train="approval"))


def test_renaming_a_partition_moves_no_row_and_swapping_two_does(tmp_path):
    def create_lists(**ids):
        return {"l.json": {"train": ["a"], **ids}}

    terms = "membership: {lists: l.json}"
    assert not diff_splits(tmp_path, terms, create_lists(val=["b"], test=["c"]), create_lists(dev=["b"], TEST=["c"]))
    assert (
        diff_splits(
            tmp_path, terms, create_lists(val=["b"], test=["c"]), create_lists(val=["c"], test=["b"])
        ).rows.count
        == 2
    )
    assert diff_splits(tmp_path, terms, create_lists(x=["b"], y=["c"]), create_lists(x=["c"], y=["b"])).rows.count == 2


@pytest.mark.parametrize("folds", [3, 40])
def test_a_row_that_changes_its_fold_counts_once(tmp_path, folds):
    rows = "id,fold\n" + "".join(f"r{number},{number % folds}\n" for number in range(2 * folds))
    terms = "source: r.csv\nrows: {id: id}\nmembership: {fold: fold}"
    moved = diff_splits(tmp_path, terms, {"r.csv": rows}, {"r.csv": rows.replace("r0,0", "r0,1")})
    assert moved.rows.examples == ("r0",)
    assert moved.moves == (
        Move("train", "validation", RowGroupCounts(1, 0), True),
        Move("validation", "train", RowGroupCounts(1, 0)),
    )


def test_a_repeated_id_is_one_row(tmp_path):
    terms = "rows: {id: id, label: y}\nmembership: {files: {train: a.csv, test: b.csv}}"
    before = {"a.csv": "id,y\na,0\nb,1\nb,1\n", "b.csv": "id,y\nc,0\n"}
    assert not diff_splits(tmp_path, terms, before, before | {"a.csv": "id,y\na,0\nb,1\n"})
    assert diff_splits(tmp_path, terms, before, before | {"a.csv": "id,y\na,0\nb,1\nb,0\n"}).edited == {"label": 1}


def test_a_table_without_ids_is_compared_on_the_columns_of_the_base(tmp_path):
    terms = "membership: {files: {train: a.csv, test: b.csv}}"
    before = {"a.csv": "x,y\n1,a\n2,b\n", "b.csv": "x,y\n3,c\n"}
    assert not diff_splits(
        tmp_path, terms, before, {"a.csv": "Y,z,x\nb,0,2\nd,0,4\na,0,1\n", "b.csv": "Y,z,x\nc,0,3\n"}
    )
    assert diff_splits(tmp_path, terms, before, {"a.csv": "w,y\n1,a\n2,b\n", "b.csv": "w,y\n9,c\n"})
    assert diff_splits(tmp_path, terms, before, before | {"b.csv": "x,y\n3,c\n5,e\n"}).rows.examples == ("b.csv row 2",)


@pytest.mark.parametrize(("date", "rows"), [("2024/01/13", 0), ("2024-01-14", 1)])
def test_a_row_without_an_id_has_the_same_time_in_any_spelling(tmp_path, date, rows):
    terms = "source: r.csv\nrows: {time: at}\nmembership: {column: split}"
    before, after = ({"r.csv": f"at,split\n2024-01-01,train\n{at},test\n"} for at in ("2024-01-13", date))
    assert diff_splits(tmp_path, terms, before, after).rows.count == rows


@pytest.mark.parametrize("has_ids", [True, False])
def test_random_edits_are_counted_as_plain_python_counts_them(tmp_path, has_ids):
    terms = "source: r.csv\nmembership: {column: split}" + ("\nrows: {id: x}" if has_ids else "")
    rng, outcomes = random.Random(has_ids), set()
    for _ in range(20):
        values = list(range(8)) if has_ids else rng.choices(range(4), k=8)
        before = [(x, ("train", "val", "test")[index % 3]) for index, x in enumerate(values)]
        after = [(x, rng.choice(["train", "test"]) if rng.random() < 0.1 else partition) for x, partition in before[:7]]
        after += [row for row in (before[7], (8, "train"), (9, "test")) if rng.random() < (0.8 if row[0] < 9 else 0.2)]
        rng.shuffle(after)
        left, came = Counter(before) - Counter(after), Counter(after) - Counter(before)
        files = [{"r.csv": "x,y,split\n" + "".join(f"{x},0,{to}\n" for x, to in rows)} for rows in (before, after)]
        moved = diff_splits(tmp_path, terms, *files)
        assert bool(moved) == bool(left or any(partition != "train" for _, partition in came))
        assert moved.removed == (Counter(x for x, _ in before) - Counter(x for x, _ in after)).total()
        for partition in ("val", "test"):
            assert sum(m.extent.rows for m in moved.moves if m.source == partition) == sum(
                left[x, partition] for x in range(10)
            )
            assert sum(m.extent.rows for m in moved.moves if m.target == partition) == sum(
                came[x, partition] for x in range(10)
            )
        outcomes.add(bool(moved))
    assert outcomes == {True, False}
