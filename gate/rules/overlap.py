"""What group-overlap and undecided-overlap share: the groups that cross a boundary, and how to describe them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gate.contract.model import Contract, GroupLevel
from gate.engine.templates import Fragment
from gate.measure.groups import get_groups, get_shared_pairs, is_boundary
from gate.membership.ledger import Ledger
from gate.model.measurements import Overlap
from gate.model.violations import RuleViolations, Violations, truncate_lines
from gate.rules.common import build_union_sql
from gate.rules.rule import RuleContext
from gate.text.phrases import conjugate_verb, format_count, format_share


@dataclass(frozen=True)
class LevelOverlap:
    level: GroupLevel
    split: int | None
    groups: Violations
    message: str
    details: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()  # the partitions that must be apart and are not


def build_crossing_groups_sql(context: RuleContext, ledger: Ledger, levels: Sequence[GroupLevel]) -> Fragment | None:
    queries = []
    for level in levels:
        overlaps = (split.overlaps[level.name] for split in context.measurements.splits)
        if any(_find_crossing_pairs(context.contract, level, overlap) for overlap in overlaps):
            queries.append(_build_level_sql(context, ledger, context.contract.levels.index(level)))
    return build_union_sql(queries)


def _build_level_sql(context: RuleContext, ledger: Ledger, index: int) -> Fragment:
    scope = context.contract.levels[index].name
    groups = get_groups(ledger, index)
    pairs = t"(from {get_shared_pairs(ledger, index)} where is_crossing)"
    columns = t"""name, {scope} as scope, {index} as level, name as "group" """
    if context.measurements.one_assignment:
        return t"select {columns} from {groups} semi join {pairs} using (mask)"
    return t"""
        select {columns}, split, partition, matched_partition from {groups} join (
            select mask, own.split, own.partition, arg_min(other.partition, other.slot) as matched_partition
            from (select mask, unnest([first_slot, second_slot]) as own_slot,
                         unnest([second_slot, first_slot]) as other_slot from {pairs})
            join slots as own on own.slot = own_slot join slots as other on other.slot = other_slot
            group by all) using (mask)"""


def iter_overlaps(context: RuleContext, violations: RuleViolations) -> Iterator[LevelOverlap]:
    measurements = context.measurements
    for level in context.contract.levels:
        noun = level.nouns[0]
        for index, split in context.iter_assignments():
            if not (groups := violations.get(index, level.name)):
                continue
            total = measurements.get_totals(split).groups[level.name]
            subject = f"{format_share(groups.count, total, noun)} {conjugate_verb(groups.count, 'is')}"
            pairs = _find_crossing_pairs(context.contract, level, split.overlaps[level.name])
            if index is None:
                yield LevelOverlap(level, None, groups, f"{subject} in more than one fold")
            elif len(pairs) == 1:
                first, second = next(iter(pairs))
                yield LevelOverlap(level, index, groups, f"{subject} in both {first} and {second}", (), tuple(pairs))
            else:
                lines = [f"{' and '.join(pair)} share {format_count(count, noun)}." for pair, count in pairs.items()]
                message = f"{subject} in more than one partition"
                yield LevelOverlap(level, index, groups, message, truncate_lines(lines), tuple(pairs))


def _find_crossing_pairs(contract: Contract, level: GroupLevel, overlap: Overlap) -> dict[tuple[str, str], int]:
    return {pair: count for pair, count in overlap.pairs.items() if is_boundary(contract, level, *pair)}
