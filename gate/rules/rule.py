"""What a rule declares, what it is given, and what it returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from gate.contract.artifact import Artifact
from gate.contract.model import Contract, Owner
from gate.contract.section import Key
from gate.engine.templates import Fragment
from gate.model.measurements import Measurements, SplitMeasurements
from gate.model.replay import ReplayResult
from gate.model.result import Feasibility, Finding, Requirement, Severity
from gate.model.violations import RuleViolations, Violations
lazy from gate.membership.ledger import Ledger


@dataclass(frozen=True)
class Skip:
    """The rule did not run. If it `is_required` by the contract, that gives ERROR unless a finding gives HOLD."""

    reason: str
    is_required: bool = False


type RuleResults = Iterable[Finding | Skip]  # empty for a pass
# Returns the query for a rule's violations (see gate.measure.violations), None if it is known to have none, or a Skip
# if the data does not let the rule run.
type QueryBuilder[Context] = Callable[[Context, Ledger], Fragment | Skip | None]


@dataclass(frozen=True)
class Precondition:
    """A rule is skipped, for `skip_reason`, under a contract that does not meet its preconditions."""

    is_met: Callable[[Contract], object]
    skip_reason: str
    setting: str | None = None  # if set, a waiver of the rule is invalid without this setting


@dataclass(frozen=True, kw_only=True)
class Rule[Context]:
    name: str
    title: str  # what a pass means
    description: str  # what the rule requires, in a sentence
    preconditions: tuple[Precondition, ...] = ()
    build_query: QueryBuilder[Context] | None = None
    evaluate: Callable[[Context, RuleViolations], RuleResults]  # pure: no file, engine or network
    is_waivable: bool = True
    reads_values: bool = True  # it depends on the values of the assigned rows, and not only on the entries


@dataclass(frozen=True)
class RuleContext:
    """What the rules about one split are given."""

    contract: Contract
    artifact: Artifact | None
    measurements: Measurements
    requirements: tuple[Requirement, ...] = ()
    feasibility: Feasibility | None = None
    replay: ReplayResult | None = None
    # With the spellings of one value kept apart, as the first artifacts were recorded. Set only where that differs.
    measurements_as_written: Measurements | None = None

    def iter_splits(self) -> Iterator[tuple[int, SplitMeasurements]]:
        return enumerate(self.measurements.splits)

    def iter_assignments(self) -> Iterator[tuple[int | None, SplitMeasurements]]:
        """Like `iter_splits`, but the folds of one fold column, which repeat each other's faults, come once as None."""
        if self.measurements.one_assignment:
            yield None, self.measurements.splits[0]
        else:
            yield from self.iter_splits()

    def create_finding(
        self,
        rule: str,
        violations: Violations,
        *,
        message: str,
        remedy: str,
        split: int | None = None,
        key: Key = (),
        path: str | None = None,
        owner: Owner = "maintainer",
        severity: Severity = "error",
        details: Iterable[str] = (),
    ) -> Finding:
        """Locate the finding in the file `path` or, by default, at the contract's `key`."""
        return Finding(
            rule=rule,
            message=message,
            remedy=remedy,
            owner=owner,
            path=path or self.contract.path,
            line=None if path else self.contract.get_line(*key),
            severity=severity,
            count=violations.count or None,
            examples=violations.examples,
            details=tuple(details),
            split=None if split is None else self.measurements.splits[split].name,
        )
