"""The result as JUnit XML, for the test tab of a CI service: a suite per contract and a case per check."""

from collections import Counter
from typing import Literal, NamedTuple

from gate.model.result import Audit, Check, Result
from gate.render.escape import escape_xml
from gate.render.findings import format_message, list_finding_lines
from gate.render.table import MAX_SENTENCE_LENGTH, format_location, truncate


class JunitCase(NamedTuple):
    name: str
    status: Literal["error", "failure", "skipped"] | None = None  # the child element; None for a pass
    message: str = ""
    lines: tuple[str, ...] = ()


def render_junit(result: Result) -> str:
    suites = [(escape_xml(audit.path), _list_cases(audit)) for audit in result.audits]
    all_cases = [case for _, cases in suites for case in cases]
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f'<testsuites name="split-gate" {_format_counts(all_cases)}>']
    for path, cases in suites:
        skipped_count = sum(case.status == "skipped" for case in cases)
        lines.append(f'  <testsuite name="{path}" {_format_counts(cases)} skipped="{skipped_count}" time="0">')
        for case in cases:
            body = _render_body(case)
            lines.append(f'    <testcase classname="{path}" name="{case.name}" time="0">{body}</testcase>')
        lines.append("  </testsuite>")
    return "\n".join([*lines, "</testsuites>", ""])


def _list_cases(audit: Audit) -> list[JunitCase]:
    cases = [_build_case(audit, check) for check in audit.checks.values()]
    if audit.error:
        causes = audit.error.split("\n")
        cases.insert(0, JunitCase("audit", "error", causes[0], tuple(causes)))
    return cases


def _build_case(audit: Audit, check: Check) -> JunitCase:
    lines = []
    for finding in audit.findings:
        if finding.rule == check.rule:
            heading = f"{format_location(finding.path, finding.line)}: {finding.severity}"
            lines += [heading, *list_finding_lines(audit, finding), ""]
    for finding in audit.errors:
        if finding.rule == check.rule:
            return JunitCase(check.rule, "failure", format_message(finding), tuple(lines))
    if check.outcome == "skipped":
        return JunitCase(check.rule, "skipped", check.reason or "", tuple(lines))
    return JunitCase(check.rule, lines=tuple(lines))


def _format_counts(cases: list[JunitCase]) -> str:
    counts = Counter(case.status for case in cases)
    return f'tests="{len(cases)}" failures="{counts["failure"]}" errors="{counts["error"]}"'


def _render_body(case: JunitCase) -> str:
    text = "\n".join(map(escape_xml, case.lines))
    if case.status:
        message = escape_xml(truncate(case.message, MAX_SENTENCE_LENGTH))
        return f'<{case.status} message="{message}">{text}</{case.status}>'
    if text:
        return f"<system-out>{text}</system-out>"
    return ""
