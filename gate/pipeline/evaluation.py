"""Run the rules about one split: each one's preconditions, then its query, then its evaluation."""

from collections.abc import Callable, Iterator

from gate.contract.model import Contract
from gate.contract.section import ValidationIssue
from gate.measure.violations import ViolationTable, find_violations
from gate.membership.ledger import Ledger
from gate.model.result import Audit
from gate.model.violations import RuleViolations
from gate.rules import feasibility
from gate.rules.outcome import apply_rule_results
from gate.rules.registry import RULES, SPLIT_RULES
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip


def evaluate_rules(context: RuleContext, ledger: Ledger) -> tuple[Audit, dict[str, ViolationTable]]:
    """Return the audit, and the violations of each rule that has some."""
    tables = {}

    def run_on_ledger(rule: Rule[RuleContext]) -> RuleResults:
        results, table = run_rule(rule, context, ledger)
        if table:
            tables[rule.name] = table
        return results

    return assemble_audit(context, run_on_ledger), tables


def assemble_audit(context: RuleContext, get_results: Callable[[Rule[RuleContext]], RuleResults]) -> Audit:
    """`get_results` is called for each rule that is not skipped."""
    audit = Audit(
        context.contract.path,
        contract=context.contract,
        artifact=context.artifact,
        measurements=context.measurements,
        requirements=context.requirements,
        feasibility=context.feasibility,
    )
    for rule in SPLIT_RULES:
        skip = find_skip(rule, context)
        audit = apply_rule_results(audit, rule, [skip] if skip else get_results(rule))
    return audit


def run_rule[Context](
    rule: Rule[Context], context: Context, ledger: Ledger
) -> tuple[RuleResults, ViolationTable | None]:
    """Run the query of `rule` and evaluate it, whatever its preconditions."""
    query = rule.build_query(context, ledger) if rule.build_query else None
    if isinstance(query, Skip):
        return [query], None
    table = find_violations(ledger, query)
    return rule.evaluate(context, table.summary if table else RuleViolations()), table


def find_ineffective_waivers(contract: Contract) -> Iterator[ValidationIssue]:
    rules = {rule.name: rule for rule in RULES}
    for index, waiver in enumerate(contract.waivers):
        unmet = (each for each in rules[waiver.rule].preconditions if each.setting and not each.is_met(contract))
        if precondition := next(unmet, None):
            yield ("waivers", index, "rule"), f"has no effect without {precondition.setting}"


def find_skip(rule: Rule[RuleContext], context: RuleContext) -> Skip | None:
    if context.contract.stage == "planned" and rule is not feasibility.RULE:
        return Skip("the split is only planned")
    if context.measurements.is_misaligned and rule.reads_values:
        return Skip("the positions do not fit the source", is_required=True)
    for precondition in rule.preconditions:
        if not precondition.is_met(context.contract):
            return Skip(precondition.skip_reason)
    return None
