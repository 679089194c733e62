"""The workflows that `init` writes and the docs show."""

import json
import re
import textwrap
from importlib import metadata

ACTION_PLACEHOLDER = f"OWNER/split-gate@{'0' * 40} # set the owner and commit"

_PULL_REQUEST_TRIGGER = """\
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
"""

_WORKFLOW_RUN_TRIGGER = """\
  workflow_run:
    workflows: [split-gate-signal]
    types: [completed]
"""

# A skipped job builds no image, and the commit keeps the status that it has.
_RELEVANT_CHANGE = "(github.event.action != 'edited' || github.event.changes.base)"
_RELEVANT_REVIEW = "github.event.review.state != 'commented'"
_COMMAND = """\
(github.event_name != 'issue_comment' ||
(github.event.issue.pull_request && startsWith(github.event.comment.body, '/split-gate')))"""

# Each pull request is audited once: a branch on its own event, and a fork on `workflow_run`, whose token can write.
_FROM_FORK = "github.event.pull_request.head.repo.full_name != github.repository"
_NOT_FROM_FORK = "(!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository)"
_SIGNAL_RAN = "github.event.workflow_run.conclusion != 'skipped'"

# The job's name must differ from the status context, or a rerun by comment could not clear a failed job.
_AUDIT_WORKFLOW = """\
name: split-gate
on: # zizmor: ignore[dangerous-triggers] a pull request is only read as data
{triggers}\
  issue_comment:
    types: [created, deleted]
  merge_group:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions: {{}}
jobs:
  audit:
    if: >-
{condition}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      issues: write
      pull-requests: write
      statuses: write
    steps:
      - uses: {action}
        with:
          fail-on-hold: false # the status carries the verdict
"""

_SIGNAL_WORKFLOW = """\
# A fork's job cannot write. This one only starts split-gate.yml, which runs from the default branch.
name: split-gate-signal
on:
{triggers}\
permissions: {{}}
jobs:
  signal:
    if: >-
{condition}
    runs-on: ubuntu-latest
    steps:
      - run: "true"
"""


def build_workflow_files(*, forks: bool) -> dict[str, str]:
    """Return each workflow's text by its path in the repository. `forks` adds support for pull requests from forks."""
    triggers = _PULL_REQUEST_TRIGGER
    conditions = [_RELEVANT_CHANGE, _RELEVANT_REVIEW, _COMMAND]
    if forks:
        triggers += _WORKFLOW_RUN_TRIGGER
        conditions += [_NOT_FROM_FORK, _SIGNAL_RAN]
    action = get_action_reference() or ACTION_PLACEHOLDER
    audit_workflow = _AUDIT_WORKFLOW.format(triggers=triggers, condition=_join_conditions(conditions), action=action)
    files = {".github/workflows/split-gate.yml": audit_workflow}
    if forks:
        condition = _join_conditions([_RELEVANT_CHANGE, _RELEVANT_REVIEW, _FROM_FORK])
        signal_workflow = _SIGNAL_WORKFLOW.format(triggers=_PULL_REQUEST_TRIGGER, condition=condition)
        files[".github/workflows/split-gate-signal.yml"] = signal_workflow
    return files


def _join_conditions(conditions: list[str]) -> str:
    return textwrap.indent(" &&\n".join(conditions), " " * 6)


def get_action_reference() -> str | None:
    """Return OWNER/REPOSITORY@COMMIT of the installed package, if it was installed from GitHub."""
    distribution = next(iter(metadata.distributions(name="split-gate")), None)
    if distribution is None:
        return None
    direct_url = json.loads(distribution.read_text("direct_url.json") or "{}")
    repository = parse_repository_name(direct_url.get("url", ""), "github.com")
    sha = direct_url.get("vcs_info", {}).get("commit_id")
    if not repository or not sha:
        return None
    return f"{repository}@{sha}"


def parse_repository_name(url: str, host: str) -> str | None:
    """Return OWNER/NAME if `url` is a git URL on `host`."""
    pattern = rf"(?:\w+://)?(?:[^@/]+@)?{re.escape(host)}(?::\d+(?=/))?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?"
    match = re.fullmatch(pattern, url)
    return match[1] if match else None
