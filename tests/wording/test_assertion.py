"""A wrong figure blocks only where its sentence asserts it, or a sibling anchors it."""

import pytest

from tests.wording.splits import SPLITS, check_text


@pytest.mark.parametrize(
    ("unasserted_text", "asserted_text"),
    [
        ("Reserve 500 patients for testing.", "We reserve 500 patients for testing."),
        ("In the workshop draft we held out 500 patients.", "In this paper we held out 500 patients."),
        ("Until June the test set had 2,400 images.", "After preprocessing the test set had 2,400 images."),
        ("Passing 0.4 holds out 40% of the images.", "The split holds out 40% of the images."),
        ("We retired the 90/10 split.", "We kept the 90/10 split."),
        ("The test set has 20 images (3 patients) with no report.", "The test set has 20 images (3 patients)."),
        ("We kept 3,150 of the 9,000 test images.", "We scored 3,000 of the 9,000 test images."),
        ("Reserve 500 patients for testing.", "Reserve 840 patients for training and 500 patients for testing."),
    ],
)
def test_a_wrong_figure_warns_unless_it_is_asserted(tmp_path, unasserted_text, asserted_text):
    for text, expected_severity in ((unasserted_text, "warning"), (asserted_text, "error")):
        _, findings = check_text(tmp_path, text, SPLITS["xrays"])
        assert {finding.severity for finding in findings} == {expected_severity}, text
