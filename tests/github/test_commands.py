import pytest

from gate.github.commands import parse_command
from gate.github.model import IssueOrComment
from tests.github.description import build_event
from tests.github.project import FALSE_REPORT, REPLACED, UNRELATED, build_initial_files, build_membership, move_into
from tests.github.runner import extract_digests


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/split-gate rerun", ("rerun", ())),
        ("  /Split-Gate  RERUN, please\r\n", ("rerun", ())),
        ("/split-gate approve `AB12`.\r\nThe site closed.", ("approve", ("ab12",))),
        ("/split-gate approve a1\n\n/split-gate approve b2", ("approve", ("a1", "b2"))),
        ("/split-gate rerun\nThen run:\n/split-gate approve a1", ("rerun", ())),
        ("/split-gate approve", (None, ())),
        ("/split-gate", (None, ())),
        ("> /split-gate approve a1", None),
        ("```\n/split-gate approve a1\n```", None),
        ("Do not /split-gate approve a1", None),
        ("/split-gates rerun", None),
    ],
)
def test_parsing(body, expected):
    command = parse_command(IssueOrComment.parse({"id": 1, "user": {"login": "owner"}, "body": body}))
    assert (command and (command.name, command.digests)) == expected


def propose_replacement(site, author="author"):
    """Open a pull request that replaces the split, and return the approve command from its report."""
    site.open(author=author)
    site.push(site.project.replace_split())
    assert site.run_pull_request().rules == {"split-replaced"}
    return f"/split-gate approve {extract_digests(site.report)[0]}"


def assert_rejected(site, reason):
    assert site.github.reactions[-1][1] == "confused"
    assert reason in site.list_own_comments("reply")[-1]
    assert "success" not in site.states


@pytest.mark.parametrize("login", ["author", "writer"])
def test_rerun(site, github, login):
    site.open(FALSE_REPORT)
    site.post_comment(login, "/split-gate rerun")
    assert site.states == ["pending", "failure"]
    assert [content for _, content in github.reactions] == ["+1"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("/split-gate rerun", "Only the author or someone with write access"),
        ("/split-gate approve a1", "needs write access"),
        ("/split-gate merge", "The commands are"),
    ],
)
def test_an_outsider_starts_no_audit(site, body, reason):
    site.open(FALSE_REPORT)
    assert site.post_comment("outsider", body).exit_code == 0  # although the payload calls them OWNER
    assert_rejected(site, reason)
    assert site.states == []


def test_other_comments_cost_no_request(site, github, server):
    site.open(FALSE_REPORT)
    site.post_comment("writer", "Looks good")
    site.post_comment("helpful[bot]", "/split-gate rerun")
    comment, issue = github.add_comment("writer", "/split-gate rerun"), {"number": 1, "pull_request": {}}
    site.run("issue_comment", build_event("issue_comment", comment=comment))
    site.run("issue_comment", build_event("issue_comment", comment=comment, issue=issue, action="edited"))
    assert server.requests == []


def test_a_closed_pull_request_takes_no_command(site, github):
    site.open(FALSE_REPORT)
    github.pulls[1]["state"] = "closed"
    site.post_comment("writer", "/split-gate rerun")
    assert_rejected(site, "closed")


@pytest.mark.parametrize("login", ["owner", "OWNER"])
def test_an_owner_approves(site, github, login):
    command = propose_replacement(site)
    assert site.post_comment(login, command).exit_code == 0
    assert site.states[-1] == "success"
    assert github.reactions[-1][1] == "+1"
    assert site.list_own_comments("reply") == []
    assert f"**{login}** approved this change (`{command.split()[-1]}`)" in site.report


@pytest.mark.parametrize(
    ("owners", "author", "login", "reason"),
    [
        ("[owner]", "author", "admin", "Only an evaluation owner"),
        ("[owner]", "writer", "writer", "author cannot approve"),
        ("[owner, writer]", "owner", "owner", "author cannot approve their own change. Ask `writer`"),
        ("[departed]", "author", "departed", "needs write access"),
        (None, "author", "writer", "admin or maintainer"),
        ("[departed]", "author", "writer", "admin or maintainer"),
        ("[departed, owner]", "author", "admin", "can approve this: `owner`."),
        ("[departed]", "author", "admin", None),
        ("[departed, owner]", "owner", "owner", None),
        ("[owner]", "owner", "owner", None),
        ("[owner, writer]", "owner", "writer", None),
        (None, "author", "maintainer", None),
        (None, "admin", "admin", None),
    ],
)
def test_who_may_approve(empty_site, owners, author, login, reason):
    site = empty_site.start(build_initial_files(f"owners: {{evaluation: {owners}}}\n" if owners else ""))
    site.post_comment(login, propose_replacement(site, author))
    site.run_pull_request()
    if reason:
        assert_rejected(site, reason)
    else:
        assert site.states[-1] == "success"


def test_a_change_cannot_name_its_own_approver(site):
    site.open(build_initial_files("owners: {evaluation: [writer]}\n"))
    site.run_pull_request()
    site.post_comment("writer", f"/split-gate approve {extract_digests(site.report)[0]}")
    assert_rejected(site, "`owner`")


