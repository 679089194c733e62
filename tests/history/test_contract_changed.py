from pathlib import Path

import pytest

from gate.contract.artifact import Artifact
from gate.rules.contract_changed import find_lost_steps
from tests.history.changes import ARTIFACT, CONTRACT, TERMS, create_split_files, get_errors, prefix_paths
from tests.support import Project, join_lines


def with_test(terms):
    return TERMS + f"partitions:\n  train: {{}}\n  test: {{{terms}}}\n"


def test_comments_order_line_ends_and_defaults_are_no_change(change):
    change.start().write({CONTRACT: "\r\n".join(["# Ours.", *reversed(TERMS.splitlines()), "stage: active"])})
    audit = change.audit()
    assert audit.verdict == "ACCEPT" and audit.approval is None
    assert [audit.checks[rule].outcome for rule in ("contract-changed", "split-replaced")] == ["pass", "pass"]


def test_a_first_contract_needs_no_approval(change):
    change.start(create_split_files(), record=()).write({CONTRACT: TERMS})
    assert change.audit().verdict == "ACCEPT"


def test_a_requirement_changed_to_fit_the_split_is_post_hoc(change):
    change.start(terms=with_test("groups: 1")).write({CONTRACT: with_test("groups: 2")})
    (finding,) = get_errors(change.audit()).values()
    assert (finding.rule, finding.path, finding.line, finding.approvable) == ("contract-changed", CONTRACT, 9, True)
    assert "post hoc: the split fails the old terms and passes the new" in finding.message
    assert finding.details[0] == "partitions.test.groups: was 1, now 2"
    assert finding.details[1].startswith("Under the old terms, group-count: ")


@pytest.mark.parametrize("after", ["groups: {min: 1}", "groups: 3"])
def test_it_is_not_post_hoc_where_the_old_terms_are_met(change, after):
    change.start(terms=with_test("groups: 2")).write({CONTRACT: with_test(after)})
    assert "post hoc" not in get_errors(change.audit())["contract-changed"].message


def test_a_waiver_for_a_new_leak_is_post_hoc(change):
    waiver = "waivers: [{rule: group-overlap, max: 1, reason: Small.}]\n"
    change.start().write({CONTRACT: TERMS + waiver, "train.txt": create_split_files()["train.txt"] + "e1\n"})
    change.write({"test.txt": join_lines(["e2", "f1", "f2"])})
    assert "post hoc" in get_errors(change.audit())["contract-changed"].message


def test_an_exempt_amendment_that_excuses_the_split_needs_approval(change):
    terms = "version: 1\nmembership: {lists: lists.json}\n"
    change.start({CONTRACT: terms, "lists.json": {"train": ["a"], "test": ["b"], "extra": ["a"]}}, record=())
    change.write({CONTRACT: terms + "partitions: {train: {}, test: {}}\n"})
    assert "post hoc" in get_errors(change.audit())["contract-changed"].message


def test_a_further_report_and_a_further_rule_need_no_approval(change):
    change.start({CONTRACT: TERMS, "README.md": "Hello.\n", **create_split_files()})
    change.write({CONTRACT: TERMS + "reports: [README.md, paper.md]\nclasses: {min_rows: 1}\n", "paper.md": "Hi.\n"})
    assert change.audit().verdict == "ACCEPT"


@pytest.mark.parametrize(
    "edit",
    [
        {"README.md": None},
        {"README.md": None, "docs/README.md": "Hello.\n"},
        {CONTRACT: TERMS + "reports: [paper.md]\n"},
        {CONTRACT: TERMS + "reports: []\n"},
    ],
)
def test_a_report_cannot_slip_out_of_the_checks(change, edit):
    change.start({CONTRACT: TERMS, "README.md": "Hello.\n", "paper.md": "Hi.\n", **create_split_files()}).write(edit)
    assert get_errors(change.audit())["contract-changed"].details == ("Report no longer checked: README.md",)


def test_one_of_the_reports_of_a_glob_is_deleted(change):
    change.start({CONTRACT: TERMS + "reports: ['*.md']\n", "a.md": "A.\n", "b.md": "B.\n", **create_split_files()})
    change.write({"b.md": None})
    assert "b.md" in get_errors(change.audit())["contract-changed"].message


@pytest.mark.parametrize(
    "edit",
    [
        {CONTRACT: None, ARTIFACT: None},
        {CONTRACT: None},
        {CONTRACT: None, "contract.yaml": TERMS},
        {CONTRACT: None, f"node_modules/{CONTRACT}": TERMS},
    ],
)
def test_retiring_a_contract_is_for_its_owner_to_approve(change, edit):
    change.start().write(edit)
    audit = change.audit()
    assert "retired" in get_errors(audit)["contract-changed"].message
    assert (audit.path, audit.approval.owners) == (CONTRACT, ("owner",))


def test_a_contract_cannot_be_hidden_in_a_virtual_environment(change):
    change.start(prefix_paths("data/v1", {CONTRACT: TERMS, **create_split_files()}), record=()).write(
        {"data/pyvenv.cfg": ""}
    )
    assert "retired" in get_errors(change.audit())["contract-changed"].message


