import json
import re
import textwrap
from pathlib import Path

import pytest
import yaml

from gate.github.events import HANDLERS
from gate.github.settings import Settings
from gate.github.workflows import build_workflow_files, get_action_reference

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/github.md").read_text()
GATE = ".github/workflows/split-gate.yml"
COMMIT = "ab" * 20


def load(text):
    return yaml.load(text, yaml.BaseLoader)  # or `on` would be True


@pytest.mark.parametrize(("forks", "trigger"), [(False, "pull_request"), (True, "workflow_run")])
def test_the_workflow_handles_every_event_that_a_required_status_needs(forks, trigger):
    workflow = load(build_workflow_files(forks=forks)[GATE])
    assert {trigger, "issue_comment", "merge_group", "schedule"} <= set(workflow["on"]) <= set(HANDLERS)
    ((name, job),) = workflow["jobs"].items()
    assert name != "split-gate"
    assert [step["with"] for step in job["steps"]] == [{"fail-on-hold": "false"}]


def test_the_signal_workflow_has_no_permissions_and_triggers_the_audit():
    gate, signal = map(load, build_workflow_files(forks=True).values())
    assert signal["permissions"] == {}
    assert gate["on"]["workflow_run"]["workflows"] == [signal["name"]]


def test_the_guide_shows_what_init_writes():
    examples = [textwrap.dedent(block) for block in re.findall(r"```yaml\n(.*?) *```", GUIDE, re.DOTALL)]
    assert examples[:2] == list(build_workflow_files(forks=True).values())


def evaluate_condition(workflow_text, event_name, event):
    """Evaluate the job's `if` as Actions does: a missing property is null, and any object is true."""
    workflow = load(workflow_text)
    if event_name not in workflow["on"]:
        return False

    def get_value(match):
        value = {"event_name": event_name, "event": event, "repository": "lab/models"}
        for key in match[1].split("."):
            value = (value or {}).get(key)
        return repr(value)

    (job,) = workflow["jobs"].values()
    expression = re.sub(r"!(?!=)", " not ", job["if"]).replace("&&", "and").replace("||", "or")
    return bool(eval(re.sub(r"github\.([\w.]+)", get_value, expression), {"startsWith": str.startswith}))


def list_auditing_events(event_name, event):
    """Return the events on which the audit job runs, including a `workflow_run` that the signal workflow causes."""
    audit_workflow, signal_workflow = build_workflow_files(forks=True).values()
    events = {event_name: event}
    if event_name in load(signal_workflow)["on"]:
        conclusion = "success" if evaluate_condition(signal_workflow, event_name, event) else "skipped"
        events["workflow_run"] = {"action": "completed", "workflow_run": {"conclusion": conclusion}}
    return [name for name, payload in events.items() if evaluate_condition(audit_workflow, name, payload)]


@pytest.mark.parametrize(
    ("event_name", "event", "should_audit"),
    [
        ("pull_request", {"action": "synchronize"}, True),
        ("pull_request", {"action": "edited", "changes": {"base": {"ref": {"from": "develop"}}}}, True),
        ("pull_request", {"action": "edited", "changes": {"title": {"from": "Old"}}}, False),
        ("pull_request_review", {"action": "submitted", "review": {"state": "approved"}}, True),
        ("pull_request_review", {"action": "dismissed", "review": {"state": "dismissed"}}, True),
        ("pull_request_review", {"action": "submitted", "review": {"state": "commented"}}, False),
    ],
)
def test_a_relevant_event_is_audited_once_with_a_token_that_can_write(event_name, event, should_audit):
    for head_repository, writing_event in [("lab/models", event_name), ("author/models", "workflow_run")]:
        pull_request = {"head": {"repo": {"full_name": head_repository}}}
        expected = [writing_event] if should_audit else []
        assert list_auditing_events(event_name, event | {"pull_request": pull_request}) == expected
    assert evaluate_condition(build_workflow_files(forks=False)[GATE], event_name, event) is should_audit


@pytest.mark.parametrize(
    ("event_name", "event", "should_audit"),
    [
        ("merge_group", {}, True),
        ("schedule", {}, True),
        ("issue_comment", {"issue": {"pull_request": {"url": ""}}, "comment": {"body": "/split-gate rerun"}}, True),
        ("issue_comment", {"issue": {"pull_request": {"url": ""}}, "comment": {"body": "Thanks"}}, False),
        ("issue_comment", {"issue": {}, "comment": {"body": "/split-gate rerun"}}, False),
    ],
)
def test_other_events(event_name, event, should_audit):
    assert bool(list_auditing_events(event_name, event)) is should_audit


def test_the_declared_defaults_are_those_of_a_bare_image(tmp_path):
    (tmp_path / "event.json").write_text("{}")
    bare = {"GITHUB_REPOSITORY": "a/b", "GITHUB_EVENT_NAME": "push", "GITHUB_EVENT_PATH": f"{tmp_path}/event.json"}
    bare |= {"INPUT_TOKEN": "${{ github.token }}"}
    inputs = load((ROOT / "action.yml").read_text())["inputs"]
    declared = {f"INPUT_{name.upper()}": spec["default"] for name, spec in inputs.items()}
    assert Settings.read(bare | declared) == Settings.read(bare)
    assert all(f"| `{name}` |" in GUIDE for name in inputs)


@pytest.mark.parametrize(
    ("url", "reference"),
    [
        ("https://github.com/lab/split-gate.git", f"lab/split-gate@{COMMIT}"),
        ("ssh://git@github.com/lab/fork", f"lab/fork@{COMMIT}"),
        ("https://example.com/github.com/lab/split-gate", None),
        ("file:///home/lab/split-gate", None),
    ],
)
def test_an_install_from_github_names_its_own_commit(tmp_path, monkeypatch, url, reference):
    installed = tmp_path / "split_gate-0.1.0.dist-info"
    installed.mkdir()
    (installed / "direct_url.json").write_text(json.dumps({"url": url, "vcs_info": {"commit_id": COMMIT}}))
    monkeypatch.syspath_prepend(tmp_path)
    assert get_action_reference() == reference
    assert f"uses: {reference or 'OWNER/'}" in build_workflow_files(forks=False)[GATE]
