"""undecided-overlap: a level with `isolate: undecided` has no group in two partitions."""

from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.overlap import build_crossing_groups_sql, iter_overlaps
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import pluralize


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    return build_crossing_groups_sql(
        context, ledger, [level for level in context.contract.levels if level.is_undecided]
    )


def evaluate_undecided_overlap(context: RuleContext, violations: RuleViolations) -> RuleResults:
    for overlap in iter_overlaps(context, violations):
        nouns = pluralize(overlap.level.nouns[0])
        yield context.create_finding(
            RULE.name,
            overlap.groups,
            message=f"{overlap.message}, and the contract does not say whether that is intended",
            remedy=f"If the model must work on new {nouns}, set `isolate: all` and split by whole {nouns}. "
            f"If it will meet only these {nouns}, set `isolate: []`.",
            split=overlap.split,
            key=("groups", overlap.level.name, "isolate"),
            owner="evaluation",
            details=overlap.details,
        )


def _has_undecided_level(contract: Contract) -> bool:
    return any(level.is_undecided for level in contract.levels)


RULE = Rule(
    name="undecided-overlap",
    title="No undecided overlap",
    description="A level whose isolation is undecided has no group in two partitions.",
    preconditions=(Precondition(_has_undecided_level, "no level has `isolate: undecided`"),),
    build_query=build_query,
    evaluate=evaluate_undecided_overlap,
    is_waivable=False,
)