def test_a_moved_contract_keeps_its_history_and_owner(change):
    change.start(prefix_paths("old", {CONTRACT: TERMS, **create_split_files()}), record=["old"])
    (change.origin.root / "old").rename(change.origin.root / "new")
    audit = change.audit()
    assert {rule: each.message for rule, each in get_errors(audit).items()} == {
        "contract-changed": f"the contract was moved from old/{CONTRACT}"
    }
    change.write(
        {f"new/{CONTRACT}": TERMS.replace("[owner]", "[author]"), **prefix_paths("new", create_split_files("af"))}
    )
    audit = change.audit("old")
    assert get_errors(audit)["split-replaced"].count == 4 and audit.approval.owners == ("owner",)


def test_a_second_contract_that_shares_claims_is_approved_by_the_owners_of_the_first(change):
    change.start({CONTRACT: TERMS, "README.md": "The test set has 4 rows.\n", **create_split_files()})
    change.write({f"mine.{CONTRACT}": TERMS.replace("[owner]", "[author]")})
    audit = change.audit(f"mine.{CONTRACT}")
    assert "also covers README.md" in get_errors(audit)["contract-changed"].message
    assert audit.approval.owners == ("owner",)


def test_a_contract_that_is_a_link_is_compared_by_what_it_leads_to(change):
    change.start({CONTRACT: Path("terms.yaml"), "terms.yaml": TERMS, **create_split_files()})
    change.write({"terms.yaml": TERMS + "claim: More.\n"})
    assert get_errors(change.audit())["contract-changed"].details == ("claim: set to More.",)


def test_repairing_an_invalid_base_is_for_an_admin_to_approve(change):
    change.start().write({CONTRACT: TERMS + "partitons: {}\n"})
    change.commit_base().write({CONTRACT: TERMS})
    audit = change.audit()
    assert list(get_errors(audit)) == ["contract-changed"] and audit.approval.owners == ()
    change.write(create_split_files("af"))
    assert get_errors(change.audit())["split-replaced"].count == 4


def test_making_a_contract_invalid_is_an_error(change):
    change.start().write({CONTRACT: "version: [1"})
    assert change.audit().verdict == "ERROR"


def test_going_back_to_planned(change):
    change.start().write({CONTRACT: TERMS + "stage: planned\n"})
    assert change.audit().verdict == "ERROR"
    change.write({"train.txt": None, "test.txt": None, ARTIFACT: None})
    findings = get_errors(change.audit())
    assert "stage: was active, now planned" in findings["contract-changed"].details
    assert "4 rows of 2 patients left test" in findings["split-replaced"].details


def test_drawing_a_planned_split_replaces_nothing(change):
    change.start({CONTRACT: TERMS + "stage: planned\n", "rows.csv": create_split_files()["rows.csv"]}, record=())
    change.write({CONTRACT: TERMS, **create_split_files()})
    assert list(get_errors(change.audit())) == ["contract-changed"]


@pytest.mark.parametrize("artifact", [None, {"version": 1}])
def test_deleting_or_emptying_the_artifact_needs_approval(change, artifact):
    change.start().write({ARTIFACT: artifact})
    assert "artifact was deleted" in get_errors(change.audit())["contract-changed"].message


def test_the_command_line_names_paths_from_the_working_directory(pull):
    pull.start(prefix_paths("data", {CONTRACT: TERMS, **create_split_files()}), record=["data"])
    pull.write({f"data/{CONTRACT}": TERMS + "claim: More.\n", "code/x": ""})
    audit = Project(pull.origin.root / "code").audit("../data", "--base", "main")
    assert [(each["rule"], each["path"]) for each in audit["findings"]] == [("contract-changed", f"../data/{CONTRACT}")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--base", "mian"], '"mian" names no commit'),
        (["--base=--all"], '"--all" names no commit'),
        (["typo", "--base", "main"], "typo: no such file"),
    ],
)
def test_a_wrong_argument_is_an_error(pull, arguments, cause):
    assert cause in Project(pull.start().origin.root).audit(*arguments)["error"]


def test_there_is_no_base_outside_git(project):
    assert "not in a git repository" in project.write_twenty_row_split().audit("--base", "main")["error"]


def test_a_fitted_step_may_be_fitted_anew_but_not_dropped(change):
    scaler, imputer = {"step": "scaler", "fitted_on": ["a1"]}, {"step": "imputer", "fitted_on": ["a1", "e1"]}
    change.start().edit_artifact(preprocessing=[scaler, imputer])
    change.commit_base().edit_artifact(preprocessing=[scaler, imputer | {"fitted_on": "train"}])
    assert change.audit().verdict == "ACCEPT"
    change.edit_artifact(preprocessing=[scaler])
    audit = change.audit()
    finding = get_errors(audit)["contract-changed"]
    assert finding.approvable and "`preprocessing` lost imputer," in finding.message
    change.edit_artifact(preprocessing=[])
    assert change.audit().approval.digest != audit.approval.digest


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ([1, 2], [1], ("scaler",)),
        ([1, 2], [None], ()),
        ([None], [1, 2], ()),
        ([1], [1, 2], ()),
        ([None], [], ("scaler",)),
    ],
)
def test_a_step_is_kept_for_each_split(before, after, lost):
    def create_artifact(splits):
        return Artifact(ARTIFACT, preprocessing=[{"step": "scaler"} | ({"split": n} if n else {}) for n in splits])

    assert find_lost_steps(create_artifact(before), create_artifact(after)) == lost
