"""Fitted steps and uses of the test set: recording them, and judging the record."""

import pytest

from tests.support import IDS, get_finding, join_lines, list_errors

ONCE = "partitions: {train: {}, test: {max_uses: 1}}\n"


def record(project, *arguments):
    run = project.run("record", *arguments)
    assert run.exit_code == 0, run.output


def test_a_step_fitted_on_train_passes_and_keeps_its_ids(project):
    record(project.write_twenty_row_split(), "--fitted", "scaler", "--on", "train")
    assert project.artifact()["preprocessing"] == [{"step": "scaler", "fitted_on": IDS[:4]}]
    assert project.audit()["checks"]["preprocessing-fit"] == "pass"


def test_rows_outside_train_count_once_until_the_step_is_fitted_anew(project):
    project.write_twenty_row_split().write(
        {"seen.txt": join_lines([*IDS[:6], "stranger"]), "seen.csv": "x,row_id\n1,r05\n"}
    )
    record(project, "--fitted", "scaler", "--on", "seen.txt")
    record(project, "--fitted", "pca", "--on", "seen.csv")
    assert list_errors(project.audit()) == [("preprocessing-fit", 3, ["r04", "r05", "stranger"])]
    record(project, "--fitted", "scaler", "--on", "train")
    assert list_errors(project.audit()) == [("preprocessing-fit", 1, ["r05"])]


def test_a_step_does_not_survive_a_split_that_moves_its_rows_into_test(project):
    record(project.write_twenty_row_split(), "--fitted", "scaler", "--on", "train")
    record(project.write_twenty_row_split(test=IDS[:1]), "--reason", "New draw.")
    assert list_errors(project.audit()) == [("preprocessing-fit", 1, ["r00"])]


@pytest.mark.parametrize(("on", "count"), [("train", 0), ("TEST", 16), (["r00", "r19"], 1), ([7], 1)])
def test_a_step_may_be_written_by_hand(project, on, count):
    project.write_twenty_row_split().write(
        {"split-artifact.json": {"version": 1, "preprocessing": [{"step": "s", "fitted_on": on}]}}
    )
    assert [found for _, found, _ in list_errors(project.audit())] == [count] * bool(count)


def test_each_fold_has_its_own_fit(project, table):
    table("x", [[1, 0], [2, 1], [3, 2]], form="fold")
    record(project, "--fitted", "scaler", "--on", "train")
    record(project.write({"ids.txt": "r0\nr2\n"}), "--fitted", "pca", "--on", "ids.txt")
    assert project.artifact()["preprocessing"][-1] == {"step": "pca", "split": "fold 1", "fitted_on": ["r0", "r2"]}
    assert list_errors(project.audit()) == []
    record(project, "--fitted", "scaler", "--on", "ids.txt", "--split", "2")
    assert list_errors(project.audit()) == [("preprocessing-fit", 1, ["r2"])]
    record(project.write({"ids.txt": "r0\nr1\nr2\n"}), "--fitted", "scaler", "--on", "ids.txt")
    assert list_errors(project.audit()) == [("preprocessing-fit", 1, [id]) for id in ("r0", "r1", "r2")]


def test_the_test_set_may_be_used_as_often_as_the_contract_says(project):
    record(project.write_twenty_row_split(terms=ONCE), "--test-use", "paper")
    assert project.audit()["checks"]["test-reuse"] == "pass"
    record(project, "--test-use", "paper")
    record(project)
    assert list_errors(project.audit()) == [("test-reuse", 2, ["paper", "paper"])]


def test_selection_is_for_validation_only(project, table):
    table("x", [[1, "train"], [2, "val"], [3, "test"]])
    record(project, "--test-use", "early stopping", "--on", "val", "--selection")
    record(project, "--test-use", "paper")
    assert list_errors(project.audit()) == []
    record(project, "--test-use", "threshold", "--selection")
    assert list_errors(project.audit()) == [("test-reuse", 1, ["threshold"])]


def test_only_a_new_test_set_starts_the_count_again(project):
    record(project.write_twenty_row_split(terms=ONCE), "--test-use", "first")
    record(project.write_twenty_row_split(test=IDS[:1], terms=ONCE), "--reason", "The test set was spent.")
    record(project, "--test-use", "second")
    assert list_errors(project.audit()) == []
    record(project, "--test-use", "third")
    assert get_finding(project.audit(), "test-reuse")["details"] == ["Not counted: 1 use before test was replaced."]
    project.write({"split-artifact.json": {**project.artifact(), "fingerprints": {"test": "0" * 32}}})
    assert ("test-reuse", 2, ["second", "third"]) in list_errors(project.audit())


def test_uses_written_by_hand_always_count(project):
    artifact = {"version": 1, "test_uses": [{"purpose": "a"}, {"purpose": "b", "partition": "Test"}]}
    project.write_twenty_row_split(terms=ONCE).write({"split-artifact.json": artifact})
    assert list_errors(project.audit()) == [("test-reuse", 2, ["a", "b"])]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fitted", "s"], "--fitted needs --on"),
        (["--selection"], "--selection needs --test-use"),
        (["--fitted", "s", "--on", "trian"], 'did you mean "train"'),
        (["--fitted", " ", "--on", "train"], "needs a name"),
        (["--fitted", "s", "--on", "train", "--split", "1"], 'no split "1"'),
        (["--test-use", "x", "--on", "train"], "not held out"),
    ],
)
def test_a_mistake_writes_nothing(project, arguments, cause):
    record(project.write_twenty_row_split())
    before, run = project.artifact(), project.run("record", *arguments)
    assert (run.exit_code, cause in run.output, project.artifact()) == (2, True, before)


def test_a_fitted_id_matches_its_row_in_another_spelling(project):
    contract = "version: 1\nmembership: {files: {train: train.txt, test: test.txt}}\n"
    project.write({"split-contract.yaml": contract, "train.txt": "1\n2\n", "test.txt": "3\n", "seen.txt": "2.0\n3.0\n"})
    record(project, "--fitted", "scaler", "--on", "seen.txt")
    assert list_errors(project.audit()) == [("preprocessing-fit", 1, ["3"])]
