"""The action's outputs: the verdict, and a file for each format."""

import os
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from gate.model.result import Result
from gate.render import render
lazy from gate.commands.csv_exports import ViolationExport
lazy from gate.pipeline.redaction import list_private_stores
lazy from gate.pipeline.session import OpenAudit

CONTAINER_WORKSPACE = "/github/workspace"
FORMAT_BY_OUTPUT = {"result": "json", "html": "html", "sarif": "sarif"}


class Outputs:
    """Accumulates all results of one event, which may affect several pull requests."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._outputs_path = environment.get("GITHUB_OUTPUT")
        self._is_in_container = environment.get("GITHUB_WORKSPACE") == CONTAINER_WORKSPACE
        self._directory = CONTAINER_WORKSPACE if self._is_in_container else environment.get("RUNNER_TEMP") or None
        self._result: Result | None = None

    def add(self, opened: OpenAudit) -> None:
        """Collect the violating rows of an audit. This implements the protocol `Export`."""
        if self._outputs_path and not list_private_stores(opened.audit.contract):
            self._violations.add(opened)

    def add_result(self, result: Result) -> None:
        earlier_audits = self._result.audits if self._result else ()
        self._result = Result(earlier_audits + result.audits)

    def write(self) -> None:
        if not self._outputs_path or self._result is None:
            return
        self._set_output("verdict", self._result.verdict)
        for name, format in FORMAT_BY_OUTPUT.items():
            path = self._create_file(name, format)
            path.write_text(render(self._result, format), encoding="utf-8", errors="backslashreplace")
            self._set_path_output(name, path)
        if self._result.audits:  # otherwise the database engine is never imported
            path = self._create_file("violations", "csv")
            self._violations.write(path, self._result)
            self._set_path_output("violations", path)

    @cached_property
    def _violations(self) -> ViolationExport:
        return ViolationExport()

    def _create_file(self, name: str, extension: str) -> Path:
        """The name is random, because a checked-out pull request could contain a symlink with a predictable name."""
        descriptor, path = tempfile.mkstemp(f".{extension}", f"split-gate-{name}-", self._directory)
        os.fchmod(descriptor, 0o644)
        os.close(descriptor)
        return Path(path)

    def _set_path_output(self, name: str, path: Path) -> None:
        """Later steps run outside the container, so they need a path relative to the workspace."""
        self._set_output(name, path.name if self._is_in_container else str(path))

    def _set_output(self, name: str, value: str) -> None:
        assert self._outputs_path
        with Path(self._outputs_path).open("a", encoding="utf-8") as file:
            file.write(f"{name}={value}\n")
