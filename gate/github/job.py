"""The job's log, annotations and summary. Writing them needs no token."""

import traceback
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from gate.errors import GateError, InputError
from gate.github.api import redact_token
from gate.github.outputs import Outputs
from gate.model.result import Audit, Result
from gate.render import escape
from gate.render.findings import list_finding_lines
from gate.render.markdown import LinkBuilder, render_markdown
from gate.render.summary import format_headline

MAX_SUMMARY_BYTES = 1_000_000  # GitHub drops a summary over 1 MiB
MAX_ANNOTATIONS_PER_LEVEL = 10  # GitHub's limit for one step
MAX_ANNOTATION_LENGTH = 4000


class Job:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.outputs = Outputs(environment)
        self._environment = environment
        self._token = environment.get("INPUT_TOKEN", "").strip()
        self._remaining_summary_bytes = MAX_SUMMARY_BYTES
        self._emitted_warnings: set[str] = set()

    def log(self, text: str) -> None:
        for line in redact_token(text, self._token).splitlines():
            print(escape.escape_terminal(line), flush=True)

    def warn(self, message: str) -> None:
        if message not in self._emitted_warnings:
            self._emitted_warnings.add(message)
            self._emit_annotation("warning", message, title="split-gate")
            self._append_summary(f"> [!WARNING]\n> {escape.escape_markdown(redact_token(message, self._token))}\n")

    def report(self, result: Result, link: LinkBuilder | None = None) -> None:
        self.outputs.add_result(result)
        self.log(f"split-gate: {format_headline(result)}")
        for level in ("error", "warning"):
            for message, properties in islice(_iter_annotations(result, level, link), MAX_ANNOTATIONS_PER_LEVEL):
                self._emit_annotation(level, message, **properties)
        self._append_summary(render_markdown(result, limit=max(self._remaining_summary_bytes, 0), link=link))

    def convert_error(self, error: Exception) -> Result:
        """Return `error` as an ERROR result. The traceback of an unexpected exception is logged."""
        if not isinstance(error, GateError):
            self.log("".join(traceback.format_exception(error)))
            error = GateError(redact_token(f"split-gate crashed with {type(error).__name__}: {error}", self._token))
        return Result((Audit(".", failure=error),))

    def report_error(self, error: Exception) -> Result:
        """Report `error` as an ERROR result. This never raises, since `error` may have come from `report`."""
        result = self.convert_error(error)
        try:
            self.report(result)
        except Exception:
            self.log(str(result.audits[0].failure))
        return result

    def _emit_annotation(self, level: str, message: str, **properties: str) -> None:
        lines = redact_token(message, self._token)[:MAX_ANNOTATION_LENGTH].split("\n")
        encoded_message = "%0A".join(_encode_line(line) for line in lines)
        encoded_properties = ",".join(f"{name}={_encode_property(value)}" for name, value in properties.items())
        print(f"::{level} {encoded_properties}::{encoded_message}", flush=True)

    def _append_summary(self, text: str) -> None:
        self._remaining_summary_bytes -= len(text.encode()) + 1
        self._append_to_file("GITHUB_STEP_SUMMARY", text + "\n")

    def _append_to_file(self, variable: str, text: str) -> None:
        if path := self._environment.get(variable):
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(text)


def _encode_line(line: str) -> str:
    return escape.escape_terminal(line).replace("%", "%25")


def _encode_property(value: str) -> str:
    return _encode_line(value).replace(":", "%3A").replace(",", "%2C")


def _iter_annotations(result: Result, level: str, link: LinkBuilder | None) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the message and the properties of each annotation with severity `level`."""
    for audit in result.audits:
        if level == "error" and audit.error:
            location = {}
            if isinstance(audit.failure, InputError):
                location = _build_location(audit.failure.path, audit.failure.line)
            yield audit.error, location | {"title": "split-gate could not audit"}
        for finding in audit.findings:
            if finding.severity == level:
                permalink = link(finding.path, finding.line) if link else None
                location = _build_location(finding.path, permalink.line if permalink else finding.line)
                yield "\n".join(list_finding_lines(audit, finding)), location | {"title": f"split-gate {finding.rule}"}


def _build_location(path: str, line: int | None) -> dict[str, str]:
    location = {"file": path}
    if line:
        location["line"] = str(line)
    return location
