"""The result of an audit, for Python code and notebooks."""

from dataclasses import dataclass
from typing import Any, Self

from gate.errors import GateError
from gate.model.result import Finding, Result, Verdict
from gate.render import FORMATS, render
lazy from gate.render.escape import escape_terminal
lazy from gate.render.html import render_fragment
lazy from gate.render.result_json import serialize_result


@dataclass(frozen=True, repr=False)
class Report:
    """What an audit concluded. It is true only for ACCEPT, so `assert gate.check()` is a test."""

    result: Result

    @property
    def verdict(self) -> Verdict:
        """`"ACCEPT"`, `"HOLD"` or `"ERROR"`; the worst, where there are several contracts."""
        return self.result.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Each has a `rule`, `severity`, `message`, `remedy`, `count` and `examples`."""
        return tuple(finding for audit in self.result.audits for finding in audit.findings)

    @property
    def error(self) -> str | None:
        """Why the verdict is ERROR."""
        return "\n".join(audit.error for audit in self.result.audits if audit.error) or None

    def raise_for_verdict(self) -> Self:
        """Raise `NotAcceptedError` unless the verdict is ACCEPT."""
        if not self:
            raise NotAcceptedError(self)
        return self

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `split-gate check --format json` prints it."""
        return serialize_result(self.result)

    def render(self, format: str = "text") -> str:
        """Render the result as `text`, `json`, `markdown`, `html`, `sarif` or `junit`."""
        if format not in FORMATS:
            raise GateError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
        return render(self.result, format)

    def __bool__(self) -> bool:
        return self.verdict == "ACCEPT"

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        causes = [f"{finding.rule}: {finding.message}" for finding in self.findings if finding.severity == "error"]
        if self.error:
            causes = [self.error]
        summary: str = self.verdict
        if causes:
            summary += f": {escape_terminal(causes[0])}"
        if len(causes) > 1:
            summary += f" (and {len(causes) - 1:,} more)"
        return f"<Report {summary}>"

    def _repr_html_(self) -> str:
        return render_fragment(self.result)


class NotAcceptedError(GateError):
    """The verdict was HOLD or ERROR; `report` has the findings."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
