"""group-identity: every row has a group at every level, and groups are spelled one way."""

from dataclasses import replace

from gate.contract.model import GroupLevel
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.measure.group_members import build_group_sql
from gate.measure.groups import get_groups
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.result import Finding
from gate.model.violations import RuleViolations, Violations
from gate.rules.common import HAS_GROUPS, build_union_sql, describe_totals_rows
from gate.rules.rule import Rule, RuleContext, RuleResults
from gate.text.phrases import conjugate_verb, format_share, pluralize

# What word processors and East Asian keyboards type in place of ASCII.
TYPESET_CHARACTERS = "‘’“”‐‑–—\u00a0" + "".join(chr(code + 0xFEE0) for code in range(33, 127))
ASCII_CHARACTERS = "''\"\"---- " + "".join(map(chr, range(33, 127)))


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    queries: list[Fragment] = []
    for index, level in enumerate(context.contract.levels):
        if context.measurements.levels[level.name].ungrouped_count:
            queries.append(t"""
                select {build_row_name_sql(ledger)} as name, {level.name} as scope, position
                from ledger where coalesce({build_group_sql(index)}, '[]') = '[]'""")
        elif level.isolate != () and ledger.layout.slots:
            queries.append(_build_lookalikes_sql(ledger, index, level))
    return build_union_sql(queries)


def build_lookalike_shard_sql(name: Fragment) -> Fragment:
    """Build a key that all lookalikes of the group `name` share."""
    return t"replace(replace({_build_folded_name_sql(name)}, '0', ''), '.', '')"


@cache_per_database
def get_extreme_name_lengths(ledger: Ledger, index: int) -> set[int]:
    """Return the lengths of a level's shortest and longest name."""
    query = t"select min(length(name)), max(length(name)) from {get_groups(ledger, index)}"
    return set(ledger.db.fetch_one(query)) - {None}


def _build_folded_name_sql(name: Fragment) -> Fragment:
    ascii_name = t"translate({name}, {TYPESET_CHARACTERS}, {ASCII_CHARACTERS})"
    return t"lower(if(strlen({name}) = length({name}), {name}, {ascii_name}))"


def _build_lookalikes_sql(ledger: Ledger, index: int, level: GroupLevel) -> Fragment:
    """Return the groups of different partitions that differ only in spelling, each named as `P7 ~ p007`."""
    groups = get_groups(ledger, index)
    key = _build_folded_name_sql(t"name")
    # Names of one length cannot differ by leading zeros alone, which saves a pattern match on each.
    if len(get_extreme_name_lengths(ledger, index)) > 1:
        without_trailing_zeros = rt"regexp_replace({key}, '\.0+$|(\.\d*[1-9])0+$', '\1')"
        without_zeros = rt"regexp_replace({without_trailing_zeros}, '(^|[^0-9.])0+([0-9])', '\1\2', 'g')"
        key = t"if(contains(name, '0'), {without_zeros}, {key})"
    return t"""
        with keyed as (select name, mask, {key} as key from {groups} where bit_count(mask) > 0)
        select min(name) || ' ~ ' || max(name) as name, {level.name} as scope, false as is_violation from keyed
        where key in (select key from keyed where key <> name)
        group by key having min(mask) <> max(mask)"""


def evaluate_group_identity(context: RuleContext, violations: RuleViolations) -> RuleResults:
    for level in context.contract.levels:
        if finding := _evaluate_level(context, level, violations.get(scope=level.name)):
            yield finding


def _evaluate_level(context: RuleContext, level: GroupLevel, found: Violations) -> Finding | None:
    measurements, noun, row_noun = context.measurements, level.nouns[0], context.contract.row_noun
    key = ("groups", level.name)
    if measurements.levels[level.name].ungrouped_count:
        has_pattern = any(part.pattern for part in level.field)
        action = "Make the pattern match every row" if has_pattern else f"Fill in each {noun}"
        rows = format_share(found.count, measurements.rows, row_noun)
        return context.create_finding(
            RULE.name,
            found,
            message=f"{rows} {conjugate_verb(found.count, 'has')} no {noun}",
            remedy=f"{action}, or list these rows under rows.exclude.",
            key=key,
            details=describe_totals_rows(found),
        )
    if found:
        message = f"{pluralize(noun)} in different partitions differ only by case, leading zeros or typography"
        remedy = f"If they are one {noun}, spell them alike and check again: the split then leaks."
    elif list(measurements.levels[level.name].sizes) == [1] and measurements.rows > 1:
        found = replace(found, count=measurements.rows)
        message = f"every {noun} has exactly one {row_noun}, so grouping protects nothing"
        remedy = f"Check that groups.{level.name} names the {noun} and not the row."
    else:
        return None
    return context.create_finding(RULE.name, found, message=message, remedy=remedy, key=key, severity="warning")


RULE = Rule(
    name="group-identity",
    title="Every row in a group",
    description="Every row has a group at every level of the contract.",
    preconditions=(HAS_GROUPS,),
    build_query=build_query,
    evaluate=evaluate_group_identity,
    reads_values=False,
)
