"""What an audit concludes. Every output format is a view of these types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from gate.contract.artifact import Artifact
from gate.contract.model import Contract, Owner
from gate.contract.sizes import Bounds, SizeUnit
from gate.errors import GateError
from gate.model.changes import ChangeSummary, FindingOrigin
from gate.model.evidence import MatchEvidence
from gate.model.measurements import Measurements

Verdict = Literal["ACCEPT", "HOLD", "ERROR"]
Severity = Literal["error", "warning", "waived"]
Outcome = Literal["pass", "warn", "fail", "waived", "skipped"]

EXIT_CODES: dict[Verdict, int] = {"ACCEPT": 0, "HOLD": 1, "ERROR": 2}
REMEDIES: dict[Owner, str] = {
    "report": "repair the report",
    "maintainer": "replace the split",
    "evaluation": "revise the contract",
}


@dataclass(frozen=True)
class Edit:
    """Replace `old` by `new` at a character offset into a report's text, with its line endings as saved."""

    start: int
    old: str
    new: str


@dataclass(frozen=True)
class Finding:
    """Every string is plain text that may contain user text, so each renderer escapes it."""

    rule: str
    message: str  # what was observed against what is required
    remedy: str
    owner: Owner
    path: str
    line: int | None = None
    severity: Severity = "error"
    count: int | None = None
    examples: tuple[str, ...] = ()
    details: tuple[str, ...] = ()  # further lines, shown as a list
    split: str | None = None
    edits: tuple[Edit, ...] = ()  # what `check --fix` does to `path`
    approvable: bool = False  # an evaluation owner's approval waives it
    waiver: str | None = None  # why it is waived: the waiver's reason, or who approved
    is_quotation: bool = False  # `message` has no subject, because it continues `path`: 'says "80% ..."'
    origin: FindingOrigin | None = None  # set only in an audit against a base
    evidence: tuple[MatchEvidence, ...] = ()  # the contents of matched rows, which only the HTML report shows

    @property
    def is_in_base(self) -> bool:
        return self.origin is not None and self.origin.is_in_base

    @property
    def is_introduced(self) -> bool:
        """Whether rows that the change added, moved or edited take part in the violation."""
        return self.origin is not None and self.origin.introduced_count > 0

    @property
    def breaks_split(self) -> bool:
        """Whether it is an error in the split or its artifact, which no approval or report edit clears."""
        return self.severity == "error" and self.owner != "report" and not self.approvable


@dataclass(frozen=True)
class Check:
    rule: str
    title: str  # what a pass means: "No overlap"
    outcome: Outcome
    reason: str | None = None  # why it was skipped
    is_required: bool = False  # skipped although the contract asks for it
    description: str = ""  # what the rule requires, in a sentence


@dataclass(frozen=True)
class Requirement:
    """A required size of one partition, and whether it is met."""

    split: str | None
    partition: str
    unit: SizeUnit
    text: str  # "1 group", "20% of rows (4)"
    allowed: Bounds
    met: bool | None  # None while the contract is planned


@dataclass(frozen=True)
class Feasibility:
    status: Literal["feasible", "infeasible", "unknown"]
    reason: str | None = None  # "one group gives 1 or 16 rows, never 4"
    nearest: tuple[str, ...] = ()  # "4 rows would take 4 / 5 groups"


@dataclass(frozen=True)
class ReportedClaim:
    """A statement found in a report, and its status."""

    path: str
    line: int
    words: str
    status: Literal["verified", "false", "ambiguous", "imprecise", "ignored"]
    note: str | None = None  # the fact, or why it was ignored


@dataclass(frozen=True)
class Approval:
    """What an evaluation owner must approve to waive the history findings."""

    digest: str
    owners: tuple[str, ...]  # by the base contract; none means a repository admin or maintainer
    approved_by: str | None = None


@dataclass(frozen=True)
class Audit:
    path: str  # of the contract
    failure: GateError | None = None
    contract: Contract | None = None
    artifact: Artifact | None = None
    measurements: Measurements | None = None
    requirements: tuple[Requirement, ...] = ()
    feasibility: Feasibility | None = None
    checks: Mapping[str, Check] = field(default_factory=dict)  # by rule
    findings: tuple[Finding, ...] = ()
    claims: tuple[ReportedClaim, ...] = ()
    approval: Approval | None = None
    change: ChangeSummary | None = None  # set only in an audit against a base

    @cached_property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def has_errors(self) -> bool:
        return bool(self.errors)

    @cached_property
    def has_introduced_error(self) -> bool:
        return any(finding.breaks_split and finding.is_introduced for finding in self.errors)

    @property
    def has_only_base_errors(self) -> bool:
        return self.has_errors and all(finding.is_in_base for finding in self.errors)

    def is_deferred(self, finding: Finding) -> bool:
        """Return whether `finding` compares a report or the artifact with a split that the change broke.

        Updating either to match that split would only record the fault.
        """
        is_about_description = finding.owner == "report" or finding.rule == "artifact-stale"
        return is_about_description and not finding.is_in_base and self.has_introduced_error

    def is_fixable(self, finding: Finding) -> bool:
        return bool(finding.edits) and not self.is_deferred(finding)

    @property
    def error(self) -> str | None:
        """The causes of the verdict ERROR, one per line."""
        if self.failure is not None:
            return str(self.failure)
        if self.has_errors:
            return None
        skipped_checks = [check for check in self.checks.values() if check.is_required]
        causes = [f"{self.path}: {check.rule} could not run: {check.reason}" for check in skipped_checks]
        return "\n".join(causes) or None

    @property
    def verdict(self) -> Verdict:
        if self.error is not None:
            return "ERROR"
        return "HOLD" if self.has_errors else "ACCEPT"


@dataclass(frozen=True)
class Result:
    audits: tuple[Audit, ...]  # none only for a change that touches no split

    @property
    def verdict(self) -> Verdict:
        verdicts: list[Verdict] = ["ACCEPT", *(audit.verdict for audit in self.audits)]
        return max(verdicts, key=EXIT_CODES.__getitem__)
