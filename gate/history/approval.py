"""Who may approve the history findings, and the digest that an approval names."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace

from gate.history.versions import ContractVersion, VersionPair
from gate.model.result import Audit
lazy from gate.rules.outcome import apply_rule_results
lazy from gate.rules.registry import HISTORY_RULES

DIGEST_DIGITS = 32  # an author controls both sides of a collision, so 64 bits would be too few


def approve(audit: Audit, login: str) -> Audit:
    """Return `audit` with its approvable findings waived. The caller checks that `login` may approve."""
    if audit.approval is None:
        return audit
    for rule in HISTORY_RULES:
        if not any(finding.approvable and finding.rule == rule.name for finding in audit.findings):
            continue
        findings = [
            replace(finding, severity="waived", waiver=f"approved by {login}") if finding.approvable else finding
            for finding in audit.findings
            if finding.rule == rule.name
        ]
        audit = apply_rule_results(audit, rule, findings)
    return replace(audit, approval=audit.approval and replace(audit.approval, approved_by=login))


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:DIGEST_DIGITS]


def find_owners(pair: VersionPair, base: Collection[ContractVersion]) -> tuple[str, ...]:
    """Return the base's evaluation owners. For a new contract: those of the data that it shares, or else all."""
    if pair.before:
        versions: Collection[ContractVersion] = [pair.before]
    else:
        versions = [version for version in base if pair.after and version.inputs & pair.after.inputs] or base
    logins = (login for each in versions if each.contract for login in each.contract.owners.get("evaluation", ()))
    return tuple(dict.fromkeys(logins))
