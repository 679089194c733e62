"""The rule `replay` on folds that older scikit-learn releases drew.

Each literal is real output of the named release, with one character per group: its fold, or `-` for the test set.
"""

import json
from importlib.metadata import version

import pytest
from sklearn.model_selection import GroupKFold

import gate
from gate.solve import legacy
from tests.support import get_finding, join_lines

GROUP_SIZES = [(group * 7) % 3 + 1 for group in range(40)]
GROUP_BY_ROW = [group for group, size in enumerate(GROUP_SIZES) for _ in range(size)]

GROUP_K_FOLD = "{name: GroupKFold, n_splits: 3}"
STRATIFIED = "{name: StratifiedGroupKFold, n_splits: 3, shuffle: true, random_state: 4}"
NESTED = "{name: GroupShuffleSplit, test_size: 0.2, random_state: 0, then: {name: GroupKFold, n_splits: 3}}"

# scikit-learn 1.6.1 with numpy 1.26.4, which sorted without vector instructions
SCALAR_FOLDS = "0000220211100101212000111212000121222122"
SCALAR_NESTED_FOLDS = "1020-00211--222-2100-1-12-10-01102200121"
OLD_STRATIFIED_FOLDS = "1022100212010121200212012012011021201210"
# scikit-learn 1.8.0 with numpy 2.2.6, which sorted with AVX2
AVX2_FOLDS = "0202121000212221002220111100212021110100"
AVX2_NESTED_FOLDS = "1010-02121--020-0122-0-21-12-00221111200"
# scikit-learn 1.10.0
CURRENT_FOLDS = "0202121010202121010202121010202121210100"
CURRENT_STRATIFIED_FOLDS = "2121202210220112111001020211102001102020"


def write_folds(project, splitter, folds, recorded_version=None, fold_indices="012"):
    source = ["id,patient,label"]
    source += [f"r{row},{group},{row * row // 3 % 2}" for row, group in enumerate(GROUP_BY_ROW)]
    splits = []
    for fold in fold_indices:
        partition_by_fold = {fold: "validation", "-": "test"}
        split = {}
        for row, group in enumerate(GROUP_BY_ROW):
            split.setdefault(partition_by_fold.get(folds[group], "train"), []).append(f"r{row}")
        splits.append(split)
    artifact = {"version": 1, "membership": splits if len(splits) > 1 else splits[0]}
    if recorded_version:
        artifact["environment"] = {"scikit-learn": recorded_version}
    contract = "version: 1\nsource: rows.csv\nrows: {id: id, label: label}\ngroups: {patient: patient}\n"
    if splitter:
        contract += f"splitter: {splitter}\n"
    return project.write(
        {"rows.csv": join_lines(source), "split-contract.yaml": contract, "split-artifact.json": artifact}
    )


def swap_groups(folds, first, second):
    swapped = list(folds)
    swapped[first], swapped[second] = folds[second], folds[first]
    assert swapped != list(folds)
    return "".join(swapped)


def simulate_native_sort(monkeypatch, algorithm):
    """Make this CPU's sort behave as `algorithm`."""
    encode = legacy.encode_groups_in_sort_order
    monkeypatch.setattr(
        legacy,
        "encode_groups_in_sort_order",
        lambda groups, requested: encode(groups, algorithm if requested == "native" else requested),
    )


@pytest.mark.parametrize("recorded_version", [None, "1.6.1", "1.10.0"])
@pytest.mark.parametrize(
    ("splitter", "folds"),
    [
        (GROUP_K_FOLD, SCALAR_FOLDS),
        (GROUP_K_FOLD, CURRENT_FOLDS),
        (NESTED, SCALAR_NESTED_FOLDS),
        (STRATIFIED, OLD_STRATIFIED_FOLDS),
        (STRATIFIED, CURRENT_STRATIFIED_FOLDS),
    ],
)
def test_reproducible_folds_of_any_release_pass(project, splitter, folds, recorded_version):
    audit = write_folds(project, splitter, folds, recorded_version).audit()
    assert (audit["checks"]["replay"], audit["verdict"]) == ("pass", "ACCEPT")


