"""Rebuilds the two JSON files here from Octokit's packages. Needs npm.

Run it after adding an operation to the fake: `python tests/github/upstream/cut.py`.
"""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parent
OPERATIONS = """
    issues/create issues/create-comment issues/delete-comment issues/list-comments issues/list-for-repo issues/update
    issues/update-comment issues/list-events pulls/get pulls/list pulls/list-reviews teams/list
    teams/list-members-in-org reactions/create-for-issue-comment repos/create-commit-status
    repos/create-repo-ruleset repos/get repos/get-branch repos/get-branch-rules repos/get-collaborator-permission-level
    repos/get-content repos/get-repo-ruleset repos/get-repo-rulesets repos/update-repo-ruleset users/get-authenticated
""".split()  # noqa: SIM905
EVENTS = (
    "issue_comment",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "push",
    "workflow_dispatch",
    "workflow_run",
)
PROSE = {"description", "summary", "title", "example", "examples", "externalDocs", "tags", "discriminator"}


def unpack(package, member):
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["npm", "pack", "--silent", package], cwd=directory, check=True)
        with tarfile.open(next(Path(directory).iterdir())) as archive:
            return json.load(archive.extractfile(f"package/{member}"))


def strip_prose(node, has_property_names=False):
    if isinstance(node, list):
        return [strip_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: strip_prose(value, key == "properties" and not has_property_names)
        for key, value in node.items()
        if has_property_names or not (key in PROSE or key.startswith("x-"))
    }


def iter_references(node):
    if isinstance(node, dict) and "$ref" in node:
        yield node["$ref"]
    if isinstance(node, dict):
        yield from iter_references(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from iter_references(child)


def filter_description(description):
    paths, components = {}, {}
    for path, verbs in description["paths"].items():
        for verb, operation in verbs.items():
            if operation["operationId"] in OPERATIONS:
                successes = {
                    code: response for code, response in operation["responses"].items() if code.startswith("2")
                }
                paths.setdefault(path, {})[verb] = strip_prose(operation | {"responses": successes})
    pending_references = list(iter_references(paths))
    while pending_references:
        _, _, kind, name = pending_references.pop().split("/")
        if name not in components.setdefault(kind, {}):
            components[kind][name] = strip_prose(description["components"][kind][name])
            pending_references += iter_references(components[kind][name])
    info = {key: description["info"][key] for key in ("title", "version")}
    return {"openapi": description["openapi"], "info": info, "paths": paths, "components": components}


def strip_links(node):
    if not isinstance(node, dict):
        return node
    return {key: strip_links(value) for key, value in node.items() if not key.endswith(("url", "_links"))}


def save(name, value):
    (OUTPUT_DIRECTORY / name).write_text(json.dumps(value, separators=(",", ":"), sort_keys=True) + "\n")


if __name__ == "__main__":
    save("openapi.json", filter_description(unpack("@octokit/openapi@24.0.0", "generated/api.github.com.json")))
    hooks = unpack("@octokit/webhooks-examples@7.6.1", "api.github.com/index.json")
    save("events.json", {hook["name"]: strip_links(hook["examples"][0]) for hook in hooks if hook["name"] in EVENTS})
