import contextlib

import pytest
from click.testing import CliRunner

from gate.cli.protect import command
from gate.errors import GateError
from tests.github.fake import REPOSITORY, TOKEN
from tests.history.forge import Origin


@pytest.fixture
def protect(server, github, tmp_path):
    github.login, github.scopes = "admin", {"administration"}
    clone = Origin(tmp_path / "clone")

    def run(*arguments, stdin=None, token=TOKEN, remote=f"git@127.0.0.1:{REPOSITORY}.git"):
        clone.git("config", "remote.origin.url", remote)
        variables = {"GH_TOKEN": token, "GITHUB_TOKEN": None, "GITHUB_REPOSITORY": None, "GITHUB_API_URL": server.url}
        with contextlib.chdir(clone.root):
            return CliRunner().invoke(command, arguments, stdin, variables, catch_exceptions=False).output

    return run


def get_rule_parameters(github):
    (ruleset,) = github.rulesets.values()
    assert ruleset["enforcement"] == "active"
    assert "~DEFAULT_BRANCH" in ruleset["conditions"]["ref_name"]["include"]
    return {rule["type"]: rule.get("parameters") for rule in ruleset["rules"]}


def test_the_change_is_shown_and_then_made(protect, github):
    output = protect(stdin="y\n")
    assert output.index('the status "split-gate" must pass') < output.index("Apply?")
    rules = get_rule_parameters(github)
    assert rules["required_status_checks"] == {
        "required_status_checks": [{"context": "split-gate"}],
        "strict_required_status_checks_policy": True,
    }
    assert rules["pull_request"]["require_code_owner_review"] is True


def test_nothing_changes_without_confirmation(protect, github):
    assert "Nothing was changed" in protect(stdin="n\n")
    assert "must pass" in protect("--dry-run", "--yes")
    with pytest.raises(GateError, match="--yes"):
        protect(stdin="")
    assert github.rulesets == {}


def test_a_second_run_writes_nothing(protect, server):
    protect("--yes")
    server.requests.clear()
    assert "already protects" in protect("--yes")
    assert all("/get" in operation for operation in server.requests)


def test_an_update_keeps_what_others_added(protect, github):
    protect("--yes")
    (ruleset,) = github.rulesets.values()
    ruleset["rules"].append({"type": "deletion"})
    get_rule_parameters(github)["pull_request"]["required_approving_review_count"] = 2
    ruleset["enforcement"] = "disabled"
    protect("--yes", "--context", "second")
    rules = get_rule_parameters(github)
    assert rules["required_status_checks"]["required_status_checks"] == [
        {"context": "split-gate"},
        {"context": "second"},
    ]
    assert rules["pull_request"]["required_approving_review_count"] == 2
    assert "deletion" in rules


@pytest.mark.parametrize(
    ("files", "owned"),
    [
        ({}, False),
        ({".github/CODEOWNERS": "/.github/ @admin\n"}, True),
        ({"CODEOWNERS": "* @admin # everything\r\n"}, True),
        ({"CODEOWNERS": "* @admin\n/.github/\n"}, False),
        ({".github/CODEOWNERS": "# /.github/ @admin\n*.py @admin\n", "CODEOWNERS": "* @admin\n"}, False),
    ],
)
def test_a_missing_code_owner_is_reported(protect, github, files, owned):
    github.files = files
    assert ("/.github/ @LOGIN" not in protect("--dry-run")) == owned


def test_a_token_without_admin_permission_is_an_error(protect, github):
    github.scopes = set()
    with pytest.raises(GateError, match="Administration: write"):
        protect("--yes")


@pytest.mark.parametrize(
    ("options", "message"), [({"token": None}, "GH_TOKEN"), ({"remote": "/elsewhere/lab/models"}, "Pass --repo")]
)
def test_what_is_missing_is_named_before_any_request(protect, server, options, message):
    with pytest.raises(GateError, match=message):
        protect("--yes", **options)
    assert server.requests == []


def test_a_renamed_repository_is_protected_under_its_new_name(protect, github):
    github.full_name = "lab/renamed"
    assert "lab/models was renamed to lab/renamed" in protect("--yes")
    assert get_rule_parameters(github)["required_status_checks"]["required_status_checks"] == [
        {"context": "split-gate"}
    ]


def test_a_ruleset_that_was_not_stored_is_an_error(protect, github, server):
    server.hooks["repos/get-repo-ruleset"] = lambda: next(iter(github.rulesets.values())).update(rules=[])
    with pytest.raises(GateError, match='did not store these settings: the status "split-gate" must pass'):
        protect("--yes")


def test_a_plan_without_rulesets_is_not_reported_as_a_token_error(protect, github):
    github.has_rulesets = False
    with pytest.raises(GateError, match="Upgrade the plan or make the repository public") as raised:
        protect("--yes")
    assert "token" not in str(raised.value)


@pytest.mark.parametrize("context", ["split-gate", "split-gate (develop)"])
def test_another_branch_gets_its_own_ruleset_and_context(protect, github, context):
    protect("--yes")
    protect("--yes", "--branch", "develop", "--context", context)
    summaries = [
        (
            ruleset["name"],
            ruleset["conditions"]["ref_name"]["include"],
            ruleset["rules"][0]["parameters"]["required_status_checks"],
        )
        for ruleset in github.rulesets.values()
    ]
    assert summaries == [
        ("split-gate", ["~DEFAULT_BRANCH"], [{"context": "split-gate"}]),
        ("split-gate (develop)", ["refs/heads/develop"], [{"context": "split-gate (develop)"}]),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--context", "split-gate (develop)"], 'Pass --branch "develop"'), (["--branch", "devlop"], "no such branch")],
)
def test_options_that_do_not_match_a_branch_change_nothing(protect, github, arguments, message):
    with pytest.raises(GateError, match=message):
        protect("--yes", *arguments)
    assert github.rulesets == {}


def test_parentheses_that_name_no_branch_are_part_of_the_context(protect, github):
    protect("--yes", "--context", "splits (vision)")
    required_checks = get_rule_parameters(github)["required_status_checks"]["required_status_checks"]
    assert required_checks == [{"context": "splits (vision)"}]