@pytest.mark.parametrize("recorded_version", [None, "1.8.0"])
@pytest.mark.parametrize(
    ("splitter", "folds", "fold_indices"),
    [
        (GROUP_K_FOLD, AVX2_FOLDS, "012"),
        (GROUP_K_FOLD, AVX2_FOLDS, "2"),
        ("{name: GroupKFold, n_splits: 3, split: 1}", AVX2_FOLDS, "1"),
        (NESTED, AVX2_NESTED_FOLDS, "012"),
    ],
)
def test_folds_from_another_cpu_are_accepted(project, monkeypatch, splitter, folds, fold_indices, recorded_version):
    simulate_native_sort(monkeypatch, "scalar")
    audit = write_folds(project, splitter, folds, recorded_version, fold_indices).audit()
    assert (audit["checks"]["replay"], audit["verdict"]) == ("warn", "ACCEPT")
    assert "Keep the split" in json.dumps(get_finding(audit, "replay"))


@pytest.mark.parametrize("recorded_version", [None, "1.6.1"])
@pytest.mark.parametrize(
    ("splitter", "folds"),
    [
        (GROUP_K_FOLD, swap_groups(SCALAR_FOLDS, 0, 4)),
        (GROUP_K_FOLD, "1" + AVX2_FOLDS[1:]),
        (NESTED, swap_groups(AVX2_NESTED_FOLDS, 1, 4)),  # equal sizes, but across the first stage
        (STRATIFIED, swap_groups(OLD_STRATIFIED_FOLDS, 0, 3)),
        (STRATIFIED.replace("random_state: 4", "random_state: 5"), OLD_STRATIFIED_FOLDS),
    ],
)
def test_folds_that_no_release_gives_fail(project, splitter, folds, recorded_version):
    audit = write_folds(project, splitter, folds, recorded_version).audit()
    assert (audit["checks"]["replay"], audit["verdict"]) == ("fail", "HOLD")


def test_a_repeated_fold_is_not_a_tie_order(project):
    # Folds 1 and 2 have groups of the same sizes, so only their overlap distinguishes this membership.
    sizes = [sorted(size for size, fold in zip(GROUP_SIZES, AVX2_FOLDS, strict=True) if fold == n) for n in "12"]
    assert sizes[0] == sizes[1]
    assert write_folds(project, GROUP_K_FOLD, AVX2_FOLDS, fold_indices="011").audit()["checks"]["replay"] == "fail"


def test_an_exchange_of_equal_sized_groups_fails_under_a_stable_sort(project):
    audit = write_folds(project, GROUP_K_FOLD, swap_groups(CURRENT_FOLDS, 0, 3), "1.9.0").audit()
    assert (audit["verdict"], get_finding(audit, "replay")["count"]) == ("HOLD", 2)
    assert "environment.scikit-learn" in json.dumps(get_finding(audit, "replay"))


def test_the_record_command_stores_the_version(project):
    assert write_folds(project, GROUP_K_FOLD, CURRENT_FOLDS).run("record").exit_code == 0
    environment = project.artifact()["environment"]
    assert environment["scikit-learn"] == version("scikit-learn")
    assert "GroupKFold" not in environment


@pytest.mark.parametrize(("required", "given"), [(GROUP_K_FOLD, None), (None, GroupKFold(3))])
def test_the_record_function_stores_the_version(project, required, given):
    write_folds(project, required, CURRENT_FOLDS)
    gate.record(project.root, splitter=given)
    assert project.artifact()["environment"]["scikit-learn"] == version("scikit-learn")


def test_old_folds_recorded_under_a_new_release_are_accepted_on_another_cpu(project, monkeypatch):
    assert write_folds(project, GROUP_K_FOLD, SCALAR_FOLDS).run("record").exit_code == 0
    assert project.artifact()["environment"]["GroupKFold"] == "scikit-learn<1.9"
    monkeypatch.setattr(legacy, "encode_groups_in_sort_order", lambda groups, _: groups)  # reproduces no older order
    audit = project.audit()
    assert (audit["checks"]["replay"], audit["verdict"]) == ("warn", "ACCEPT")


def test_recording_an_unchanged_split_keeps_its_version(project):
    assert write_folds(project, GROUP_K_FOLD, AVX2_FOLDS, "1.8.0").run("record").exit_code == 0
    assert project.artifact()["environment"]["scikit-learn"] == "1.8.0"
