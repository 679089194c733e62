"""`{fold}` in paths, and a fold column with a separate test file."""

import random

import pytest

import gate
from tests.support import get_finding, get_sizes, join_lines, list_errors

PATHS = "files: {train: 'fold_{fold}/train.csv', validation: 'fold_{fold}/val.csv', test: test.csv}"
FOLD_AND_FILE = "fold: fold, table: folds.csv, files: {test: test.csv}"
TERMS = "version: 1\nrows: {id: id}\ngroups: {site: site}\n"
SOURCE = "id,site\n" + join_lines(f"r{number},s{number // 2}" for number in range(24))


def format_table(ids, sites):
    return "id,site\n" + join_lines(f"{id},{sites[id]}" for id in ids)


@pytest.mark.parametrize(("fold_count", "has_source"), [(1, False), (3, True), (12, False), (23, True), (23, False)])
def test_fold_paths_agree_with_sets(project, fold_count, has_source):
    rng = random.Random(fold_count)
    sites = {f"r{number}": f"s{rng.randrange(40)}" for number in range(24)}
    test, development = list(sites)[:4], list(sites)[4:]
    files = {"rows.csv": format_table(sites, sites), "test.csv": format_table(test, sites)}
    expected_sizes, expected_overlaps = [], {}
    for fold in range(fold_count):
        rng.shuffle(development)
        split = {"train": development[5:], "validation": development[:5], "test": test}
        files[f"fold_{fold}/train.csv"] = format_table(split["train"], sites)
        files[f"fold_{fold}/val.csv"] = format_table(split["validation"], sites)
        groups = {name: {sites[id] for id in ids} for name, ids in split.items()}
        expected_sizes.append({name: (len(ids), len(groups[name])) for name, ids in split.items()})
        if shared := [site for site in set(sites.values()) if sum(site in each for each in groups.values()) > 1]:
            expected_overlaps[f"fold {fold}"] = len(shared)
    files["split-contract.yaml"] = f"{TERMS}{'source: rows.csv' * has_source}\nmembership: {{{PATHS}}}\n"
    audit = project.write(files).audit()
    assert [get_sizes(audit, index) for index in range(len(audit["splits"]))] == expected_sizes
    found = {each["split"]: each["count"] for each in audit["findings"] if each["severity"] == "error"}
    assert found == expected_overlaps


@pytest.mark.parametrize("fold_count", [32, 33])
def test_masks_at_the_width_of_an_integer(project, fold_count):
    project.write(
        {
            "rows.csv": "id,fold\n"
            + join_lines(f"r{number},{number % fold_count}" for number in range(2 * fold_count)),
            "split-contract.yaml": "version: 1\nsource: rows.csv\nrows: {id: id}\nmembership: {fold: fold}\n",
        }
    )
    audit = project.audit()
    assert list_errors(audit) == []
    assert get_sizes(audit, fold_count - 1) == {"train": (2 * fold_count - 2,), "validation": (2,)}


def write_two_folds(project, settings, second_validation="c,s3,0.9"):
    """Each fold scales `x` in its own way."""
    return project.write(
        {
            "fold_1/train.csv": "id,site,x\nb,s2,0.1\nc,s3,0.2\n",
            "fold_1/val.csv": "id,site,x\na,s1,0.3\n",
            "fold_2/train.csv": "id,site,x\na,s1,0.7\n",
            "fold_2/val.csv": f"id,site,x\nb,s2,0.8\n{second_validation}\n",
            "test.csv": "id,site,x\nt,s9,0.5\n",
            "split-contract.yaml": settings,
        }
    )


def test_kfold_matches_rows_by_id_when_their_values_differ(project):
    contract = f"{TERMS}membership: {{{PATHS}, scheme: kfold}}\nduplicates: {{columns: [x]}}\n"
    assert list_errors(write_two_folds(project, contract).audit()) == []
    assert list_errors(write_two_folds(project, contract, "d,s4,0.9").audit()) == [("fold-coverage", 1, ["c"])]


def test_folds_without_ids_are_compared_by_content_and_cannot_pass_as_kfold(project):
    audit = write_two_folds(project, f"version: 1\nmembership: {{{PATHS}}}\n", "t,s9,0.5").audit()
    assert get_finding(audit, "duplicates")["split"] == "fold 2"
    audit = write_two_folds(project, f"version: 1\nmembership: {{{PATHS}, scheme: kfold}}\n").audit()
    assert audit["verdict"] == "ERROR"


