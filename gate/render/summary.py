"""One-line summaries of a result."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gate.model.measurements import SplitMeasurements
from gate.model.result import REMEDIES, Audit, Check, Finding, Outcome, Result, Verdict
from gate.text.phrases import format_count, join_words

SYMBOLS: dict[Outcome, str] = {"pass": "✓", "fail": "✗", "warn": "!", "waived": "~", "skipped": "–"}
OUTCOME_WORDS: dict[Outcome, str] = {  # the worst first
    "fail": "failed",
    "warn": "warned",
    "waived": "waived",
    "pass": "passed",
    "skipped": "skipped",
}
VERDICT_WORDS: dict[Verdict, str] = {"ERROR": "could not be audited", "HOLD": "held", "ACCEPT": "accepted"}
ROW_RULES = ("missing-rows", "unknown-rows", "repeated-rows")


class KeyPoint(NamedTuple):
    text: str
    outcome: Outcome


def format_headline(result: Result) -> str:
    """Return one ASCII line without user text: `HOLD. The split is valid; repair the report`."""
    return f"{result.verdict}. {summarize_result(result)}"


def summarize_result(result: Result) -> str:
    audits = result.audits
    if not audits:
        return "No split is affected"
    if len(audits) == 1:
        return summarize_audit(audits[0])
    if result.verdict == "ACCEPT":
        return f"All {len(audits):,} contracts are met{_describe_caveats(audits)}"
    counts = Counter(audit.verdict for audit in audits)
    phrases = [f"{counts[verdict]:,} {word}" for verdict, word in VERDICT_WORDS.items() if counts[verdict]]
    return f"Of {len(audits):,} contracts, {join_words(phrases)}"


def summarize_audit(audit: Audit) -> str:
    if audit.verdict == "ERROR":
        return "The split could not be audited"
    if audit.verdict == "HOLD":
        return _summarize_hold(audit)
    if audit.contract is not None and audit.contract.stage == "planned":
        return f"The planned contract can be met{_describe_caveats([audit])}"
    return f"The split meets its contract{_describe_caveats([audit])}"


def summarize_checks(audit: Audit) -> str:
    """Return `1 failed, 9 passed, 3 skipped`."""
    counts = Counter(check.outcome for check in audit.checks.values())
    return ", ".join(f"{counts[outcome]} {word}" for outcome, word in OUTCOME_WORDS.items() if counts[outcome])


def summarize_claims(audit: Audit) -> str:
    """Return `1 false, 3 verified`."""
    counts = Counter(claim.status for claim in audit.claims)
    return ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))


def list_key_points(audit: Audit) -> list[KeyPoint]:
    """Return what a reviewer asks first: the group count, the overlap, every row once, and the row size."""
    if audit.measurements is None or not audit.measurements.splits:
        return []
    splits = audit.measurements.splits
    checks = audit.checks
    required_units = {requirement.unit for requirement in audit.requirements}
    points = []
    if audit.measurements.groups and "group-count" in checks:
        points.append(_build_point("Group count", checks["group-count"], "groups" in required_units))
    if audit.measurements.groups and "group-overlap" in checks:
        points.append(_build_overlap_point(checks["group-overlap"], splits))
    if row_checks := {rule: checks[rule] for rule in ROW_RULES if rule in checks}:
        points.append(_build_row_point(row_checks, splits))
    if "row-size" in checks:
        points.append(_build_point("Row size", checks["row-size"], "rows" in required_units))
    return points


def _summarize_hold(audit: Audit) -> str:
    if audit.has_introduced_error:
        return f"This change breaks the contract; {_describe_introduced_rows(audit)}"
    state, steps = _describe_state(audit)
    if any(finding.approvable for finding in audit.errors):
        steps.append("get the change approved")
    summary = state
    if steps:
        summary += f"; {join_words(steps)}"
    if audit.has_only_base_errors:
        summary += " (the base fails too)"
    return summary


def _describe_introduced_rows(audit: Audit) -> str:
    """One row can violate several rules, so the rows are counted only if all of them are known."""
    origins = [finding.origin for finding in audit.errors if finding.origin and finding.breaks_split]
    rows = {row.row.id: row for origin in origins for row in origin.introduced_rows}
    counts = [origin.introduced_count for origin in origins if origin.introduced_count]
    if all(origin.introduced_count == len(origin.introduced_rows) for origin in origins):
        subject = format_count(len(rows), "row")
    elif len(counts) == 1:
        subject = format_count(counts[0], "row")
    else:
        subject = f"at least {format_count(max(counts), 'row')}"
    if not all(origin.remedy for origin in origins if origin.introduced_count):
        return f"correct {subject}"
    if all(row.action == "added" for row in rows.values()):
        return f"remove {subject} that it added"
    return f"undo its change to {subject}"


def _describe_state(audit: Audit) -> tuple[str, list[str]]:
    """Return the state of the split, and the steps that repair it."""
    unapprovable_errors = [finding for finding in audit.errors if not finding.approvable]
    failed_rules = {finding.rule for finding in unapprovable_errors if finding.owner != "report"}
    owners = {finding.owner for finding in unapprovable_errors if finding.rule != "artifact-stale"}
    if "feasibility" in failed_rules:
        owners.discard("maintainer")  # no other split would help
    steps = [REMEDIES[owner] for owner in reversed(REMEDIES) if owner in owners]

    if "feasibility" in failed_rules:
        if audit.feasibility is not None and audit.feasibility.status == "infeasible":
            return "No split can meet the contract", steps
        return "The contract may be impossible to meet", steps
    if failed_rules == {"artifact-stale"}:
        return "The artifact is out of date", ["record the split", *steps]
    if failed_rules and failed_rules <= {"artifact-stale", "split-replaced", "contract-changed"}:
        return "The split's record does not account for this change", []
    if failed_rules:
        return "The split breaks its contract", steps
    has_splits = audit.measurements is not None and bool(audit.measurements.splits)
    if not has_splits or any(check.is_required for check in audit.checks.values()):
        return "The split is not fully audited", steps
    return "The split is valid", steps


def _describe_caveats(audits: Sequence[Audit]) -> str:
    counts = Counter(_get_caveat_noun(finding) for audit in audits for finding in audit.findings)
    if not counts:
        return ""
    return f", with {join_words(format_count(count, noun) for noun, count in sorted(counts.items()))}"


def _get_caveat_noun(finding: Finding) -> str:
    if finding.severity == "warning":
        return "warning"
    if finding.approvable:
        return "approved change"
    return "waived finding"


def _build_overlap_point(check: Check, splits: Sequence[SplitMeasurements]) -> KeyPoint:
    has_shared_groups = any(overlap.shared for split in splits for overlap in split.overlaps.values())
    if has_shared_groups and check.outcome == "pass":
        return _build_point("No forbidden overlap", check)
    if has_shared_groups and check.outcome == "skipped" and not check.is_required:
        return KeyPoint("Overlap: allowed", "skipped")
    return _build_point("No overlap", check)


def _build_row_point(checks: dict[str, Check], splits: Sequence[SplitMeasurements]) -> KeyPoint:
    worst_check = min(checks.values(), key=lambda check: list(OUTCOME_WORDS).index(check.outcome))
    have_all_passed = all(check.outcome == "pass" for check in checks.values())
    has_unused_rows = any(split.missing_count or split.in_gap for split in splits)
    if worst_check.outcome != "pass" or (have_all_passed and not has_unused_rows):
        return _build_point("Every row once", worst_check)
    return _build_point("No row twice", checks.get("repeated-rows", worst_check))


def _build_point(label: str, check: Check, has_requirement: bool = True) -> KeyPoint:
    if not has_requirement and check.outcome in ("pass", "skipped") and not check.is_required:
        return KeyPoint(f"{label}: not required", "skipped")
    if check.outcome in ("pass", "fail"):
        return KeyPoint(f"{label} {SYMBOLS[check.outcome]}", check.outcome)
    if check.outcome == "skipped":
        return KeyPoint(f"{label}: not checked", "skipped")
    return KeyPoint(f"{label}: {OUTCOME_WORDS[check.outcome]}", check.outcome)
