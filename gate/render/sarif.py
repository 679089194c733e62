"""The result as SARIF 2.1.0, for code scanning and editors."""

from urllib.parse import quote

from gate.contract.artifact import Json
from gate.errors import InputError, InvalidDocumentError
from gate.model.result import Audit, Check, Finding, Result
from gate.render.escape import escape_terminal, format_json
from gate.render.findings import list_finding_lines

SCHEMA_URL = "https://json.schemastore.org/sarif-2.1.0.json"
LEVEL_BY_SEVERITY = {"error": "error", "warning": "warning", "waived": "note"}
# Even a plain-text message has syntax: `[text](target)` is a link and `{0}` is a placeholder.
MESSAGE_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
HELP = (
    "Each result gives the remedy and its owner. To list every violating row, run `split-gate check --violations FILE`."
)


def render_sarif(result: Result) -> str:
    audits = result.audits
    checks = {each.rule: Check(each.rule, each.rule, "fail") for audit in audits for each in audit.findings}
    for audit in audits:
        checks |= audit.checks
    invocation = {
        "executionSuccessful": result.verdict != "ERROR",
        "toolExecutionNotifications": [each for audit in audits for each in _build_notifications(audit)],
    }
    run = {
        "tool": {"driver": {"name": "split-gate", "rules": [_build_rule(checks[rule]) for rule in sorted(checks)]}},
        "invocations": [invocation],
        "results": [_build_result(audit, finding) for audit in audits for finding in audit.findings],
        "properties": {"verdict": result.verdict},
    }
    return format_json({"$schema": SCHEMA_URL, "version": "2.1.0", "runs": [run]})


def _build_rule(check: Check) -> Json:
    """GitHub code scanning requires all three descriptions."""
    short_description = f"Required: {check.title}"
    full_description = check.description or f"{short_description}."
    return {
        "id": check.rule,
        "shortDescription": {"text": short_description},
        "fullDescription": {"text": full_description},
        "help": {"text": f"{full_description} {HELP}"},
    }


def _build_result(audit: Audit, finding: Finding) -> Json:
    suppressions = []
    if finding.waiver:
        suppressions.append({"kind": "external", "justification": escape_terminal(finding.waiver)})
    return {
        "ruleId": finding.rule,
        "level": LEVEL_BY_SEVERITY[finding.severity],
        "message": _build_message(list_finding_lines(audit, finding)),
        "locations": [_build_location(finding.path, finding.line)],
        "suppressions": suppressions,
        "properties": {"contract": audit.path, "count": finding.count},
    }


def _build_notifications(audit: Audit) -> list[Json]:
    if isinstance(audit.failure, InvalidDocumentError):
        return [_build_notification(issue.cause, issue.path, issue.line) for issue in audit.failure.issues]
    if isinstance(audit.failure, InputError):
        return [_build_notification(audit.failure.cause, audit.failure.path, audit.failure.line)]
    if audit.error:
        return [_build_notification(audit.error, audit.path, None)]
    return []


def _build_notification(cause: str, path: str, line: int | None) -> Json:
    return {"level": "error", "message": _build_message(cause.split("\n")), "locations": [_build_location(path, line)]}


def _build_message(lines: list[str]) -> Json:
    return {"text": "\n".join(escape_terminal(line).translate(MESSAGE_ESCAPES) for line in lines)}


def _build_location(path: str, line: int | None) -> Json:
    uri = quote(path, errors="backslashreplace")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}}
