"""unseen-groups: on a level with `known: required`, every held-out group is in train too."""

from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.measure.groups import get_group_slots, get_groups
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.common import build_union_sql
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_subject, join_words, pluralize


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | Skip | None:
    if not any(slot.role == "train" for slot in ledger.layout.slots):
        return Skip("the split has no train partition", is_required=True)
    queries = []
    for index, level in enumerate(context.contract.levels):
        if level.requires_known:
            queries.append(t"""
                with roles as (select mask_id, mask, own.split, own.partition, role
                               from {get_group_slots(ledger, index)} as own join slots using (slot))
                select name, split, partition, {level.name} as scope, {index} as level, name as "group"
                from {get_groups(ledger, index)}
                join (from roles anti join (from roles where role = 'train') using (mask_id, split)) using (mask)""")
    return build_union_sql(queries)


def evaluate_unseen_groups(context: RuleContext, violations: RuleViolations) -> RuleResults:
    for level in context.contract.levels:
        noun = level.nouns[0]
        for index, _ in context.iter_splits():
            if groups := violations.get(index, level.name):
                subject = format_subject(groups.count, noun, "is")
                yield context.create_finding(
                    RULE.name,
                    groups,
                    message=f"{subject} in {join_words(groups.row_counts, 'or')} but not in train",
                    remedy=f"Move a row of each to train, or drop these {pluralize(noun)}: the model cannot know them.",
                    split=index,
                    key=("groups", level.name, "known"),
                )


def _requires_known_groups(contract: Contract) -> bool:
    return any(level.requires_known for level in contract.levels)


RULE = Rule(
    name="unseen-groups",
    title="Held-out groups known",
    description="On a level with `known: required`, every held-out group also has a row in train.",
    preconditions=(Precondition(_requires_known_groups, "no level has `known: required`", "known: required"),),
    build_query=build_query,
    evaluate=evaluate_unseen_groups,
)
