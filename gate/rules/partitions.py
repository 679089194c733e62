"""partitions: the split has the contract's partitions, and none is empty."""

from unicodedata import normalize

from gate.contract.model import Contract
from gate.model.measurements import SplitMeasurements
from gate.model.violations import RuleViolations, Violations
from gate.rules.rule import Rule, RuleContext, RuleResults
from gate.text.phrases import conjugate_verb, join_first_words, suggest_name

PUNCTUATION = ".,;:!?'\"‘’“” "


def evaluate_partitions(context: RuleContext, _: RuleViolations) -> RuleResults:
    contract = context.contract
    for index, split in context.iter_assignments():
        names, message = _find_faults(contract, split)
        if message:
            yield context.create_finding(
                RULE.name,
                Violations.from_names(names),
                message=message,
                remedy="Give every partition rows, under the names that the contract lists.",
                split=index,
                key=("partitions",) if contract.partitions else ("membership",),
            )


def _find_faults(contract: Contract, split: SplitMeasurements) -> tuple[list[str], str]:
    """Return the partitions at fault and the message, which is empty for a pass."""
    declared = {partition.name.casefold(): partition.name for partition in contract.partitions}
    names = [partition.name for partition in split.partitions]
    undeclared = [name for name in names if declared and name.casefold() not in declared]
    hint = suggest_name(undeclared[0], declared.values()) if len(undeclared) == 1 else ""
    if len(names) < 2:
        found = f"only {names[0]}" if names else "none"
        return names, f"a split needs two partitions, and this has {found}{hint}"

    empty = [
        partition.name for partition in split.partitions if not partition.rows and partition.name not in undeclared
    ]
    misspelled = {} if declared else _find_misspellings(split)
    faults = [f'"{name}" looks like a misspelling of {intended}' for name, intended in misspelled.items()]
    for faulty_names, state in ((empty, "empty"), (undeclared, "not in the contract")):
        if faulty_names:
            faults.append(f"{join_first_words(faulty_names, 5)} {conjugate_verb(len(faulty_names), 'is')} {state}")
    return [*empty, *undeclared, *misspelled], "; ".join(faults) + hint


def _find_misspellings(split: SplitMeasurements) -> dict[str, str]:
    """Where the data names the partitions, `train.` would otherwise pass as one more held-out partition."""
    largest_by_key: dict[str, str] = {}
    misspelled = {}
    for partition in sorted(split.partitions, key=lambda partition: -partition.rows):
        key = normalize("NFKC", partition.name).casefold().strip(PUNCTUATION)
        intended = largest_by_key.setdefault(key, partition.name)
        if intended != partition.name:
            misspelled[partition.name] = intended
    return misspelled


RULE = Rule(
    name="partitions",
    title="Partitions",
    description="The split has at least two partitions, those of the contract, and none is empty.",
    evaluate=evaluate_partitions,
    reads_values=False,
)
