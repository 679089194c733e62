"""fold-coverage: k-fold splits hold each row out exactly once."""

from gate.contract.model import ROLES
from gate.engine.templates import Fragment
from gate.measure.rows import build_fold_faults_sql, build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import conjugate_verb, format_share, join_words

NEVER = "never held out"
REPEATEDLY = "held out more than once"


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    role = next((role for role in ROLES if role == context.measurements.rotating_role), None)
    if role is None or not context.measurements.fold_fault_count:
        return None
    return t"""select {build_row_name_sql(ledger)} as name, position, if(fold_count = 0, {NEVER}, {REPEATEDLY}) as cause
               from ({build_fold_faults_sql(ledger, role)})"""


def evaluate_fold_coverage(context: RuleContext, violations: RuleViolations) -> RuleResults:
    if not context.measurements.has_identity:
        yield Skip("rows have no ids, so they cannot be matched between folds; set rows.id", is_required=True)
    rows = violations.get()
    faults = []
    for cause in (NEVER, REPEATEDLY):
        if count := rows.cause_counts.get(cause):
            share = format_share(count, context.measurements.rows, context.contract.row_noun)
            faults.append(f"{share} {conjugate_verb(count, 'is')} {cause}")
    if faults:
        yield context.create_finding(
            RULE.name,
            rows,
            message=join_words(faults),
            remedy="Draw folds that hold each row out once, or set `scheme: repeated` if these are separate draws.",
            key=("membership", "scheme"),
        )


RULE = Rule(
    name="fold-coverage",
    title="Each row held out once",
    description="Under k-fold, each row outside the sealed test set is held out in exactly one fold.",
    preconditions=(
        Precondition(
            lambda contract: contract.membership.scheme == "kfold", "the scheme is not kfold", "scheme: kfold"
        ),
    ),
    build_query=build_query,
    evaluate=evaluate_fold_coverage,
    reads_values=False,
)