def test_fold_without_one_of_its_files_is_an_error(project):
    write_two_folds(project, f"{TERMS}membership: {{{PATHS}}}\n")
    (project.root / "fold_2/val.csv").unlink()
    expected = 'fold_2/val.csv: no such file, but fold_2/train.csv gives {fold} the value "2"'
    assert project.audit()["error"] == expected


def test_fold_directories_of_files(project):
    images = {"0/train/a": "A", "0/val/b": "B", "1/train/b": "B", "1/train/c": "A", "1/val/a": "A"}
    project.write({f"cv{name}.jpg": content for name, content in images.items()})
    contract = "version: 1\nmembership:\n  folders: {train: 'cv{fold}/train', val: 'cv{fold}/val/*.jpg'}\n"
    audit = project.write({"split-contract.yaml": contract}).audit()
    assert [get_sizes(audit, 0), get_sizes(audit, 1)] == [{"train": (1,), "val": (1,)}, {"train": (2,), "val": (1,)}]
    assert get_finding(audit, "duplicates")["split"] == "fold 1"


def test_test_file_is_sealed_whatever_its_own_fold_column_says(project):
    project.write(
        {
            "folds.csv": "id,site,fold\na,s1,0\nb,s2,1\nc,s3,1\n",
            "test.csv": "id,site,fold\nt,s9,0\n",
            "split-contract.yaml": f"{TERMS}membership: {{{FOLD_AND_FILE}}}\n",
        }
    )
    audit = project.audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (2, 2), "validation": (1, 1), "test": (1, 1)})
    project.write({"test.csv": "id,site\nt,s9\nc,s3\n"})
    assert list_errors(project.audit()) == [("repeated-rows", 1, ["c"]), ("group-overlap", 1, ["s3"])]


@pytest.mark.parametrize(
    ("membership", "expected_files"),
    [
        (PATHS, [f"fold_{fold}/{name}.csv" for fold in range(3) for name in ("train", "val")] + ["test.csv"]),
        (FOLD_AND_FILE, ["folds.csv", "test.csv"]),
    ],
)
def test_make_writes_the_form_and_load_reads_it(project, membership, expected_files):
    splitter = "splitter: {name: GroupShuffleSplit, test_size: 3, then: {name: GroupKFold, n_splits: 3}}\n"
    contract = f"{TERMS}source: rows.csv\nmembership: {{{membership}}}\n{splitter}"
    made = project.write({"rows.csv": SOURCE, "split-contract.yaml": contract}).run("make")
    assert made.exit_code == 0, made.output
    assert sorted(project.artifact()["files"]) == sorted([*expected_files, "rows.csv"])
    folds = gate.load(project.root).folds
    assert [[len(fold[name].ids) for name in ("train", "validation", "test")] for fold in folds] == [[12, 6, 6]] * 3


def test_record_refuses_a_shared_file_for_a_partition_that_varies(project):
    membership = "membership:\n  files: {train: 'train_{fold}.txt', test: test.txt}\n  unused: allowed\n"
    project.write({"rows.csv": SOURCE, "split-contract.yaml": f"{TERMS}source: rows.csv\n{membership}"})
    with pytest.raises(gate.GateError, match="test differs between the splits"):
        gate.record(project.root, [([0, 1], [2, 3]), ([2, 3], [0, 1])])
    assert not list(project.root.glob("*.txt"))


@pytest.mark.parametrize(
    ("membership", "expected"),
    [
        ("fold: fold, files: {test: test.csv}", "needs `table`"),
        ("fold: fold, table: a.csv, files: {val: b.csv}", "this has the role validation"),
        ("fold: fold, table: a.csv, files: {test: 'b{fold}.csv'}", "works only in the forms"),
        ("lists: 'split_{fold}.json'", "works only in the forms"),
        ("column: split, table: a.csv, files: {test: b.csv}", "membership takes one form"),
        ("files: {train: 'a{fold}*.csv', test: b.csv}", "is ambiguous next to a wildcard"),
        ("files: {train: 'a{fold}.csv', test: b.csv}", "no file matches this path for any value of {fold}"),
    ],
)
def test_invalid_fold_settings(project, membership, expected):
    project.write({"split-contract.yaml": f"version: 1\nmembership: {{{membership}}}\n"})
    assert expected in project.audit()["error"]
