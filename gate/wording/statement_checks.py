"""Evaluate statements about overlap, relative size and method against the measurements."""

from itertools import combinations

from gate.model.measurements import SplitMeasurements
from gate.text.phrases import format_count, format_percent
from gate.wording.quantities import Grade, Quantity, classify_error, compare_count, compare_share
from gate.wording.results import ClaimResult
from gate.wording.statements import Statement
from gate.wording.subject import FactKey, Subject, normalize_name, resolve_name

STRATIFIED_LIMITS = (0.02, 0.05)  # of a class's shift: true up to the first, false from the second


def evaluate_statement(statement: Statement, subject: Subject) -> ClaimResult:
    """With several splits, a statement must be true of each; a number, of one."""
    if statement.kind == "k-fold":
        return _evaluate_k_fold(int(statement.quantities[0].value), subject)
    evaluators = {
        "comparison": _evaluate_comparison,
        "stratified": _evaluate_stratified,
        "temporal": _evaluate_temporal,
        "once": _evaluate_single_use,
    }
    evaluate = evaluators.get(statement.kind, _evaluate_overlap)
    results = [evaluate(statement, subject, split) for split in subject.measurements.splits]
    choose = min if statement.quantities else max
    return choose(results, key=lambda result: (result.is_blocking, result.status != "verified"))


def _build_result(grade: Grade, note: str, suggestion: str | None = None) -> ClaimResult:
    if grade == Grade.TRUE:
        return ClaimResult("verified", note)
    return ClaimResult("false" if grade == Grade.FALSE else "imprecise", note, grade == Grade.FALSE, suggestion)


def _resolve_partitions(statement: Statement, split: SplitMeasurements) -> list[str]:
    """Take each name in its narrowest sense: "held out" is true if it is true of the test set."""
    roles = statement.list_values("PARTITION", "VERB")
    return list(dict.fromkeys(name for role in roles for names in resolve_name(role, split)[:1] for name in names))


def _evaluate_overlap(statement: Statement, subject: Subject, split: SplitMeasurements) -> ClaimResult:
    level = next(iter(subject.get_levels(statement.list_values("GROUP")[0])), None)
    if level not in split.overlaps or level is None:
        return ClaimResult("ignored", "the contract has no such groups", is_foreign=True)
    overlap, noun = split.overlaps[level], subject.get_noun(level)
    names = _resolve_partitions(statement, split)
    if len(names) == 1 and names[0] != split.partitions[0].name:
        names.append(split.partitions[0].name)
    pairs = {pair: count for pair, count in overlap.pairs.items() if len(set(pair) & set(names)) >= min(2, len(names))}
    default_pair = names if len(names) == 2 else [split.partitions[0].name, split.partitions[-1].name]
    pair, shared_count = max(pairs.items(), key=lambda item: item[1], default=(default_pair, 0))
    amount = format_count(shared_count, noun) if shared_count else f"no {noun}"
    note = f"{pair[0]} and {pair[1]} share {amount}"
    suggestion = f"{amount.capitalize()} {'are' if shared_count > 1 else 'is'} in both {pair[0]} and {pair[1]}."
    if statement.quantities:
        quantity = statement.quantities[0]
        totals = [subject.compute_fact(FactKey(each, level), split) for each in (*zip(names or pair), ())]
        counts = [shared_count] if len(names) == 2 else [shared_count, overlap.shared]
        if statement.kind == "new" and totals[0]:
            counts = [totals[0].value - shared_count]
        grades = [
            compare_share(quantity, count, total.value, 0)
            if quantity.is_share and quantity.value
            else compare_count(quantity, count)
            for count in counts
            for total in filter(None, totals)
        ]
        return _build_result(min(grades), note, suggestion)
    if (statement.kind == "disjoint") == (shared_count == 0):
        return _build_result(Grade.TRUE, note)
    # Where the contract protects only some partitions, "split by patient" describes those.
    is_partial = any(each.isolate for each in subject.contract.levels if each.name == level) and not overlap.crossing
    return _build_result(Grade.IMPRECISE if is_partial and not names else Grade.FALSE, note, suggestion)


def _evaluate_comparison(statement: Statement, subject: Subject, split: SplitMeasurements) -> ClaimResult:
    names = _resolve_partitions(statement, split)
    levels = subject.get_levels(next(iter(statement.list_values("ROW", "GROUP")), None))
    if len(names) != 2 or not levels:
        return ClaimResult("ignored", "the split has no such partitions or unit", is_foreign=True)
    results = []
    for level in levels:
        facts = [fact for name in names if (fact := subject.compute_fact(FactKey((name,), level), split))]
        first, second = (fact.value for fact in facts)
        factor = next(iter(statement.quantities), Quantity(1, "count", (0, 0)))
        expected = factor.value * second
        error = max(abs(first - expected) - (first > 10), 0) / max(first, expected, 1)
        grade = classify_error(error, (0.1, 0.25) if factor.relation != "=" else (0.02, 0.1))
        if not statement.quantities and not statement.list_values("same"):
            is_true = first > second if statement.list_values("MORE") else first < second
            grade = Grade.TRUE if is_true else Grade.FALSE
        results.append((grade, " and ".join(map(subject.describe_fact, facts))))
    return _build_result(*min(results))


