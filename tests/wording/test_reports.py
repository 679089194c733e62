"""Which reports are read, what a finding says, and reports that contracts share."""

import subprocess
import sys

from tests.support import IDS, Project, get_finding


def get_outcomes(audit):
    return audit["checks"]["report-false"], audit["checks"]["report-ambiguous"]


def test_a_unit_mix_up_is_named_and_a_true_sentence_offered(project):
    audit = project.write_twenty_row_split().write({"README.md": "# Data\n\n20% of rows were held out.\n"}).audit()
    result = get_finding(audit, "report-false")
    assert (audit["verdict"], result["path"], result["line"]) == ("HOLD", "README.md", 3)
    assert result["message"] == (
        'says "20% of rows were held out". That is the share of entities: test has 16 / 20 rows (80%)'
    )
    assert result["remedy"] == 'Write: "1 of 5 entities (20%) was held out, containing 16 of 20 rows (80%)."'


def test_a_share_without_a_unit_holds(project):
    audit = project.write_twenty_row_split().write({"README.md": "We use a 20% test set.\n"}).audit()
    assert (audit["verdict"], get_outcomes(audit)) == ("HOLD", ("pass", "fail"))


def test_verified_and_ignored_claims_are_listed(project):
    text = "One of five groups was held out, containing sixteen of twenty rows.\n\nYou could hold out 30% of rows.\n"
    audit = project.write_twenty_row_split().write({"README.md": text}).audit()
    assert (audit["verdict"], get_outcomes(audit)) == ("ACCEPT", ("pass", "pass"))
    assert [(claim["line"], claim["status"], claim["note"]) for claim in audit["claims"]] == [
        (1, "verified", "test has 1 / 5 entities (20%)"),
        (1, "verified", "test has 16 / 20 rows (80%)"),
        (3, "ignored", "it is advice, an option or an example"),
    ]


def test_without_a_claim_the_checks_are_skipped(project):
    assert get_outcomes(project.write_twenty_row_split().audit()) == ("skipped", "skipped")
    assert get_outcomes(project.write({"README.md": "Nothing to see.\n"}).audit()) == ("skipped", "skipped")


def test_without_a_report_no_parser_is_imported(project):
    code = "import sys, pathlib, gate.pipeline.contracts as p; p.check_paths([pathlib.Path()]); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=project.write_twenty_row_split().root, capture_output=True, text=True
    )
    modules = run.stdout.split()
    assert "gate.pipeline.reports" in modules
    assert not {"pyromark", "docutils", "pylatexenc", "gate.wording"} & set(modules)


def test_a_listed_report_must_exist(project):
    audit = project.write_twenty_row_split(terms="reports: ['paper/*.tex']\n").audit()
    assert (audit["verdict"], audit["error"]) == ("ERROR", "paper/*.tex: this glob matches no file")


def test_an_unreadable_report_is_an_error(project):
    audit = project.write_twenty_row_split().write({"README.md": b"caf\xe9 au lait"}).audit()
    assert audit["error"] == "README.md:1: this is not UTF-8 text; save the file as UTF-8"


def test_the_top_readme_is_read_only_where_there_is_one_contract(project):
    Project(project.root / "a").write_twenty_row_split()
    project.write({"README.md": "The test set has 9 rows.\n"})
    assert project.result()["verdict"] == "HOLD"
    Project(project.root / "b").write_twenty_row_split()
    assert project.result()["verdict"] == "ACCEPT"


def check_shared_report(project, text):
    """The claims listed by a contract with sixteen test rows, and by one with a single test row."""
    for name, test in (("big", IDS[4:]), ("small", IDS[:1])):
        Project(project.root / name).write_twenty_row_split(test, f"name: {name}\nreports: [../README.md]\n")
    audits = project.write({"README.md": text}).result()["audits"]
    return [[(claim["line"], claim["status"]) for claim in audit["claims"]] for audit in audits]


def test_a_shared_claim_is_false_only_if_it_is_false_for_all(project):
    text = "The test set has 16 rows.\n\nThe test set has 1 row.\n\nThe test set has 9 rows.\n"
    assert check_shared_report(project, text) == [[(1, "verified"), (5, "false")], [(3, "verified"), (5, "false")]]


def test_a_marker_ties_what_follows_to_one_contract(project):
    claim = "The test set has 16 rows.\n"
    text = f"<!-- split-gate: small -->\n{claim}\n<!-- split-gate: all -->\n{claim}\n<!-- split-gate: gone -->\n{claim}"
    assert check_shared_report(project, text) == [[(5, "verified"), (8, "ignored")], [(2, "false"), (8, "ignored")]]


def test_a_shared_claim_with_two_corrections_is_not_fixed(project):
    check_shared_report(project, "The test set has 9 rows.\n")
    project.run("check", "--fix")
    assert (project.root / "README.md").read_text() == "The test set has 9 rows.\n"


def test_a_card_is_checked_whole_and_refreshed(project):
    card = "Before.\n\n<!-- split-gate-card -->\nThe test set has 9 rows.\n<!-- /split-gate-card -->\n\nAfter.\n"
    audit = project.write_twenty_row_split().write({"README.md": card}).audit()
    assert [(claim["line"], claim["words"], claim["status"]) for claim in audit["claims"]] == [
        (3, "split card", "false")
    ]
    assert project.run("check", "--fix").exit_code == 0
    text = (project.root / "README.md").read_text()
    assert text.startswith("Before.\n\n<!-- split-gate-card -->\n")
    assert text.endswith("<!-- /split-gate-card -->\n\nAfter.\n")
    assert "16 / 20" in text
