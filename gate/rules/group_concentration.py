"""group-concentration: no group has too large a share of a partition."""

from gate.contract.model import Contract
from gate.engine.templates import Fragment, build_values_sql
from gate.measure.groups import get_group_mask_counts
from gate.membership.ledger import Ledger
from gate.model.measurements import PartitionMeasurements
from gate.model.violations import RuleViolations, truncate_lines
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import format_count, format_percent, format_share, format_subject


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    limits = []
    for index, split in context.iter_splits():
        for slot, partition in zip(ledger.layout.get_partitions(index), split.partitions, strict=True):
            max_share = context.contract.get_partition(slot.name).max_group_share
            if max_share is not None:
                limits.append((slot.index, int(max_share * partition.rows)))
    return t"""
        select name, split, partition, partition as cause, 0 as level, name as "group"
        from {get_group_mask_counts(ledger, 0)} join masks using (mask)
        join {build_values_sql(limits)} as limits (slot, max_rows) using (slot)
        where name is not null group by split, name, partition, max_rows having sum(row_count) > max_rows"""


def evaluate_group_concentration(context: RuleContext, violations: RuleViolations) -> RuleResults:
    contract = context.contract
    for index, split in context.iter_splits():
        if not (groups := violations.get(index)):
            continue
        lines = [
            _describe_partition(contract, partition, groups.cause_counts[partition.name])
            for partition in split.partitions
            if partition.name in groups.cause_counts
        ]
        yield context.create_finding(
            RULE.name,
            groups,
            message=f"{format_subject(groups.count, contract.group_noun, 'has')} too large a share of a partition",
            remedy="Put more groups in the partition, or fewer rows of the largest: one group is little evidence.",
            split=index,
            key=("partitions", next(iter(groups.cause_counts)), "max_group_share"),
            details=truncate_lines(lines),
        )


def _describe_partition(contract: Contract, partition: PartitionMeasurements, group_count: int) -> str:
    limit = format_percent(contract.get_partition(partition.name).max_group_share or 0)
    line = f"{partition.name} has {format_count(group_count, contract.group_noun)} over {limit}"
    if largest := partition.largest_group:
        line += f"; {largest.name} has {format_share(largest.rows, partition.rows, contract.row_noun)}"
    return f"{line}."


def _has_max_group_share(contract: Contract) -> bool:
    return any(partition.max_group_share is not None for partition in contract.partitions)


RULE = Rule(
    name="group-concentration",
    title="No dominant group",
    description="No group has more of a partition's rows than max_group_share.",
    preconditions=(Precondition(_has_max_group_share, "no partition sets max_group_share", "max_group_share"),),
    build_query=build_query,
    evaluate=evaluate_group_concentration,
)
