"""A test environment: a git repository, the fake API, and methods that run the action on events."""

import io
from contextlib import redirect_stderr, redirect_stdout

from gate.action import main
from tests.github.description import build_event
from tests.github.fake import REPOSITORY, TOKEN, build_user
from tests.github.project import Project, build_initial_files
from tests.github.runner import Step


class Site:
    def __init__(self, directory, server):
        self.directory = directory
        self.server = server
        self.max_request_count = 15  # for a run without faults
        self.github = server.github
        self.project = Project(directory / "server" / REPOSITORY)
        self.workspace = directory / "workspace"
        self.workspace.mkdir()

    def start(self, files=None, record_in=(".",)):
        self.project.save(build_initial_files() if files is None else files, record_in=record_in)
        return self

    def open(self, files=None, *, number=1, author="author", base="main", fork=REPOSITORY):
        """Open a pull request that commits `files`, and leave its branch checked out."""
        self.project.git("switch", "--quiet", "--create", f"change-{number}", base)
        self.github.pulls[number] = {
            "number": number,
            "state": "open",
            "user": build_user(author),
            "head": {"ref": "change", "label": f"{fork.split('/')[0]}:change", "repo": {"full_name": fork}},
            "base": {"ref": base, "sha": self.project.git("rev-parse", base)},
        }
        return self.push(self.project.save(files or {}), number)

    def push(self, commit, number=1):
        self.github.pulls[number]["head"]["sha"] = commit
        return commit

    def commit_to(self, branch, files, **options):
        original_branch = self.project.git("branch", "--show-current")
        self.project.git("switch", "--quiet", branch)
        commit = self.project.save(files, **options)
        self.project.git("switch", "--quiet", original_branch)
        return commit

    def run_pull_request(self, number=1, name="pull_request", **inputs):
        return self.run(
            name, build_event("pull_request", number=number, pull_request=self.github.pulls[number]), **inputs
        )

    def post_comment(self, login, body, number=1, **inputs):
        issue = {"number": number, "pull_request": {"url": "http://127.0.0.1/unused"}}
        comment = self.github.add_comment(login, body, number)
        return self.run("issue_comment", build_event("issue_comment", issue=issue, comment=comment), **inputs)

    def add_review(self, login, state="APPROVED", number=1):
        review = {
            "user": build_user(login),
            "state": state,
            "commit_id": self.github.pulls[number]["head"]["sha"],
            "submitted_at": self.github.get_timestamp(),
        }
        self.github.reviews.setdefault(number, []).append(review)

    def run_review_event(self, number=1):
        payload = build_event("pull_request_review", pull_request=self.github.pulls[number])
        return self.run("pull_request_review", payload)

    def run_schedule(self, **inputs):
        return self.run("schedule", {"schedule": "17 4 * * 1"}, **inputs)

    def prepare(self, name, payload, **inputs):
        if "repository" in payload:
            payload["repository"] |= {"full_name": REPOSITORY, "default_branch": "main"}
        step = Step.prepare(self.directory, payload)
        return step, step.build_environment(name, {"token": TOKEN} | inputs) | {
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SERVER_URL": (self.directory / "server").as_uri(),
            "GITHUB_API_URL": self.server.url,
            "GITHUB_WORKSPACE": str(self.workspace),
        }

    def run(self, name, payload, **inputs):
        step, environment = self.prepare(name, payload, **inputs)
        initial_request_count = len(self.server.requests)
        log = io.StringIO()
        with redirect_stdout(log), redirect_stderr(log):
            step.exit_code = main(environment)
        step.log = log.getvalue()
        assert self.server.violations == []
        assert self.server.faults or len(self.server.requests) - initial_request_count <= self.max_request_count
        assert TOKEN not in step.log + step.summary + repr((self.github.comments, self.github.issues))
        return step

    @property
    def states(self):
        return [status["state"] for status in self.github.statuses]

    def list_own_comments(self, kind):
        """Return the bodies of the action's comments whose marker has this `kind`."""
        bodies = (item["body"] for item in self.github.comments.values() if item["user"]["login"] == self.github.login)
        return [body for body in bodies if f"<!-- split-gate {kind} " in body]

    @property
    def report(self):
        (report,) = self.list_own_comments("report")
        return report
