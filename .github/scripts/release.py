"""Publish the image, and tag a commit whose action.yml pins its digest. The branch keeps `image: Dockerfile`.

The workflow `release` runs this in a checkout, with docker, git and gh.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ACTION_PATH = Path("action.yml")
VERSION_PATH = Path("gate/__init__.py")
UNPINNED_LINE = "  image: Dockerfile\n"
BOT_IDENTITY = ("-c", "user.name=github-actions[bot]", "-c", "user.email=github-actions[bot]@users.noreply.github.com")


def run_command(*command: str, input_text: str | None = None) -> str:
    return subprocess.run(command, input=input_text, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def find_registry() -> str:
    """Return the container registry's host: the one wildcard domain that GitHub lists only for Packages."""
    if registry := os.environ.get("IMAGE_REGISTRY"):
        return registry
    domains = json.loads(run_command("gh", "api", "meta")).get("domains", {})
    website_suffixes = tuple(domain.removeprefix("*") for domain in domains.get("website", ()))
    hosts = {
        domain.removeprefix("*.")
        for domain in domains.get("packages", ())
        if domain.startswith("*.") and not domain.endswith(website_suffixes)
    }
    if len(hosts) != 1:
        sys.exit(f"GitHub lists {len(hosts)} candidates for its container registry; set the variable IMAGE_REGISTRY")
    return hosts.pop()


def publish_image(registry: str, tag: str) -> str:
    """Build, test and push the image, and return its reference by digest."""
    repository = os.environ["GITHUB_REPOSITORY"]
    name = f"{registry}/{repository.lower()}"
    image = f"{name}:{tag}"
    source_label = f"--label=org.opencontainers.image.source={os.environ['GITHUB_SERVER_URL']}/{repository}"
    revision_label = f"--label=org.opencontainers.image.revision={run_command('git', 'rev-parse', 'HEAD')}"
    run_command("docker", "build", f"--tag={image}", source_label, revision_label, ".")
    volume = f"--volume={Path('examples').resolve()}:/examples:ro"
    check_arguments = ("-I", "-c", "from gate.cli import main; main()", "check", "/examples")
    run_command("docker", "run", "--rm", volume, "--entrypoint=python", image, *check_arguments)
    username = f"--username={os.environ['GITHUB_ACTOR']}"
    run_command("docker", "login", registry, username, "--password-stdin", input_text=os.environ["GH_TOKEN"])
    run_command("docker", "push", image)
    reference = run_command("docker", "inspect", "--format={{index .RepoDigests 0}}", image)
    if not re.fullmatch(rf"{re.escape(name)}@sha256:[0-9a-f]{{64}}", reference):
        sys.exit(f'docker reports "{reference}", which is not a digest of {name}')
    return reference


def push_pinned_tag(tag: str, action_text: str) -> str:
    """Commit `action_text` on a detached HEAD, push that commit as `tag`, and return its SHA."""
    run_command("git", "switch", "--quiet", "--detach")
    ACTION_PATH.write_text(action_text)
    run_command("git", *BOT_IDENTITY, "commit", "--quiet", f"--message=Pin the image of {tag}", str(ACTION_PATH))
    run_command("git", "push", "--quiet", "origin", f"HEAD:refs/tags/{tag}")
    return run_command("git", "rev-parse", "HEAD")


def main() -> None:
    (version,) = re.findall(r'^__version__ = "(.+)"$', VERSION_PATH.read_text(), re.MULTILINE)
    tag = f"v{version}"
    if run_command("git", "ls-remote", "origin", f"refs/tags/{tag}"):
        sys.exit(f"the tag {tag} exists; increase __version__ in {VERSION_PATH}")
    action_text = ACTION_PATH.read_text()
    if UNPINNED_LINE not in action_text:
        sys.exit(f"{ACTION_PATH} has no line `{UNPINNED_LINE.strip()}`; release from a branch")
    reference = publish_image(find_registry(), tag)
    sha = push_pinned_tag(tag, action_text.replace(UNPINNED_LINE, f"  image: docker://{reference}\n"))
    print(f"Use it with `uses: {os.environ['GITHUB_REPOSITORY']}@{sha} # {tag}`")


if __name__ == "__main__":
    main()
