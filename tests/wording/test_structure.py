"""A figure that equals a fact anchors its siblings, whatever the nouns, names or language."""

import pytest

from tests.wording.splits import SPLITS, check_text, list_statuses

XRAYS = SPLITS["xrays"]  # 7,812 / 1,638 / 3,150 images of 840 / 180 / 180 patients
# Each is true with 3150 in place of {}.
LAYOUTS = {
    "table by row": "| Split | Clips |\n|-|-|\n| train | 7812 |\n| test | {} |",
    "table by column": "| Corpus | #Train | #Dev | #Test | #Classes |\n|-|-|-|-|-|\n| Wren | 7812 | 1638 | {} | 5 |",
    "table without row labels": "| Train | Dev | Test |\n|-|-|-|\n| 7812 | 1638 | {} |",
    "totals row": "| Class | Train | Test |\n|-|-|-|\n| cat | 12 | 50 |\n| dog | 7800 | 3100 |\n| Total | 7812 | {} |",
    "list": "- `train.csv` - 7812 rows with labels\n- `test.csv` - {} rows without labels",
    "key-value paragraphs": "**Training set**: 7812\n\n**Test set**: {}",
    "lists under headings": "### Train\n\n- 7812 clips\n\n### Test\n\n- {} clips",
    "directory tree": "```\ndata/\n├── train/  # 7812 files\n│   └── cat/  # 400\n└── test/  # {} files\n```",
    "printed object": "```\ntrain: Dataset(\n    num_rows: 7812\n)\ntest: Dataset(\n    num_rows: {}\n)\n```",
    "shapes": "```\nX_train shape: (7812, 224, 224)\nX_test shape: ({}, 224, 224)\n```",
    "sentence": "There are 7812 training, 1638 validation, and {} test clips.",
    "named data set": "BirdSnap has 7812 clips for training and {} for testing.",
    "chinese": "训练集包含7812张图片、测试集包含{}张图片。",
    "spanish": "El conjunto de entrenamiento tiene 7812 fotos y el conjunto de prueba tiene {} fotos.",
}


def list_errors(directory, text):
    return [finding for finding in check_text(directory, text + "\n", XRAYS)[1] if finding.severity == "error"]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_sibling_of_a_true_figure_is_evaluated(tmp_path, layout):
    assert check_text(tmp_path, layout.format(3150), XRAYS)[1] == []
    (finding,) = list_errors(tmp_path, layout.format(2900))
    (edit,) = finding.edits
    assert (edit.start, edit.old, edit.new) == (layout.index("{}"), "2900", "3150")


def test_without_an_anchor_unknown_nouns_are_not_evaluated(tmp_path):
    assert list_errors(tmp_path, "| Split | Boxes |\n|-|-|\n| train | 9000 |\n| test | 2900 |") == []


def test_an_anchor_gives_the_unit(tmp_path):
    (finding,) = list_errors(tmp_path, "| Split | Donors |\n|-|-|\n| train | 840 |\n| test | 900 |")
    assert finding.message.endswith("In fact test has 180 / 1,200 patients (15%)")


@pytest.mark.parametrize(
    "text",
    [
        "| Size | Train | Test |\n|-|-|-|\n| Large | 7812 | 3150 |\n| Small | 2500 | 3150 |",
        "| Split of the images | Note |\n|-|-|\n| 62/13/25 | chosen |\n| 80/10/10 | |",
        "- Train: 7812 images\n- Test: 3150 images\n\n# Extended\n\n- Train: 9000 images\n- Test: 2000 images",
        "Train: 7812, Test: 3150\n\nAfter SMOTE:\n\n- Train: 12000\n- Test: 3150",
        "- Train: 7812\n- Test A: 1000\n- Test B: 2150",
        "```\ntrain_size = 0.8\ntest_size = 0.2\n```",
        "## Changelog\n\n- Train: 7812 images\n- Test: 2900 images",
    ],
)
def test_other_splits_and_parts_of_a_partition_do_not_block(tmp_path, text):
    assert list_errors(tmp_path, text) == []


@pytest.mark.parametrize(
    ("total", "status"),
    [("12,600", "verified"), ("15,000", "false"), ("12,900", "imprecise"), ("90,000", "ignored")],
)
def test_a_total_beside_the_split(tmp_path, total, status):
    text = f"The dataset has {total} images: 7,812 for training, 1,638 for validation and 3,150 for testing."
    assert list_statuses(tmp_path, text, XRAYS) == [status, "verified", "verified", "verified"]


def test_a_total_elsewhere_blocks_unless_the_report_mentions_filtering(tmp_path):
    total, sizes = "The dataset has 15,000 images.\n\n", "- Train: 7,812\n- Test: 3,150\n"
    assert list_statuses(tmp_path, total, XRAYS) == ["ignored"]
    assert list_statuses(tmp_path, total + sizes, XRAYS)[0] == "false"
    assert list_statuses(tmp_path, f"{total}Blurred ones were removed.\n\n{sizes}", XRAYS)[0] == "imprecise"


def test_a_verified_claim_quotes_no_other_number(tmp_path):
    claims, _ = check_text(tmp_path, "Train (80%): 7,812 images; test: 2,900 images, 180 patients", XRAYS)
    assert [claim.words for claim in claims if claim.status == "verified"] == ["7,812 images", "180 patients"]


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("The test set has 12 tickets, of which 4 are urgent.", ["verified", "verified"]),
        ("The test set has 12 tickets, of which 6 are urgent.", ["verified", "false"]),
        ("The test set has 12 tickets. Staff marked 6 urgent tickets as spam.", ["verified"]),
        ("| Split | Tickets | Urgent |\n|-|-|-|\n| test | 12 | 6 |", ["verified", "false"]),
    ],
)
def test_class_counts(project, text, statuses):
    rows = "".join(f"{n},{'calm' if n % 3 else 'urgent'},{'test' if n < 12 else 'train'}\n" for n in range(60))
    contract = "version: 1\nsource: rows.csv\nrows: {id: id, noun: ticket, label: label}\nmembership: {column: split}\n"
    project.write({"rows.csv": f"id,label,split\n{rows}", "split-contract.yaml": contract, "README.md": text})
    assert [claim["status"] for claim in project.audit()["claims"]] == statuses


def test_a_claim_is_not_reworded_to_match_a_broken_split(project):
    text = "No entity is in both train and test.\n"
    project.write_twenty_row_split(test=["r18", "r19"]).write({"README.md": text})
    (finding,) = [each for each in project.audit()["findings"] if each["rule"] == "report-false"]
    assert finding["remedy"] == "Repair the split first (group-overlap), then check this claim again."


def test_a_claim_after_many_repeats_of_its_wording_is_read(tmp_path):
    text = "The test set has 3,150 images.\n\n" * 500 + "The test set has 2,900 images."
    assert [finding.line for finding in list_errors(tmp_path, text)] == [1001]
