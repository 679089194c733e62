"""`record` binds numbers to facts, and `check` then compares each with its fact."""

import json

import pytest

from tests.history.changes import Change
from tests.history.forge import Origin

CONTRACT = "version: 1\nsource: rows.csv\nrows: {id: id}\nmembership: {column: split}\n"
# The grammar knows none of these words, so only a binding can make a number in them false.
FINNISH = "Malli opetettiin 1,412 kuvalla ja arvioitiin sitten erikseen 353 kuvalla.\n"


def write_split(project, train=1412, test=353, validation=0):
    sizes = {"train": train, "validation": validation, "test": test}
    rows = "".join(f"{name}{index},{name}\n" for name, size in sizes.items() for index in range(size))
    return project.write({"rows.csv": f"id,split\n{rows}", "split-contract.yaml": CONTRACT})


def record_report(project, text, **sizes):
    run = write_split(project, **sizes).write({"README.md": text}).run("record")
    assert run.exit_code == 0
    return run.output


def grow_test_set(project, **sizes):
    assert write_split(project, **{"test": 460} | sizes).run("record", "--reason", "More data.").exit_code == 0


def list_false_lines(project, text=None):
    if text is not None:
        project.write({"README.md": text})
    findings = project.audit()["findings"]
    return [each["line"] for each in findings if (each["rule"], each["severity"]) == ("report-false", "error")]


def test_record_stores_and_prints_the_bindings(project):
    output = record_report(project, FINNISH)
    assert project.artifact()["claims"][1] == {
        "report": "README.md",
        "text": "Malli opetettiin # kuvalla ja arvioitiin sitten erikseen {} kuvalla.",
        "number": "353",
        "facts": [{"partitions": ["test"]}],
    }
    assert "Bound 2 numbers" in output
    assert 'erikseen [353] kuvalla.": rows in test' in output
    assert [claim["status"] for claim in project.audit()["claims"]] == ["verified", "verified"]


def test_a_changed_number_blocks_only_once_it_is_bound(project):
    changed = FINNISH.replace("353", "358")
    assert list_false_lines(write_split(project), changed) == []
    record_report(project, FINNISH)
    assert list_false_lines(project, changed) == [1]
    project.run("record")
    assert list_false_lines(project) == [1]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FINNISH, FINNISH.replace("353", "460")),
        ("```\nN_KUVAT = 1_765\n```\n", "```\nN_KUVAT = 1_872\n```\n"),
        ("| Osa | Koko |\n|-|-|\n| Koe | 353 |\n", "| Osa | Koko |\n|-|-|\n| Koe | 460 |\n"),
        ("Opetus 80,0 % ja koe 20,0 %.\n", "Opetus 75,4 % ja koe 24,6 %.\n"),
        ("Yhteensä 1.765 kuvaa.\n", "Yhteensä 1.872 kuvaa.\n"),
    ],
)
def test_a_changed_split_blocks_until_the_number_is_fixed_in_its_own_format(project, before, after):
    record_report(project, before)
    grow_test_set(project)
    assert list_false_lines(project)
    assert project.run("check", "--fix").exit_code == 0
    assert (project.root / "README.md").read_text() == after


def test_an_unrelated_edit_leaves_the_artifact_as_it_is(project):
    record_report(project, FINNISH)
    recorded = project.artifact()
    project.write({"README.md": f"# Uusi otsikko\n\nAlku 7.\n\n{FINNISH.replace(' ja ', '\nja ')}\nLoppu.\n"})
    assert project.audit()["verdict"] == "ACCEPT"
    assert "is up to date" in project.run("record").output
    assert project.artifact() == recorded


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f"Uusi kappale.\n\n{FINNISH}", [3]),
        (FINNISH.replace("sitten", "lopuksi"), [1]),
        (FINNISH.replace("sitten", "lopuksi").replace("353", "358"), [1]),
        ("Hinta on 353 euroa.\n", []),
        (f"<!-- split-gate: ignore -->\n{FINNISH}", []),
        (f"## Changelog\n\n{FINNISH}", []),
    ],
)
def test_a_binding_survives_edits_and_ends_with_its_sentence(project, text, lines):
    record_report(project, FINNISH)
    grow_test_set(project)
    assert list_false_lines(project, text) == lines


def test_a_binding_follows_a_renamed_report(project):
    record_report(project, FINNISH)
    (project.root / "README.md").rename(project.root / "data.md")
    write_split(project, test=460).write({"split-contract.yaml": f"{CONTRACT}reports: [data.md]\n"})
    assert list_false_lines(project) == [1]


def test_numbers_with_the_same_words_are_told_apart(project):
    first, second = "Kuvia: 9,001\n\n", "Kuvia: 353\n\n"
    record_report(project, first + second)
    assert list_false_lines(project, second + first) == []
    assert list_false_lines(project, first) == []
    assert list_false_lines(project, first + second.replace("353", "358")) == [3]


def test_the_words_near_a_number_choose_between_equal_facts(project):
    record_report(project, "`val.csv` on 353 riviä.\n\n`test.csv` on 353 riviä.\n", validation=353)
    grow_test_set(project, validation=353)
    assert list_false_lines(project) == [3]


@pytest.mark.parametrize(
    "text", ["We ran 353 epochs.", "Sanasto 2000.", "## v1.2.0\n\nThe test set has 353 rows.", "Test accuracy: 15%"]
)
def test_coincidences_and_changelogs_are_not_bound(project, text):
    record_report(project, text, train=2000)
    assert "claims" not in project.artifact()


def test_an_unreadable_report_keeps_its_bindings(project):
    record_report(project, FINNISH)
    claims = project.artifact()["claims"]
    project.write({"README.md": b"caf\xe9"})
    grow_test_set(project)
    assert project.artifact()["claims"] == claims


@pytest.mark.parametrize(
    ("edit_claim", "text", "rules"),
    [
        (lambda claim: [], FINNISH, ["contract-changed"]),
        (lambda claim: [], FINNISH.replace("353", "358"), ["contract-changed"]),
        (lambda claim: [claim | {"text": "other {} words"}], FINNISH, ["contract-changed"]),
        (lambda claim: [], "Ei lukuja.\n", []),
    ],
)
def test_a_change_cannot_drop_a_binding_while_its_sentence_stays(tmp_path, edit_claim, text, rules):
    change = Change(Origin(tmp_path / "origin"), is_local=True)
    rows = "".join(f"{index},{'test' if index < 353 else 'train'}\n" for index in range(1765))
    change.start({"rows.csv": f"id,split\n{rows}", "split-contract.yaml": CONTRACT, "README.md": FINNISH})
    train_claim, test_claim = json.loads((tmp_path / "origin" / "split-artifact.json").read_text())["claims"]
    change.edit_artifact(claims=[train_claim, *edit_claim(test_claim)])
    change.write({"README.md": text})
    assert [finding.rule for finding in change.audit().findings if finding.severity == "error"] == rules
