"""near-duplicates: no held-out text or image is nearly that of a row in another partition."""

from dataclasses import replace

from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger
from gate.model.evidence import decode_evidence
from gate.model.violations import RuleViolations
from gate.rules.common import format_partition_shares
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.search import RECALL
from gate.text.phrases import conjugate_verb, format_percent, format_subject, join_words
lazy from gate.measure.similar_rows import find_similar_rows

INCOMPARABLE = "incomparable"
RECALL_NOTE = (
    f"The search verifies each pair. It finds a pair at this threshold with a probability of {RECALL:.0%} or more, "
    "or a little less for cropped images."
)


def build_query(context: RuleContext, ledger: Ledger) -> Fragment:
    settings = context.contract.duplicates
    assert settings and settings.similarity is not None
    return find_similar_rows(ledger, settings, settings.similarity, INCOMPARABLE)


def evaluate_near_duplicates(context: RuleContext, violations: RuleViolations) -> RuleResults:
    settings = context.contract.duplicates
    assert settings and settings.similarity is not None
    if not settings.columns and (files := violations.get(scope=INCOMPARABLE)):
        subject = format_subject(files.count, "file", "is")
        yield Skip(f"{subject} neither image nor text by name ({join_words(files.examples[:3])})", is_required=True)
    for index, split in context.iter_splits():
        if rows := violations.get(index):
            shares = format_partition_shares(context, split, rows.row_counts)
            pairs = [f"{match.row} is {match.score:.1%} like {match.matched_row}." for match in rows.matches]
            finding = context.create_finding(
                RULE.name,
                rows,
                message=f"{shares} {conjugate_verb(rows.count, 'is')} at least {format_percent(settings.similarity)} "
                "like one in another partition",
                remedy="Drop the near copies, or give each cluster of them one group and split by it.",
                split=index,
                key=("duplicates", "similarity"),
                details=[*pairs, RECALL_NOTE],
            )
            yield replace(finding, evidence=tuple(decode_evidence(match) for match in rows.matches if match.detail))


def _has_similarity(contract: Contract) -> bool:
    return bool(contract.duplicates and contract.duplicates.similarity is not None)


RULE = Rule(
    name="near-duplicates",
    title=f"No near-duplicates ({RECALL:.0%} recall)",
    description="No held-out text or image is as similar as duplicates.similarity to one in another partition.",
    preconditions=(
        Precondition(_has_similarity, "the contract sets no duplicates.similarity", "duplicates.similarity"),
    ),
    build_query=build_query,
    evaluate=evaluate_near_duplicates,
)
