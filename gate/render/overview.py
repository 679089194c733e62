"""Tables about the audit itself: its contracts, its checks, and the claims found in reports."""

from collections.abc import Sequence

from gate.model.result import Audit, Outcome, ReportedClaim, Result
from gate.render.findings import sort_audits
from gate.render.partition_totals import format_totals, get_partition_totals
from gate.render.summary import OUTCOME_WORDS, SYMBOLS, summarize_audit
from gate.render.table import (
    MAX_ID_LENGTH,
    MAX_SENTENCE_LENGTH,
    Cell,
    Column,
    Table,
    build_cells,
    describe_omitted,
    format_location,
    truncate,
)
from gate.text.phrases import format_count

MAX_CLAIMS = 50
MAX_DETAILED_AUDITS = 5  # with more contracts, one without findings has only its line in the overview
OUTCOME_BY_CLAIM_STATUS: dict[str, Outcome] = {
    "false": "fail",
    "ambiguous": "warn",
    "imprecise": "warn",
    "verified": "pass",
    "ignored": "skipped",
}


def list_detailed_audits(result: Result) -> list[Audit]:
    audits = sort_audits(result)
    if len(audits) <= MAX_DETAILED_AUDITS:
        return audits
    return [audit for audit in audits if audit.findings or audit.error]


def build_contracts_table(result: Result) -> Table:
    rows = []
    for audit in sort_audits(result):
        if audit.verdict == "ACCEPT":
            verdict = Cell(audit.verdict, outcome="pass")
            summary = _describe_held_out(audit)
        else:
            verdict = Cell(audit.verdict, is_bold=True, outcome="fail")
            summary = _describe_errors(audit)
        rows.append([verdict, *build_cells(truncate(audit.path, MAX_ID_LENGTH), summary)])
    return Table("Contracts", [Column("Verdict"), Column("Contract"), Column("Summary")], rows)


def build_checks_table(audit: Audit) -> Table:
    rows = []
    for check in sorted(audit.checks.values(), key=lambda check: list(OUTCOME_WORDS).index(check.outcome)):
        outcome = Cell(f"{SYMBOLS[check.outcome]} {check.outcome}", outcome=check.outcome)
        rows.append([outcome, *build_cells(check.rule, truncate(check.reason or check.title, MAX_SENTENCE_LENGTH))])
    return Table("Checks", [Column("Outcome"), Column("Rule"), Column("What it checks, or why it did not run")], rows)


def build_claims_table(claims: Sequence[ReportedClaim], limit: int = MAX_CLAIMS) -> Table:
    rows = []
    for claim in sorted(claims, key=lambda claim: list(OUTCOME_BY_CLAIM_STATUS).index(claim.status))[:limit]:
        status = Cell(claim.status, outcome=OUTCOME_BY_CLAIM_STATUS[claim.status])
        rows.append([status, *build_cells(format_location(claim.path, claim.line), _quote_claim(claim))])
    notes = describe_omitted(len(claims), len(rows), "claim")
    return Table("Claims in reports", [Column("Status"), Column("Location"), Column("Text")], rows, notes)


def _quote_claim(claim: ReportedClaim) -> str:
    text = f'"{truncate(" ".join(claim.words.split()), MAX_ID_LENGTH)}"'
    if claim.note and claim.status == "ignored":
        text += f" ({truncate(claim.note, MAX_ID_LENGTH)})"
    return text


def _describe_errors(audit: Audit) -> str:
    description = summarize_audit(audit)
    if rules := dict.fromkeys(finding.rule for finding in audit.errors):
        description += f" ({', '.join(rules)})"
    return description


def _describe_held_out(audit: Audit) -> str:
    measurements = audit.measurements
    if measurements is None or not measurements.splits or not measurements.splits[0].partitions:
        return summarize_audit(audit)
    if len(measurements.splits) > 1:
        return f"{format_count(len(measurements.splits), 'split')} of {format_totals(measurements)}"
    name, totals = get_partition_totals(measurements, measurements.splits[0]).popitem()
    return f"{truncate(name)} has {totals.format_shares()}"
