"""Tolerances, readings, folds and statements."""

from dataclasses import replace

import pytest

from tests.wording.splits import SPLITS, build_audit, check_text, list_statuses

EVEN = build_audit("image", None, train=(7660, 0), test=(2340, 0))  # 76.6% and 23.4%


@pytest.mark.parametrize(
    ("amount", "status"),
    [
        ("2,340 images", "verified"),
        ("2,341 images", "false"),
        ("2,300 images", "imprecise"),
        ("2,400 images", "false"),
        ("2.3k images", "verified"),
        ("2.5k images", "imprecise"),
        ("2.6k images", "false"),
        ("about 2,450 images", "verified"),
        ("about 2,700 images", "imprecise"),
        ("about 2,900 images", "false"),
        ("at least 2,340 images", "verified"),
        ("more than 2,340 images", "false"),
        ("fewer than 2,341 images", "verified"),
        ("23% of the images", "verified"),
        ("23.4% of the images", "verified"),
        ("25% of the images", "imprecise"),
        ("25.4% of the images", "false"),
        ("about 25% of the images", "verified"),
        ("about 30% of the images", "imprecise"),
        ("about 31% of the images", "false"),
        ("a quarter of the images", "imprecise"),
        ("a fifth of the images", "false"),
        ("2,340 of 10,000 images", "verified"),
        ("2,340 of 12,345 images", "false"),
    ],
)
def test_tolerance(tmp_path, amount, status):
    assert list_statuses(tmp_path, f"The test set has {amount}.", EVEN) == [status]


def test_a_truncated_share_passes(tmp_path):
    assert list_statuses(tmp_path, "76% of the images are used for training.", EVEN) == ["verified"]


def test_a_requested_share_that_whole_groups_cannot_meet_only_warns(tmp_path):
    _, (finding,) = check_text(tmp_path, "20% of the machines are held out.", SPLITS["sensors"])  # 3 of 12
    assert finding.severity == "warning"


@pytest.mark.parametrize(("test_rows", "severity"), [(250, "warning"), (251, "error")])
def test_ambiguity_blocks_beyond_five_points(tmp_path, test_rows, severity):
    audit = build_audit("row", "group", train=(1000 - test_rows, 80), test=(test_rows, 20))
    _, (finding,) = check_text(tmp_path, "We hold out 20% of the data.", audit)
    assert (finding.rule, finding.severity) == ("report-ambiguous", severity)


@pytest.mark.parametrize(
    "text",
    [
        "We hold out 25% of the images.",
        "We hold out 38% of the images.",
        "We train on 75% of the images.",
        "17.3% of the images are used for validation.",
        "17% of the training images are used for validation.",
    ],
)
def test_three_partitions_have_several_readings(tmp_path, text):
    assert list_statuses(tmp_path, text, SPLITS["xrays"]) == ["verified"]


def test_the_second_of_two_partitions_has_either_name(tmp_path):
    assert list_statuses(tmp_path, "The validation set has 2,340 images.", EVEN) == ["verified"]
    assert list_statuses(tmp_path, "The validation set has 1,234 images.", EVEN) == ["false"]


def test_validation_may_be_taken_from_train_where_the_split_has_none(tmp_path):
    text = "- train: 6,894 images\n- validation: 766 images\n- test: 2,345 images\n"
    assert list_statuses(tmp_path, text, EVEN) == ["ignored", "ignored", "false"]


def test_a_partition_is_found_by_its_own_name(tmp_path):
    audit = build_audit("image", None, train=(700, 0), test_seen=(210, 0), shifted=(90, 0))
    assert list_statuses(tmp_path, "The shifted set has 210 images.", audit) == ["false"]
    assert list_statuses(tmp_path, "The test_seen split has 210 images.", audit) == ["verified"]
    assert list_statuses(tmp_path, "The test set has 90 images.", audit) == ["verified"]


def test_a_named_data_set_is_this_one_where_the_contract_or_the_title_says_so(tmp_path):
    text = "PetScan-2 has 1,234 test images."
    named = replace(EVEN, contract=replace(EVEN.contract, name="petscan2"))
    assert list_statuses(tmp_path, text, EVEN) == ["ignored"]
    assert list_statuses(tmp_path, text, named) == ["false"]
    assert list_statuses(tmp_path, f"# The PetScan-2 data\n\n{text}", EVEN) == ["false"]
    assert list_statuses(tmp_path, "PetScan-2 has 7,660 training and 1,234 test images.", EVEN) == ["verified", "false"]


def write_folds(project):
    """Four folds of 2, 2, 2 and 14 rows."""
    rows = "".join(f"{n},{min(n // 2, 3) + 1}\n" for n in range(20))
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\nmembership: {fold: fold}\n"
    return project.write({"rows.csv": "id,fold\n" + rows, "split-contract.yaml": contract})


