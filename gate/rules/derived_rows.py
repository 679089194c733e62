"""derived-rows: a derived row is in the partition of its nearest ancestor that the split lists."""

from gate.engine.shared_tables import cache_table
from gate.engine.templates import Fragment
from gate.fields.canonical import MISSING_REFERENCES, build_canonical_sql, build_is_missing_sql
from gate.fields.references import get_id_field
from gate.fields.spellings import build_respelled_sql, create_reference_map, describe_value_column
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import format_subject, join_words

CAUSES = {"parent": "not in the parent's partition", "siblings": "apart from others of the same unlisted parent"}


def build_query(_: RuleContext, ledger: Ledger) -> Fragment:
    """Rows that have no listed ancestor must only be in one partition, or in partitions that may overlap."""
    links = _get_parent_links(ledger)
    # `union` drops a step that was already taken, which ends a cycle. A cycle of unused rows has no last step.
    return t"""
        with recursive
        originals as materialized (
            select id as ancestor, bit_or(mask) as ancestor_mask, min(parent) as next_ancestor
            from {links} group by id),
        ancestors (split, bits, parent, ancestor) as (
            select split, bits, parent, parent from {links} join splits on bit_count(mask & bits) > 0
            where parent is not null
            union
            select split, bits, parent, next_ancestor from ancestors join originals using (ancestor)
            where bit_count(ancestor_mask & bits) = 0 and next_ancestor is not null),
        steps as (
            select split, bits, parent, ancestor, ancestor_mask,
                   (bit_count(ancestor_mask & bits) > 0) is true as is_listed,
                   is_listed or next_ancestor is null as is_last
            from ancestors left join originals using (ancestor)),
        nearest as (
            from steps qualify row_number() over (partition by split, parent order by is_last desc, ancestor) = 1),
        children as (
            select split, name, position, ancestor, ancestor_mask, is_listed, own.partition, bit, separated_bits,
                   is_listed and bit_count(ancestor_mask & bit) > 0 as is_with_parent,
                   is_listed and not is_with_parent and bit_count(ancestor_mask & separated_bits) > 0 as is_separated
            from {links} join nearest using (parent) join slots as own using (split) where bit_count(mask & bit) > 0),
        families as (
            select split, ancestor, bit_or(bit) as family_mask from children where not is_separated group by all)
        select name, split, children.partition, position, if(is_separated, 'parent', 'siblings') as cause,
               ancestor as matched_id, arg_min(other.partition, other.slot) as matched_partition
        from children left join families using (split, ancestor)
        left join (select slot, partition, bit from slots) as other
            on is_separated and bit_count(ancestor_mask & separated_bits & other.bit) > 0
        where is_separated or (not is_with_parent and bit_count(family_mask & separated_bits) > 0)
        group by all"""


@cache_table
def _get_parent_links(ledger: Ledger) -> Fragment:
    """(id, name, position, mask, parent). A marker of a missing value is a parent only if a row has it as its id."""
    column = describe_value_column("parent", "rows.parent", get_id_field(ledger.contract))
    spelling_map = create_reference_map(ledger.db, t"ledger", column, t"rows", "id")
    return t"""
        select id, {build_row_name_sql(ledger)} as name, position, mask,
               case when parent in (select id from rows) then parent
                    when not {build_is_missing_sql(t"parent", MISSING_REFERENCES)}
                    then {build_canonical_sql(t"parent", "exact")} end as parent
        from {build_respelled_sql(t"ledger", "parent", spelling_map)}"""


def evaluate_derived_rows(context: RuleContext, violations: RuleViolations) -> RuleResults:
    noun = f"derived {context.contract.row_noun}"
    for index, _ in context.iter_splits():
        if rows := violations.get(index):
            descriptions = [
                f"{format_subject(count, noun, 'is')} {CAUSES[cause]}" for cause, count in rows.cause_counts.items()
            ]
            yield context.create_finding(
                RULE.name,
                rows,
                message=join_words(descriptions),
                remedy="Split the originals first, and put each derived row where its original is.",
                split=index,
                key=("rows", "parent"),
            )


RULE = Rule(
    name="derived-rows",
    title="Derived rows with their parents",
    description="A row that was derived from another is in the same partition as that row.",
    preconditions=(
        Precondition(lambda contract: contract.rows.parent, "the contract has no rows.parent", "rows.parent"),
    ),
    build_query=build_query,
    evaluate=evaluate_derived_rows,
)
