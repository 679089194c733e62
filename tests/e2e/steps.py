"""Two ways to run the action: in the built image, as a runner does, and from this checkout."""

import os
import subprocess
import sys
from contextlib import contextmanager

from tests.github.runner import Step


class Checkout:
    def run(self, workspace, name, payload, inputs, variables):
        step = Step.prepare(workspace.parent, payload)
        variables = step.build_environment(name, inputs) | variables | {"GITHUB_WORKSPACE": str(workspace)}
        command = [sys.executable, "-I", "-m", "gate.action"]
        return _run_step(step, command, cwd=workspace, env={"PATH": os.environ["PATH"]} | variables)


class Container:
    def __init__(self, name):
        self._name = name
        entry_point = run_buildah("inspect", "--format", "{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}", name)
        self.entry_point = entry_point.split()

    def command(self, *arguments, options=()):
        return ["buildah", "run", "--isolation=chroot", *options, self._name, "--", *arguments]

    def run(self, workspace, name, payload, inputs, variables):
        step = Step.prepare(workspace.parent, payload)
        step.workspace = workspace
        variables = step.build_environment(name, inputs, mount_point="/github/file_commands") | variables
        variables |= {"GITHUB_WORKSPACE": "/github/workspace", "HOME": "/github/home"}
        options = [
            f"--volume={workspace}:/github/workspace",
            f"--volume={step.directory}:/github/file_commands",
            "--workingdir=/github/workspace",
            *(f"--env={key}={value}" for key, value in variables.items()),
        ]
        return _run_step(step, self.command(*self.entry_point, options=options))


@contextmanager
def open_container(image):
    name = run_buildah("from", "--pull-never", image)
    try:
        yield Container(name)
    finally:
        run_buildah("rm", name)


def run_buildah(*arguments):
    return subprocess.run(["buildah", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def _run_step(step, command, **options):
    process = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300, **options
    )
    step.exit_code, step.log = process.returncode, process.stdout
    print(step.log)
    return step
