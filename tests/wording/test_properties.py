"""What must hold for any split and any text."""

import random
import re
from pathlib import Path

import pytest

from gate.errors import InputError
from tests.wording.splits import SPLITS, build_audit, check_text, fix_text

LINES = [
    line.split(" ", 1)
    for name in ("false", "ambiguous", "true")
    for line in (Path(__file__).parent / "sentences" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
]
NOUNS = [
    ("row", "group"),
    ("image", "patient"),
    ("review", None),
    ("record", "site"),
    ("x-ray", "study"),
    ("day", "batch"),
]
NAMES = [
    ("train", "test"),
    ("train", "val"),
    ("train", "dev", "test"),
    ("training", "holdout"),
    ("train", "test_a", "ood"),
]


def build_random_audit(rng, row, group):
    groups = {name: rng.choice([1, 2, rng.randint(1, 60), rng.randint(1, 3000)]) for name in rng.choice(NAMES)}
    sizes = {
        name: (count + rng.choice([0, rng.randint(0, 50), rng.randint(0, 10**6)]), count)
        for name, count in groups.items()
    }
    shared = rng.choice([0, 0, rng.randint(0, min(groups.values()))]) if group else 0
    return build_audit(row, group, shared, **sizes)


@pytest.mark.parametrize("seed", range(60))
def test_every_suggested_sentence_is_verified(tmp_path, seed):
    rng = random.Random(seed)
    row, group = rng.choice(NOUNS)
    audit = build_random_audit(rng, row, group)
    text = "\n\n".join(
        [
            "The test set has 7,654,321 rows.",
            "The training set has 7,654,321 rows.",
            "The 7,654,321 rows are split into train and test.",
            "We use an 80/20 split.",
            "The test set has ten times as many rows as the training set.",
            "No group is in both train and test.",
            "4,321 groups are in both train and test.",
        ]
    )
    _, findings = check_text(tmp_path, text, audit)
    suggestions = [match[1] for finding in findings if (match := re.fullmatch(r'Write: "(.*)"', finding.remedy))]
    assert len(suggestions) >= 2
    for suggestion in suggestions:
        claims, again = check_text(tmp_path, suggestion, audit)
        assert (again, {claim.status for claim in claims}) == ([], {"verified"}), suggestion


@pytest.mark.parametrize("seed", range(3))
def test_fixes_converge_on_verified_claims(tmp_path, seed):
    rng = random.Random(seed)
    checked, failures = 0, []
    for case, text in LINES[seed::3]:
        split, _, suffix = case.partition(".")
        contract = SPLITS[split].contract
        audit = (
            build_random_audit(rng, contract.row_noun, contract.levels and contract.group_noun)
            if seed
            else SPLITS[split]
        )
        text, suffix = text.replace("⏎", "\n"), suffix or "md"
        _, findings = check_text(tmp_path, text, audit, suffix)
        if any(finding.edits for finding in findings) and (after := fix_text(tmp_path, text, audit, suffix)) != text:
            after = fix_text(tmp_path, after, audit, suffix)  # a corrected figure anchors its siblings
            claims, _ = check_text(tmp_path, after, audit, suffix)
            is_stable = fix_text(tmp_path, after, audit, suffix) == after
            if not is_stable or "verified" not in [claim.status for claim in claims]:
                failures.append((text, after))
            checked += 1
    assert failures == []
    assert checked > 50


@pytest.mark.parametrize("suffix", ["md", "tex", "rst", "txt", "html"])
def test_any_text_gives_claims_or_a_clear_error(tmp_path, suffix):
    rng = random.Random(suffix)
    words = [word for _, text in LINES for word in text.replace("⏎", " \n ").split(" ")]
    words += [
        "0",
        "0%",
        "0/0",
        "0:0",
        "1e9",
        "9" * 30,
        "٣",
        "²",
        "<table>",
        "<td",
        "&#",
        "<![",
        "\n\n",
        "\\",
        "fold",
    ] * 40
    for _ in range(150):
        start = rng.randrange(len(words))
        text = " ".join(rng.choice(words) if rng.random() < 0.25 else word for word in words[start : start + 40])
        try:
            claims, _ = check_text(tmp_path, text, rng.choice(list(SPLITS.values())), suffix)
        except InputError as error:
            assert "cannot be parsed" in str(error)
        else:
            assert all(1 <= claim.line <= text.count("\n") + 1 for claim in claims)