def _evaluate_stratified(statement: Statement, subject: Subject, split: SplitMeasurements) -> ClaimResult:
    if not all(partition.classes for partition in split.partitions):
        return ClaimResult("ignored", "the contract names no class label")
    columns = [normalize_name(part.column or "") for part in subject.contract.rows.label or ()]
    key = statement.tokens[-1].value if statement.tokens[-2].kind in ("by", "on") else "label"
    if key not in ("label", "labels", "class", "classes", "target") and not any(key in column for column in columns):
        return ClaimResult("ignored", f'"{key}" is not the contract\'s label')
    # It may be the groups that were stratified, not the rows.
    shift, note = min(_find_largest_shift(split, unit) for unit in ("rows", "groups"))
    has_whole_groups = any(level.isolate != () for level in subject.contract.levels)
    limits = (STRATIFIED_LIMITS[0], STRATIFIED_LIMITS[1] * (2 if has_whole_groups else 1))
    return _build_result(classify_error(shift, limits), note)


def _find_largest_shift(split: SplitMeasurements, unit: str) -> tuple[float, str]:
    """Return the largest difference between a class's share of a partition and of all, beyond one unit."""
    counts = [{name: getattr(extent, unit) for name, extent in part.classes.items()} for part in split.partitions]
    totals = {name: sum(each.get(name, 0) for each in counts) for name in set().union(*counts)}
    whole = sum(totals.values()) or 1
    shifts = []
    for partition, own_counts in zip(split.partitions, counts, strict=True):
        size = sum(own_counts.values()) or 1
        for name, total in totals.items():
            count = own_counts.get(name, 0)
            shifts.append(((abs(count - size * total / whole) - 1) / size, name, partition.name, count, size))
    shift, name, partition_name, count, size = max(shifts)
    own_share, overall_share = format_percent(count, size), format_percent(totals[name], whole)
    return shift, f'the class "{name}" is {own_share} of the {unit} of {partition_name} and {overall_share} of all'


def _evaluate_temporal(statement: Statement, subject: Subject, split: SplitMeasurements) -> ClaimResult:
    periods = [(partition, partition.period) for partition in split.partitions if partition.period]
    if len(periods) < 2:
        return ClaimResult("ignored", "the contract names no time")
    # Validation may be drawn at random from the training period, so only the last role must follow the rest.
    last = periods[-1][0]
    for (earlier, earlier_period), (later, later_period) in combinations(periods, 2):
        if earlier.role != later.role == last.role and earlier_period.last > later_period.first:
            start, end = (str(time).removesuffix(" 00:00:00") for time in (later_period.first, earlier_period.last))
            return _build_result(Grade.FALSE, f"{later.name} starts at {start}, before {earlier.name} ends at {end}")
    return _build_result(Grade.TRUE, f"{last.name} starts no earlier than the other partitions end")


def _evaluate_k_fold(fold_count: int, subject: Subject) -> ClaimResult:
    split_count = len(subject.measurements.splits)
    if split_count == 1:
        return ClaimResult("ignored", "the contract has one split, so these folds may be inside its training set")
    note = f"the contract has {split_count:,} splits"
    is_k_fold = subject.contract.membership.scheme == "kfold"
    if fold_count != split_count and (is_k_fold or not fold_count or split_count % fold_count):
        return _build_result(Grade.FALSE, note, f"We use {split_count}-fold cross-validation." if is_k_fold else None)
    if row_count := subject.measurements.fold_fault_count:
        return _build_result(Grade.FALSE, f"{format_count(row_count, 'row')} not held out exactly once")
    return _build_result(Grade.TRUE, note)


def _evaluate_single_use(statement: Statement, subject: Subject, split: SplitMeasurements) -> ClaimResult:
    names = {name for names in resolve_name("test", split) for name in names}
    use_count = max(
        (len(uses.purposes) for uses in subject.measurements.test_uses if uses.partition in names), default=0
    )
    if not use_count or not {"test", "held-out"} & set(statement.list_values("PARTITION")):
        return ClaimResult("ignored", "the artifact records no use of the test set")
    note = f"the artifact records {format_count(use_count, 'use')} of the test set"
    return _build_result(Grade.TRUE if use_count == 1 else Grade.FALSE, note)
