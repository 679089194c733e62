"""class-balance: each class has about the same share of every partition as of the whole."""

from gate.contract.model import Contract
from gate.model.violations import RuleViolations
from gate.rules.classes import BALANCE_RULE, count_class_rows, create_class_finding, skip_without_classes
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import format_count, format_percent, format_share, join_words, pluralize


def evaluate_class_balance(context: RuleContext, _: RuleViolations) -> RuleResults:
    contract, measurements = context.contract, context.measurements
    if not measurements.classes:
        yield skip_without_classes(context, is_required=True)
        return
    assert contract.classes is not None and contract.classes.max_shift is not None
    max_shift = contract.classes.max_shift
    points = f"{format_percent(max_shift).removesuffix('%')} {pluralize('point', 1 if max_shift * 100 == 1 else 2)}"
    for index, split in context.iter_splits():
        total = measurements.get_totals(split).rows
        faults = {}
        for name, class_rows in count_class_rows(measurements, split).items():
            shifts = []
            for partition in split.partitions:
                row_count = partition.classes[name].rows if name in partition.classes else 0
                if abs(row_count * total - class_rows * partition.rows) > max_shift * total * partition.rows:
                    shifts.append(f"{format_share(row_count, partition.rows, contract.row_noun)} of {partition.name}")
            if shifts:
                faults[name] = f"{join_words(shifts)}, against {format_share(class_rows, total)} of the whole"
        if faults:
            message = f"the share of {format_count(len(faults), 'class')} moves more than {points} from the whole"
            yield create_class_finding(context, RULE.name, index, faults, message, is_required=True)


def _has_max_shift(contract: Contract) -> bool:
    return contract.classes is not None and contract.classes.max_shift is not None


RULE = Rule(
    name=BALANCE_RULE,
    title="Classes balanced",
    description="Each class's share of a partition is within classes.max_shift of its share of the whole.",
    preconditions=(Precondition(_has_max_shift, "the contract sets no classes.max_shift", "classes.max_shift"),),
    evaluate=evaluate_class_balance,
)