def list_claim_statuses(project, text):
    return [claim["status"] for claim in project.write({"README.md": text}).audit()["claims"]]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("We use 4-fold cross-validation.", "verified"),
        ("We use five-fold cross-validation.", "false"),
        ("Fold 4 has 14 rows.", "verified"),
        ("Fold 2 has 14 rows.", "false"),
        ("Each fold has 2 rows.", "false"),
        ("The validation set has 2 rows.", "verified"),
        ("The validation set has 5 rows.", "verified"),
        ("The validation set has 9 rows.", "false"),
        ("| Fold | Validation rows |\n|-|-|\n| 3 | 14 |\n", "false"),
        ("| Fold | Validation rows |\n|-|-|\n| 4 | 14 |\n", "verified"),
    ],
)
def test_a_figure_must_fit_the_folds_that_it_speaks_of(project, text, status):
    assert list_claim_statuses(write_folds(project), text) == [status]


def test_folds_may_lie_inside_a_single_split(project):
    assert list_claim_statuses(project.write_twenty_row_split(), "We tune with 5-fold cross-validation.") == ["ignored"]


def write_dated_rows(project, is_test):
    """Forty rows, one a day; the first half are cats."""
    rows = "".join(
        f"{n},{'cat' if n < 20 else 'dog'},2026-{1 + n // 20:02}-{1 + n % 20:02},{'test' if is_test(n) else 'train'}\n"
        for n in range(40)
    )
    contract = "version: 1\nsource: rows.csv\nrows: {id: id, label: pet, time: day}\nmembership: {column: split}\n"
    return project.write({"rows.csv": "id,pet,day,split\n" + rows, "split-contract.yaml": contract})


STRATIFIED = ["We use a stratified split.", "The split is stratified by pet.", "Rows were split with stratification."]
CHRONOLOGICAL = [
    "We split chronologically.",
    "The rows are split by date.",
    "We use a temporal split.",
]


@pytest.mark.parametrize("text", STRATIFIED + CHRONOLOGICAL)
def test_how_the_split_was_drawn(project, text):
    every_fourth, last_ten = ("verified", "false") if text in STRATIFIED else ("false", "verified")
    assert list_claim_statuses(write_dated_rows(project, lambda n: n % 4 == 0), text) == [every_fourth]
    assert list_claim_statuses(write_dated_rows(project, lambda n: n >= 30), text) == [last_ten]
    assert list_claim_statuses(project.write_twenty_row_split(), text) == ["ignored"]


def test_stratification_by_something_else_is_not_evaluated(project):
    assert list_claim_statuses(
        write_dated_rows(project, lambda n: n >= 30), "The split is stratified by hospital."
    ) == ["ignored"]


def test_the_test_set_was_used_once(project):
    project.write_twenty_row_split().run("record")
    seen = []
    for purpose in ("first", "second", "third"):
        seen += list_claim_statuses(project, "The test set was used only once.")
        assert project.run("record", "--test-use", purpose).exit_code == 0
    assert seen == ["ignored", "verified", "false"]


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        ("The test set has 40,000 images.", "error"),
        ("The test set has 40 million images.", "warning"),
        ("We evaluate on 40 images.", "warning"),
        ("The paediatric test set has 300 images.", "warning"),
        ("For pneumothorax, the test set has 2,000 images.", "warning"),
        ("We evaluate the model on 10,000 images.", "warning"),
    ],
)
def test_a_count_that_may_be_about_other_data_only_warns(tmp_path, text, severity):
    assert [finding.severity for finding in check_text(tmp_path, text, EVEN)[1]] == [severity]


@pytest.mark.parametrize(("count", "status"), [("7,812", "verified"), ("9,450", "imprecise"), ("9,451", "false")])
def test_train_may_be_counted_from_before_validation_was_taken_out(tmp_path, count, status):
    text = f"The training set has {count} images, of which 1,638 serve as the validation set."
    assert list_statuses(tmp_path, text, SPLITS["xrays"]) == [status, "verified"]


def test_digits_may_be_grouped_in_lakhs(tmp_path):
    split = build_audit("image", None, train=(1234567, 0), test=(2340, 0))
    assert list_statuses(tmp_path, "The training set has 12,34,567 images.", split) == ["verified"]


def test_rounding_excuses_no_more_than_a_tenth(tmp_path):
    assert list_statuses(tmp_path, "The test set has 1,000 reviews.", SPLITS["reviews"]) == ["false"]  # 885


@pytest.mark.parametrize(("count", "status"), [("300", "ignored"), ("3,150", "verified"), ("4,400", "false")])
def test_some_of_a_partition_cannot_be_more_than_all_of_it(tmp_path, count, status):
    assert list_statuses(tmp_path, f"We photographed {count} test images.", SPLITS["xrays"]) == [status]


@pytest.mark.parametrize(
    ("count", "status"), [("300", "ignored"), ("2,750", "false"), ("3,150", "verified"), ("9,900", "ignored")]
)
def test_unknown_wording_is_a_size_only_near_the_partitions(tmp_path, count, status):
    text = f"The last {count} images in the archive are the test set."
    assert list_statuses(tmp_path, text, SPLITS["xrays"]) == [status]


@pytest.mark.parametrize(("count", "status"), [("9,450", "verified"), ("6,638", "false")])
def test_train_may_include_validation(tmp_path, count, status):
    assert list_statuses(tmp_path, f"The training set has {count} images.", SPLITS["xrays"]) == [status]


def test_a_supposition_lasts_for_its_paragraph(tmp_path):
    text = "Imagine a small clinic. The test set has 50 images.\n\nThe test set has 50 images."
    assert list_statuses(tmp_path, text, EVEN) == ["ignored", "false"]
