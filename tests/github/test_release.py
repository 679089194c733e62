"""The release script, with a local git remote and stubs for docker and gh."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.history.forge import Origin

ROOT = Path(__file__).parents[2]
DIGEST = f"sha256:{'ab' * 32}"
DOMAINS = {
    "website": ["*.forge.test", "*.assets.test"],
    "packages": ["npm.pkg.forge.test", "blobs.storage.test", "*.pkg.forge.test", "*.assets.test", "*.images.test"],
}
DOCKER_STUB = f"""\
#!/bin/sh
echo "$1" >> "$STUB_LOG"
[ "$1" != "$FAILING_SUBCOMMAND" ] || exit 1
[ "$1" != inspect ] || echo "${{3%:*}}@{DIGEST}"
"""


class Release:
    def __init__(self, directory):
        self.remote = Origin(directory / "remote")
        action_text = (ROOT / "action.yml").read_text()
        self.remote.write({"action.yml": action_text, "gate/__init__.py": '__version__ = "1.2.3"\n'})
        self.source_sha = self.remote.commit()
        self._directory = directory
        self._log = directory / "docker.log"
        for name, text in {"docker": DOCKER_STUB, "gh": '#!/bin/sh\necho "$META"\n'}.items():
            (directory / name).write_text(text)
            (directory / name).chmod(0o755)

    def run(self, domains=DOMAINS, **variables):
        checkout = self._directory / f"checkout-{len(list(self._directory.iterdir()))}"
        self.remote.git("clone", "--quiet", ".", str(checkout))
        self._log.write_text("")
        environment = variables | {
            "PATH": f"{self._directory}:{os.environ['PATH']}",
            "STUB_LOG": str(self._log),
            "META": json.dumps({"domains": domains}),
            "GITHUB_REPOSITORY": "Lab/Split-Gate",
            "GITHUB_SERVER_URL": "https://forge.test",
            "GITHUB_ACTOR": "maintainer",
            "GH_TOKEN": "unused",
        }
        command = [sys.executable, ROOT / ".github/scripts/release.py"]
        return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)

    def list_docker_subcommands(self):
        return self._log.read_text().split()

    def read_image(self, revision):
        return yaml.safe_load(self.remote.git("show", f"{revision}:action.yml"))["runs"]["image"]


@pytest.fixture
def release(tmp_path):
    return Release(tmp_path)


def test_the_tag_pins_the_digest_and_the_branch_keeps_the_dockerfile(release):
    process = release.run()
    assert process.returncode == 0, process.stderr
    assert release.list_docker_subcommands() == ["build", "run", "login", "push", "inspect"]
    assert release.read_image("v1.2.3") == f"docker://images.test/lab/split-gate@{DIGEST}"
    assert release.read_image("main") == "Dockerfile"
    assert release.remote.git("rev-parse", "v1.2.3^") == release.source_sha
    assert f"Lab/Split-Gate@{release.remote.git('rev-parse', 'v1.2.3')} # v1.2.3" in process.stdout


def test_a_released_version_is_never_overwritten(release):
    release.run()
    assert "the tag v1.2.3 exists" in release.run().stderr
    assert release.list_docker_subcommands() == []


def test_an_image_that_fails_the_examples_is_not_published(release):
    assert release.run(FAILING_SUBCOMMAND="run").returncode == 1
    assert release.list_docker_subcommands() == ["build", "run"]
    assert release.remote.git("tag") == ""


@pytest.mark.parametrize("packages", [[], ["*.images.test", "*.other.test"]])
def test_an_ambiguous_registry_gets_no_token_until_the_variable_names_it(release, packages):
    domains = DOMAINS | {"packages": packages}
    assert "set the variable IMAGE_REGISTRY" in release.run(domains).stderr
    assert release.list_docker_subcommands() == []
    release.run(domains, IMAGE_REGISTRY="own.test")
    assert release.read_image("v1.2.3") == f"docker://own.test/lab/split-gate@{DIGEST}"
