"""contract-changed: a change is audited by the terms of its base, until their owner approves others."""

from collections.abc import Iterator
from dataclasses import dataclass

from gate.contract.artifact import Artifact
from gate.model.result import Finding
from gate.model.violations import RuleViolations
from gate.rules.amendments import Amendment
from gate.rules.rule import Rule
from gate.text.phrases import format_count, join_first_words

REMEDY = "Undo the change, or have an evaluation owner of the base branch approve it."
SHARED_REPORT_REMEDY = (
    "Give the new contract `reports` of its own, or have an evaluation owner of the base branch approve it."
)
MAX_NAMES = 3


@dataclass(frozen=True)
class ContractChange:
    path: str
    line: int | None = None  # of the first amended term
    amendments: tuple[Amendment, ...] = ()
    moved_from: str | None = None
    is_retired: bool = False
    # Of a new contract: what it shares with a contract of the base.
    shared_reports: tuple[str, ...] = ()
    shared_artifact: str | None = None
    base_error: str | None = None  # why the base's contract cannot be read
    lost_reports: tuple[str, ...] = ()
    is_artifact_deleted: bool = False
    lost_steps: tuple[str, ...] = ()  # fitted steps that the artifact no longer has
    dropped_bindings: tuple[str, ...] = ()  # numbers that are still in a report, and no longer bound
    old_term_findings: tuple[Finding, ...] = ()  # errors of the new split under the base's terms only


def evaluate_contract_changed(change: ContractChange, _: RuleViolations) -> Iterator[Finding]:
    # An amendment that lets a failing split pass has loosened something, whatever it looks like.
    amendments = [each for each in change.amendments if change.old_term_findings or not each.is_exempt]
    events = list(_describe_events(change))
    if amendments:
        events.insert(0, f"the contract was changed in {format_count(len(amendments), 'term')}")
    if not events:
        return
    message = "; ".join(events)
    if change.old_term_findings:
        message += ". This is post hoc: the split fails the old terms and passes the new"
    details = list(map(str, amendments))
    if any(amendment.is_renamed_data and not amendment.is_exempt for amendment in amendments):
        details.append("A file that the base reads still exists and is no longer read. Delete it if it was renamed.")
    if change.base_error:
        details.append(f"The base's contract: {change.base_error}")
    details += [f"Report no longer checked: {path}" for path in change.lost_reports]
    details += [f"No longer bound: {binding}" for binding in change.dropped_bindings[:MAX_NAMES]]
    details += [f"Under the old terms, {finding.rule}: {finding.message}" for finding in change.old_term_findings]
    remedy = SHARED_REPORT_REMEDY if change.shared_reports else REMEDY
    yield Finding(
        RULE.name, message, remedy, "evaluation", change.path, change.line, details=tuple(details), approvable=True
    )


def find_lost_steps(before: Artifact | None, after: Artifact | None) -> tuple[str, ...]:
    """A step may be fitted again, on any rows, since `preprocessing-fit` then checks those."""
    old_fits, new_fits = _list_fits(before), _list_fits(after)
    covered_fits = {*new_fits, *((step, None) for step, _ in new_fits)}
    steps_of_all_splits = {step for step, split in new_fits if split is None}
    return tuple(sorted({step for step, _ in old_fits - covered_fits} - steps_of_all_splits))


def _list_fits(artifact: Artifact | None) -> set[tuple[str, object]]:
    return {(fit["step"], fit.get("split")) for fit in artifact.preprocessing} if artifact else set()


def _describe_events(change: ContractChange) -> Iterator[str]:
    if change.is_retired:
        yield "the contract was retired, so nothing will check its split"
    if change.moved_from:
        yield f"the contract was moved from {change.moved_from}"
    if change.shared_reports:
        reports = join_first_words(change.shared_reports, MAX_NAMES)
        yield f"the new contract also covers {reports}, so a claim there that is false for the base's split could pass"
    if change.shared_artifact:
        yield f"the new contract has the same artifact as one of the base, {change.shared_artifact}"
    if change.base_error:
        yield "the base's contract is invalid, so the new terms cannot be compared with it"
    if len(change.lost_reports) == 1:
        yield f"the report {change.lost_reports[0]} is gone from its checks"
    elif change.lost_reports:
        yield f"{len(change.lost_reports):,} reports are gone"
    if change.is_artifact_deleted:
        yield "the artifact was deleted or lost its digests, so the split is no longer on record"
    elif change.lost_steps:
        steps = join_first_words(change.lost_steps, MAX_NAMES)
        yield f"the artifact's `preprocessing` lost {steps}, so nothing checks what that was fitted on"
    if change.dropped_bindings and not change.is_artifact_deleted:
        yield f"the artifact's `claims` no longer bind {format_count(len(change.dropped_bindings), 'number')}"


RULE = Rule(
    name="contract-changed",
    title="Contract unchanged",
    description="A change to the contract's terms has the approval of an evaluation owner of the base branch.",
    evaluate=evaluate_contract_changed,
    is_waivable=False,
)
