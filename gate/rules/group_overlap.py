"""group-overlap: no group crosses a protected boundary."""

from gate.contract.model import Contract, GroupLevel
from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.overlap import LevelOverlap, build_crossing_groups_sql, iter_overlaps
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import pluralize

ISOLATED_LEVEL = "an isolated group level"


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    return build_crossing_groups_sql(context, ledger, _list_isolated_levels(context.contract))


def evaluate_group_overlap(context: RuleContext, violations: RuleViolations) -> RuleResults:
    for overlap in iter_overlaps(context, violations):
        if _crosses_only_undeclared(context.contract, overlap):
            yield Skip("groups cross only into partitions that the contract does not list")
            continue
        nouns = pluralize(overlap.level.nouns[0])
        yield context.create_finding(
            RULE.name,
            overlap.groups,
            message=overlap.message,
            remedy=f"Draw the split by whole {nouns}; if the overlap is intended, say so with `isolate`.",
            split=overlap.split,
            key=("groups", overlap.level.name),
            details=overlap.details,
        )


def _crosses_only_undeclared(contract: Contract, overlap: LevelOverlap) -> bool:
    """A row marked `trian` cuts its group in two, but the rule `partitions` reports that fault."""
    declared = {partition.name for partition in contract.partitions}
    is_waived = any(waiver.rule == "partitions" for waiver in contract.waivers)
    if not declared or not contract.membership.is_partition_column or is_waived:
        return False
    return not any(map(declared.issuperset, overlap.pairs))


def _list_isolated_levels(contract: Contract) -> list[GroupLevel]:
    return [level for level in contract.levels if level.isolate != ()]


def _is_isolation_decided(contract: Contract) -> bool:
    return bool(_list_isolated_levels(contract)) or not any(level.is_undecided for level in contract.levels)


RULE = Rule(
    name="group-overlap",
    title="No overlap",
    description="No group has rows on both sides of a boundary that the contract protects.",
    preconditions=(
        Precondition(lambda contract: contract.levels, "the contract has no groups", ISOLATED_LEVEL),
        Precondition(_is_isolation_decided, "isolation is undecided", ISOLATED_LEVEL),
        Precondition(_list_isolated_levels, "overlap is intended", ISOLATED_LEVEL),
    ),
    build_query=build_query,
    evaluate=evaluate_group_overlap,
)
