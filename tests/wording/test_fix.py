"""`check --fix` changes the wrong words and nothing else."""

import codecs

import pytest

from gate.commands.fix import apply_fixes
from gate.errors import InputError
from gate.pipeline.contracts import check_paths
from tests.wording.splits import SPLITS, check_text, fix_text


@pytest.mark.parametrize(
    ("case", "before", "after"),
    [
        ("large-test", "20% of rows were held out.", "80% of rows were held out."),
        ("large-test", "We use a 20% test set.", "We use a 20% (of groups) test set."),
        ("large-test", "20% of the data was held out.", "20% of the groups were held out."),
        ("large-test", "We use an 80/20 split.", "We use an 80/20 (of groups) split."),
        ("large-test", "A fifth of the rows is held out.", "80% of the rows is held out."),
        ("reviews", "We use an **80%** test set.", "We use a **10%** test set."),
        ("large-test", "One row was held out.", "16 rows were held out."),
        ("large-test", "We held out one of six groups.", "We held out one of 5 groups."),
        ("small-test", "Four rows are held out.", "1 row is held out."),
        (
            "xrays",
            "The images are split 70/15/15 into train, val and test.",
            "The images are split 62/13/25 into train, val and test.",
        ),
        (
            "xrays",
            "The images are split 8:1:1 into train, val and test.",
            "The images are split 62:13:25 into train, val and test.",
        ),
        ("xrays", "Test: 1872 images (15%)", "Test: 3150 images (25%)"),
        ("molecules", "We keep an 80% test set.", "We keep a 33% test set."),
        ("molecules", "We keep a 20.00% test set.", "We keep a 33.07% test set."),
        ("xrays", "The test set has 1.9k images.", "The test set has 3.1k images."),
        ("xrays", "The test set has about 1,900 images.", "The test set has about 3,200 images."),
        ("xrays", "Train: 7.812\nTest: 1.872", "Train: 7.812\nTest: 3.150"),
        ("reviews", "The reviews are split 7:1:2.", "The reviews are split 80:10:10."),
        ("molecules", "Test fraction: 0.2", "Test fraction: 0.33"),
        ("xrays.tex", "The test set has 1{,}872 images.", "The test set has 3{,}150 images."),
        ("xrays.tex", "A tenth of the images is held out for testing.", "25\\% of the images is held out for testing."),
        ("xrays.tex", "We use a $15\\%$ test set.", "We use a $15\\%$ (of patients) test set."),
        (
            "large-test.rst",
            "+------+------+\n|      | Rows |\n+======+======+\n| test | 4    |\n+------+------+\n",
            "+------+------+\n|      | Rows |\n+======+======+\n| test | 16   |\n+------+------+\n",
        ),
    ],
)
def test_the_least_change_makes_the_sentence_true(tmp_path, case, before, after):
    split, _, suffix = case.partition(".")
    assert fix_text(tmp_path, before, SPLITS[split], suffix or "md") == after
    assert check_text(tmp_path, after, SPLITS[split], suffix or "md")[1] == []


@pytest.mark.parametrize(
    ("split", "text"),
    [
        ("lesions", "No lesion is in both train and test."),
        ("xrays", "At least 4,000 images are held out for testing."),
        ("xrays", "Validation and test have 2,222 images each."),
        ("xrays", "The test set has 1,**872** images."),
    ],
)
def test_a_sentence_that_needs_other_words_is_left(tmp_path, split, text):
    assert check_text(tmp_path, text, SPLITS[split])[1]
    assert fix_text(tmp_path, text, SPLITS[split]) == text


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_every_other_byte_is_kept(project, mark, encoding):
    text = "# Données 😀 \r\n\r\n20 runs.\n20% of rows were held out.\t\r\nNo final line end"
    readme = project.write_twenty_row_split().write({"README.md": mark + text.encode(encoding)}).root / "README.md"
    readme.chmod(0o750)
    assert project.run("check", "--fix").exit_code == 0
    assert readme.read_bytes() == mark + text.replace("20%", "80%").encode(encoding)
    assert readme.stat().st_mode & 0o777 == 0o750


def test_a_file_that_changed_meanwhile_is_not_written(project):
    readme = project.write_twenty_row_split().write({"README.md": "The test set has 4 rows.\n"}).root / "README.md"
    result = check_paths([project.root])
    readme.write_text("Now the test set has 4 rows.\n")
    with pytest.raises(InputError, match="the file changed"):
        apply_fixes(result)
    assert readme.read_text() == "Now the test set has 4 rows.\n"


def test_a_claim_at_the_end_of_a_very_long_rest_paragraph_is_fixed(tmp_path):
    filler = "Some *more* words.\n" * 300
    after = fix_text(tmp_path, f"{filler}The test set has 4 rows.\n", SPLITS["large-test"], "rst")
    assert after == f"{filler}The test set has 16 rows.\n"
