"""The action as a required check on a Gitea server."""

import json
import os
import shutil
import uuid

import pytest

from tests.e2e.gitea import wait_until
from tests.e2e.steps import Checkout
from tests.github.project import FALSE_REPORT, LEAKING, TRUE_REPORT, UNRELATED, Project, build_initial_files
from tests.github.runner import extract_digests


class Deployment:
    """A repository of `owner`, its fork by `author`, and the gate running as `gate`."""

    def __init__(self, gitea, runner, directory, *, private=False, organization=None):
        self.gitea = gitea
        self.runner = runner
        name = uuid.uuid4().hex
        self.repository = f"{organization or 'owner'}/{name}"
        self.fork = f"author/{name}"
        self.project = Project(directory / "clone")
        self.workspace = directory / "workspace"
        self.workspace.mkdir()
        if os.geteuid() == 0:
            os.chown(self.workspace, 1001, 1001)  # the runner's user, while the container is root
        self.variables = {
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_SERVER_URL": gitea.url,
            "GITHUB_API_URL": f"{gitea.url}/api/v1",
        }
        repositories_path = f"/orgs/{organization}/repos" if organization else "/user/repos"
        gitea.call("owner", "POST", repositories_path, {"name": name, "default_branch": "main", "private": private})
        # On Gitea, unlike GitHub, only an admin may read someone's permission.
        self.call("owner", "PUT", "/collaborators/gate", {"permission": "admin"})
        self.call("owner", "PUT", "/collaborators/author", {"permission": "read"})

    def call(self, login, verb, path, body=None):
        return self.gitea.call(login, verb, f"/repos/{self.repository}{path}", body)

    def push_main(self):
        self.project.git(
            "push", "--quiet", self.gitea.build_remote_url("owner", self.repository), "HEAD:refs/heads/main"
        )
        wait_until(lambda: not self.call("owner", "GET", "")["empty"], "the push is seen")

    def protect_and_fork(self):
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["split-gate"]}
        self.call("owner", "POST", "/branch_protections", rule | {"block_admin_merge_override": True})
        self.call("author", "POST", "/forks", {})

    def propose(self, commit):
        self.project.git("push", "--quiet", self.gitea.build_remote_url("author", self.fork), "HEAD:refs/heads/change")
        path, proposal = f"/repos/{self.repository}/pulls", {"title": "Change", "base": "main", "head": "author:change"}
        wait_until(
            lambda: self.gitea.send_request("author", "POST", path, proposal).status_code in (201, 409), "it is open"
        )
        remote = self.gitea.build_remote_url("owner", self.repository)
        wait_until(lambda: commit in self.project.git("ls-remote", remote, "refs/pull/1/head"), "the push arrives")
        wait_until(lambda: self.call("owner", "GET", "/pulls/1")["head"]["sha"] == commit, "the head moves")
        signal = {"head_sha": commit, "head_branch": "change", "head_repository": {"full_name": self.fork}}
        return self.run("workflow_run", {"workflow_run": signal})

    def post_comment(self, login, body):
        comment = self.call(login, "POST", "/issues/1/comments", {"body": body})
        issue = self.call(login, "GET", "/issues/1")
        self.run("issue_comment", {"action": "created", "comment": comment, "issue": issue})
        return [item["content"] for item in self.call(login, "GET", f"/issues/comments/{comment['id']}/reactions")]

    def submit_review(self, login, state):
        self.call(login, "POST", "/pulls/1/reviews", {"event": state, "body": "Reviewed."})
        self.run("pull_request_review", {"action": "submitted", "pull_request": self.call(login, "GET", "/pulls/1")})

    def run(self, name, payload):
        token = self.gitea.tokens["gate"]
        step = self.runner.run(self.workspace, name, payload, {"token": token, "fail_on_hold": "false"}, self.variables)
        assert token not in step.log + step.summary
        return step

    def merge(self):
        """Request a merge. Return the HTTP status and whether the response mentions status checks."""

        def try_merge():
            response = self.gitea.send_request(
                "owner", "POST", f"/repos/{self.repository}/pulls/1/merge", {"Do": "merge"}
            )
            return "try again later" not in response.text and (response.status_code, "status checks" in response.text)

        return wait_until(try_merge, "the merge is answered")

    def get_status_state(self, commit):
        (status,) = self.call("owner", "GET", f"/commits/{commit}/status")["statuses"]
        assert status["context"] == "split-gate"
        return status["status"]

    def list_comments(self, kind):
        return [
            item for item in self.call("owner", "GET", "/issues/1/comments") if f"split-gate {kind} " in item["body"]
        ]

    def list_issues(self):
        return self.call("owner", "GET", "/issues?state=all&type=issues")


BLOCKED_BY_STATUS = (405, True)
MERGED = (200, False)


@pytest.fixture(params=["image", "checkout"])
def runner(request):
    return request.getfixturevalue("image") if request.param == "image" else Checkout()


