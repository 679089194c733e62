"""Stacked pull requests, where GitHub applies the rules of the stack's base branch to every layer."""

from tests.github.project import REPLACED, UNRELATED, build_initial_files
from tests.github.runner import extract_digests


def create_stack(site, *numbers):
    base = {"ref": "main", "sha": site.project.git("rev-parse", "main")}
    for position, number in enumerate(numbers, start=1):
        site.github.pulls[number]["stack"] = {"number": 50, "position": position, "size": len(numbers), "base": base}


def test_an_upper_layer_gets_the_context_of_the_stacks_base(site, github):
    site.open(UNRELATED)
    site.open({"evaluate.py": ""}, number=2, base="change-1")
    create_stack(site, 1, 2)
    site.run_pull_request(2)
    assert github.statuses[-1]["context"] == "split-gate"
    assert site.states[-1] == "success"


def test_a_lower_layer_cannot_name_the_approver_of_an_upper_layer(site):
    site.open(build_initial_files("owners: {evaluation: [writer]}\n"))
    site.open(number=2, base="change-1")
    site.push(site.project.replace_split(REPLACED), number=2)
    create_stack(site, 1, 2)
    site.max_request_count += 3  # the open pull requests, and the lower layer's comments and reviews
    site.run_pull_request(2)
    command = f"/split-gate approve {extract_digests(site.report)[0]}"
    site.post_comment("writer", command, number=2)
    assert site.states[-1] == "failure"
    site.post_comment("owner", command, number=2)
    assert site.states[-1] == "success"


def test_an_approval_on_a_lower_layer_applies_to_the_layers_above(site, github):
    site.open()
    site.push(site.project.replace_split())
    site.open(UNRELATED, number=2, base="change-1")
    create_stack(site, 1, 2)
    assert site.run_pull_request(2).rules == {"split-replaced"}
    site.max_request_count *= 2
    site.post_comment("owner", f"/split-gate approve {extract_digests(site.report)[0]}", number=1)
    final_states = {status["commit"]: status["state"] for status in github.statuses}
    assert final_states == {pull["head"]["sha"]: "success" for pull in github.pulls.values()}
