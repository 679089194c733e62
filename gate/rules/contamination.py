"""contamination: no held-out text is contained in a text of an earlier role."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger
from gate.model.evidence import decode_evidence
from gate.model.result import Finding
from gate.model.violations import RowMatch, RuleViolations, Violations
from gate.rules.common import format_partition_shares, skip_incomplete_rows
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import conjugate_verb, format_percent, format_subject
lazy from gate.measure.contaminated_rows import find_contaminated_rows
lazy from gate.measure.row_texts import limit_engine_threads

SHORT = "short"
INCOMPLETE = "incomplete"
LIMITS_NOTE = (
    "The search cannot find a paraphrase, a translation, a text split over two rows or messages, "
    "or a copy with no unedited run of five tokens."
)


def build_query(context: RuleContext, ledger: Ledger) -> Fragment:
    assert context.contract.contamination
    with limit_engine_threads(ledger.db):
        queries = find_contaminated_rows(ledger, context.contract.contamination)
    return t"""from {queries.contaminated_rows}
        union all by name select *, {SHORT} as scope, false as is_violation from ({queries.short_rows})
        union all by name select *, {INCOMPLETE} as scope, false as is_violation from ({queries.incomplete_rows})"""


def evaluate_contamination(context: RuleContext, violations: RuleViolations) -> RuleResults:
    settings = context.contract.contamination
    assert settings
    yield from skip_incomplete_rows(context, violations.get(scope=INCOMPLETE), "text")
    for index, split in context.iter_splits():
        if rows := violations.get(index):
            shares = format_partition_shares(context, split, rows.row_counts)
            details = [line for match in rows.matches for line in _describe_match(match)]
            finding = context.create_finding(
                RULE.name,
                rows,
                message=f"{shares} {conjugate_verb(rows.count, 'has')} text that an earlier partition contains "
                f"({format_percent(settings.coverage)} or more of its tokens)",
                remedy="Remove the passages or their rows from the earlier partition, or drop the held-out rows.",
                split=index,
                key=("contamination",),
                details=[*details, LIMITS_NOTE],
            )
            yield replace(finding, evidence=tuple(map(decode_evidence, rows.matches)))
    if rows := violations.get(scope=SHORT):
        yield _create_short_rows_warning(context, rows)


def _describe_match(match: RowMatch) -> Iterator[str]:
    evidence = decode_evidence(match)
    coverage = format_percent(Fraction(match.score or 0))
    yield f'{match.row}: "{evidence.content.passage}"'
    yield f'{coverage} of it is in {match.matched_row}: "{evidence.matched_content.passage}"'


def _create_short_rows_warning(context: RuleContext, rows: Violations) -> Finding:
    subject = format_subject(rows.count, f"held-out {context.contract.row_noun}", "has")
    return context.create_finding(
        RULE.name,
        Violations(examples=rows.examples),  # with no count, so that no waiver applies
        message=f"{subject} no text with 6 or more tokens outside templates, which is too short to search for",
        remedy="Only `duplicates` can find copies of these rows, so check that it compares the same content.",
        key=("contamination",),
        severity="warning",
    )


RULE = Rule(
    name="contamination",
    title="No contamination (paraphrases not searched)",
    description=f"No held-out text is contained in a text of an earlier role. {LIMITS_NOTE}",
    preconditions=(
        Precondition(lambda contract: contract.contamination, "the contract has no `contamination`", "contamination"),
    ),
    build_query=build_query,
    evaluate=evaluate_contamination,
)