def test_a_forks_pull_request_merges_only_when_right_and_approved(gitea, runner, tmp_path):
    deployment = Deployment(gitea, runner, tmp_path)
    deployment.project.save(build_initial_files(), record_in=["."])
    deployment.push_main()
    deployment.protect_and_fork()

    leaking = deployment.project.save(LEAKING)
    step = deployment.propose(leaking)
    assert step.exit_code == 0
    assert deployment.get_status_state(leaking) == "failure"
    assert deployment.merge() == BLOCKED_BY_STATUS
    assert json.loads((deployment.workspace / step.outputs["result"]).read_text())["verdict"] == "HOLD"
    (first,) = deployment.list_comments("report")
    assert "group-overlap" in first["body"]

    corrected = deployment.project.replace_split()
    deployment.propose(corrected)
    (report,) = deployment.list_comments("report")
    assert "split-replaced" in report["body"]
    assert "<sub>group-overlap" not in report["body"]
    assert deployment.get_status_state(corrected) == "failure"
    assert deployment.merge() == BLOCKED_BY_STATUS

    command = f"/split-gate approve {extract_digests(report['body'])[0]}"
    assert deployment.post_comment("author", command) == ["confused"]
    assert "was refused" in deployment.list_comments("reply")[0]["body"]
    assert deployment.post_comment("author", "/split-gate rerun") == ["+1"]
    assert deployment.get_status_state(corrected) == "failure"
    assert deployment.merge() == BLOCKED_BY_STATUS

    assert deployment.post_comment("owner", command) == ["+1"]
    assert deployment.post_comment("owner", "/split-gate rerun") == [
        "+1"
    ]  # the reaction did not make the approval look edited
    assert deployment.get_status_state(corrected) == "success"
    assert deployment.merge() == MERGED
    (last,) = deployment.list_comments("report")
    assert last["id"] == first["id"]
    assert "**owner** approved" in last["body"]


def test_a_team_members_review_approves(gitea, runner, tmp_path):
    organization = f"lab-{uuid.uuid4().hex[:8]}"
    gitea.call("owner", "POST", "/orgs", {"username": organization})
    teams_path = f"/orgs/{organization}/teams"
    (owners_team,) = gitea.call("owner", "GET", teams_path)
    # On Gitea, only an organization's owners can list the members of a team that they are not in.
    gitea.call("owner", "PUT", f"/teams/{owners_team['id']}/members/gate")
    settings = {"permission": "write", "includes_all_repositories": True, "units": ["repo.code", "repo.pulls"]}
    team = gitea.call("owner", "POST", teams_path, {"name": "evaluation"} | settings)
    gitea.call("owner", "PUT", f"/teams/{team['id']}/members/member")
    deployment = Deployment(gitea, runner, tmp_path, organization=organization)
    owners = f"owners: {{evaluation: [{organization}/evaluation]}}\n"
    deployment.project.save(build_initial_files(owners), record_in=["."])
    deployment.push_main()
    deployment.protect_and_fork()
    head = deployment.project.replace_split()
    deployment.propose(head)
    assert f"@{organization}/evaluation: this change needs" in deployment.list_comments("report")[0]["body"]

    deployment.submit_review("owner", "APPROVED")  # an admin, but not in the team
    assert deployment.get_status_state(head) == "failure"
    assert deployment.merge() == BLOCKED_BY_STATUS
    deployment.submit_review("member", "APPROVED")
    assert deployment.get_status_state(head) == "success"
    deployment.submit_review("member", "REQUEST_CHANGES")
    assert deployment.get_status_state(head) == "failure"
    assert deployment.merge() == BLOCKED_BY_STATUS
    deployment.submit_review("member", "APPROVED")
    assert deployment.get_status_state(head) == "success"
    assert deployment.merge() == MERGED
    assert "**member** approved" in deployment.list_comments("report")[0]["body"]


def test_the_scheduled_audit_keeps_one_issue(gitea, runner, tmp_path):
    deployment = Deployment(gitea, runner, tmp_path)
    deployment.project.save(build_initial_files() | FALSE_REPORT, record_in=["."])
    for files, state in [({}, "open"), (UNRELATED, "open"), (TRUE_REPORT, "closed"), ({}, "closed")]:
        deployment.project.save(files)
        deployment.push_main()
        assert deployment.run("schedule", {"schedule": "17 4 * * 1"}).exit_code == 0
        assert [issue["state"] for issue in deployment.list_issues()] == [state]


def test_a_private_forks_data_in_lfs(gitea, runner, program, tmp_path):
    program("git-lfs")
    deployment = Deployment(gitea, runner, tmp_path, private=True)
    deployment.project.git("lfs", "install", "--local")
    deployment.project.git("lfs", "track", "*.csv", "*.txt")
    deployment.project.save(build_initial_files(), record_in=["."])
    assert deployment.project.git("show", "HEAD:data.csv").startswith("version https://git-lfs")
    deployment.push_main()
    deployment.protect_and_fork()
    gitea.call("author", "PUT", f"/repos/{deployment.fork}/collaborators/gate", {"permission": "read"})
    assert deployment.propose(deployment.project.save(LEAKING)).outputs["verdict"] == "HOLD"
    assert "group-overlap" in deployment.list_comments("report")[0]["body"]


def test_the_token_is_in_no_argument_of_git(gitea, tmp_path, monkeypatch):
    deployment = Deployment(gitea, Checkout(), tmp_path, private=True)
    deployment.project.save(build_initial_files(), record_in=["."])
    deployment.push_main()
    spy, calls = tmp_path / "bin" / "git", tmp_path / "calls"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\nexec "{shutil.which("git")}" "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    assert deployment.run("schedule", {}).outputs["verdict"] == "ACCEPT"
    assert " fetch " in calls.read_text()
    assert gitea.tokens["gate"] not in calls.read_text()
    assert "authorization" not in calls.read_text().casefold()
