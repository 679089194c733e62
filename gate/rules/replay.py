"""replay: the recorded splitter and seed reproduce the membership, and match the contract's."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger
from gate.model.replay import LEGACY_FOLDS_KEY, LEGACY_FOLDS_VALUE, ReplayResult
from gate.model.result import Finding
from gate.model.violations import RuleViolations, Violations
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_share

FIRST_STABLE_SORT_VERSION = (1, 9)  # of scikit-learn's GroupKFold
DEFAULT_REMEDY = "Draw the split with `split-gate make --reason TEXT`, or record the splitter that really drew it."


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    result = context.replay
    if result is None or not result.mismatched_positions:
        return None
    positions = ledger.db.create_integer_table({"position": result.mismatched_positions})
    return t"select id as name, position from ledger semi join {positions} using (position)"


def evaluate_replay(context: RuleContext, violations: RuleViolations) -> RuleResults:
    result = context.replay
    if result is None:
        yield Skip("no splitter is named")
        return
    environment = context.artifact.environment if context.artifact else {}
    if result.differs_only_in_tie_order and not result.contract_mismatch:
        yield _build_tie_order_finding(context, result, violations.get(), environment)
        return

    messages = []
    if result.contract_mismatch:
        messages.append(result.contract_mismatch)
    if result.error:
        messages.append(f"{result.splitter} cannot have given this membership: {result.error}")
    if result.mismatched_positions:
        messages.append(_describe_mismatch(context, result))
    if messages:
        messages += _describe_version_changes(environment, result.versions)
        yield _build_finding(context, violations.get(), "; ".join(messages), DEFAULT_REMEDY)
    elif result.skip_reason:
        yield Skip(result.skip_reason, is_required=result.lacks_evidence and context.contract.splitter is not None)


def _build_tie_order_finding(
    context: RuleContext, result: ReplayResult, rows: Violations, environment: Mapping[str, str]
) -> Finding:
    """Report folds that GroupKFold before 1.9 can give on another CPU: a warning, unless 1.9+ is recorded."""
    if _is_stable_sort_recorded(environment):
        message = (
            f"{_describe_mismatch(context, result)}, by exchanging groups of equal size; "
            f"the recorded scikit-learn {environment['scikit-learn']} orders those deterministically"
        )
        remedy = (
            "If scikit-learn before 1.9 drew these folds, set `environment.scikit-learn` in the artifact to that "
            "version. Otherwise restore the membership that the splitter gave."
        )
        return _build_finding(context, rows, message, remedy)
    message = (
        f"{result.splitter} gives this membership except for the order of equal-sized groups, which cannot be "
        "verified: in scikit-learn before 1.9 it depends on the CPU"
    )
    remedy = "Keep the split: no change is needed if scikit-learn before 1.9 drew it."
    return replace(_build_finding(context, rows, message, remedy), severity="warning", count=None, examples=())


def _is_stable_sort_recorded(environment: Mapping[str, str]) -> bool:
    if environment.get(LEGACY_FOLDS_KEY) == LEGACY_FOLDS_VALUE:
        return False
    match = re.match(r"(\d{1,4})\.(\d{1,4})", environment.get("scikit-learn", ""))
    return match is not None and (int(match[1]), int(match[2])) >= FIRST_STABLE_SORT_VERSION


def _describe_mismatch(context: RuleContext, result: ReplayResult) -> str:
    rows = format_share(len(result.mismatched_positions), context.measurements.rows, context.contract.row_noun)
    return f"{result.splitter} does not give this membership: it assigns {rows} to another partition"


def _describe_version_changes(recorded: Mapping[str, str], installed: Mapping[str, str]) -> Iterator[str]:
    for library, version in installed.items():
        if recorded.get(library, version) != version:
            yield f"it was recorded with {library} {recorded[library]} and replayed with {version}"


def _build_finding(context: RuleContext, rows: Violations, message: str, remedy: str) -> Finding:
    """Locate the finding in the file that names the replayed splitter."""
    path = context.artifact.path if context.artifact and context.artifact.splitter else None
    return context.create_finding(RULE.name, rows, message=message, remedy=remedy, path=path, key=("splitter",))


RULE = Rule(
    name="replay",
    title="Replays",
    description="The recorded splitter and seed reproduce the membership, and match the contract's splitter.",
    build_query=build_query,
    evaluate=evaluate_replay,
)