def test_a_wrong_digest_is_refused(site):
    site.post_comment("owner", propose_replacement(site)[:-1])
    assert_rejected(site, "not the digest of the current change")


def test_approval_does_not_clear_other_findings(site):
    command = propose_replacement(site)
    site.push(site.project.save(FALSE_REPORT))
    assert site.post_comment("owner", command).rules == {"report-false"}
    assert site.states[-1] == "failure"


def test_there_may_be_nothing_to_approve(site):
    site.open(FALSE_REPORT)
    site.post_comment("owner", "/split-gate approve a1")
    assert_rejected(site, "Nothing here awaits approval")


def test_approval_survives_an_unrelated_push_and_lapses_with_the_data(site):
    site.post_comment("owner", propose_replacement(site))
    site.push(site.project.save(UNRELATED))
    assert site.run_pull_request().exit_code == 0
    site.push(site.project.replace_split(build_membership("r02")))
    assert site.run_pull_request().rules == {"split-replaced"}
    assert "approval by `owner` names another change" in site.report


@pytest.mark.parametrize("change", ["edited", "deleted", "access lost", "by a bot"])
def test_every_run_recomputes_the_approval(site, github, change):
    approval = github.add_comment("owner", propose_replacement(site))
    assert site.run_pull_request().exit_code == 0
    if change == "edited":
        github.update_comment({"body": approval["body"]}, approval["id"])
    elif change == "deleted":
        del github.comments[approval["id"]]
    elif change == "access lost":
        github.roles["owner"] = "triage"
    else:
        approval["user"]["type"] = "Bot"
    site.run_pull_request()
    assert site.states[-1] == "failure"


def test_deleting_an_approval_withdraws_it_at_once(site, github):
    site.post_comment("owner", propose_replacement(site))
    _, comment = github.comments.popitem()
    issue = {"number": 1, "pull_request": {}}
    site.run("issue_comment", build_event("issue_comment", action="deleted", comment=comment, issue=issue))
    assert site.states[-3:] == ["success", "pending", "failure"]


def test_an_approval_given_during_the_audit_counts(site, github, server):
    command = propose_replacement(site)
    server.hooks["repos/create-commit-status"] = lambda: github.add_comment("owner", command)
    assert site.run_pull_request().exit_code == 0


@pytest.mark.parametrize("status", [403, 500])
def test_a_permission_that_cannot_be_read_approves_nothing(site, server, status):
    command = propose_replacement(site)
    server.fail("repos/get-collaborator-permission-level", status)
    assert site.post_comment("owner", command).exit_code == 2
    site.run_pull_request()
    assert_rejected(site, "could not be checked")


def test_a_failing_reaction_does_not_stop_the_command(site, server):
    command = propose_replacement(site)
    server.fail("reactions/create-for-issue-comment", 403)
    site.post_comment("owner", command)
    assert site.states[-1] == "success"


def test_each_contract_needs_its_own_approval(empty_site):
    site = empty_site.start(
        move_into("a", build_initial_files()) | move_into("b", build_initial_files()), record_in="ab"
    )
    site.open()
    site.push(
        site.project.save(move_into("a", REPLACED) | move_into("b", REPLACED), record_in="ab", reason="New sites.")
    )
    site.run_pull_request()
    first, second = extract_digests(site.report)
    site.post_comment("owner", f"/split-gate approve {first}")
    assert site.states[-1] == "failure"
    assert extract_digests(site.report) == [second]
    site.post_comment("owner", f"/split-gate approve {second}")
    assert site.states[-1] == "success"


@pytest.mark.parametrize("server", ["", "/api/v3"], indirect=True)
def test_a_later_update_time_without_an_edit_is_a_valid_approval(site, github):
    approval = github.add_comment("owner", propose_replacement(site))
    approval["updated_at"] = github.get_timestamp()
    site.run_pull_request()
    assert site.states[-1] == "success"


@pytest.mark.parametrize(("status", "state"), [(404, "failure"), (403, "failure"), (500, "error")])
def test_an_edit_time_that_cannot_be_read_approves_nothing(site, github, server, status, state):
    approval = github.add_comment("owner", propose_replacement(site))
    approval["updated_at"] = github.get_timestamp()
    server.fail("query-graphql", status)
    site.run_pull_request()
    assert site.states[-1] == state


def test_an_owner_without_write_access_is_reported(site, github):
    del github.roles["owner"]
    propose_replacement(site)
    assert "`owner` cannot approve without write access" in site.report
    assert "a repository admin or maintainer" in site.report
    assert "owner cannot approve without write access" in site.run_pull_request(comment="false").log


def test_a_failed_permission_request_does_not_transfer_approval_to_admins(site, github, server):
    github.add_comment("admin", propose_replacement(site))
    server.fail("repos/get-collaborator-permission-level", 403, times=1)
    site.run_pull_request()
    assert site.states[-1] == "failure"
