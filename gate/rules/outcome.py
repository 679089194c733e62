"""From a rule's results to its outcome, with waivers applied."""

from collections.abc import Sequence
from dataclasses import replace

from gate.contract.model import Waiver
from gate.model.result import Audit, Check, Finding, Outcome, Severity
from gate.rules.rule import Rule, RuleResults, Skip

OUTCOMES: dict[Severity, Outcome] = {"error": "fail", "warning": "warn", "waived": "waived"}  # the worst first


def apply_rule_results[Context](audit: Audit, rule: Rule[Context], results: RuleResults) -> Audit:
    """Return `audit` with the outcome and findings of `rule`, which replace any that it had."""
    waivers = audit.contract.waivers if audit.contract else ()
    findings = []
    skips = []
    for result in results:
        if isinstance(result, Skip):
            skips.append(result)
        else:
            findings.append(_apply_waiver(result, waivers))
    check = _create_check(rule, findings, skips)
    other_findings = [finding for finding in audit.findings if finding.rule != rule.name]
    return replace(audit, checks={**audit.checks, rule.name: check}, findings=(*other_findings, *findings))


def _create_check[Context](rule: Rule[Context], findings: Sequence[Finding], skips: Sequence[Skip]) -> Check:
    severities = {finding.severity for finding in findings}
    outcome = next((outcome for severity, outcome in OUTCOMES.items() if severity in severities), None)
    skip = max(skips, key=lambda skip: skip.is_required, default=None)
    if skip and (outcome is None or (skip.is_required and outcome != "fail")):
        return Check(rule.name, rule.title, "skipped", skip.reason, skip.is_required, rule.description)
    return Check(rule.name, rule.title, outcome or "pass", description=rule.description)


def _apply_waiver(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    waiver = next((waiver for waiver in waivers if waiver.rule == finding.rule), None)
    if waiver is None or finding.count is None:
        return finding
    if finding.count <= waiver.max:
        return replace(finding, severity="waived", waiver=waiver.reason)
    return replace(finding, details=(*finding.details, f"The waiver allows {waiver.max:,}, not {finding.count:,}."))
