"""What a change did to each partition, in sentences and as a table cell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gate.model.changes import ChangeSummary, PartitionDiff
from gate.model.measurements import RowGroupCounts
from gate.model.result import Audit
from gate.render.partition_totals import MAX_PARTITIONS, group_totals_by_partition
from gate.render.table import truncate
from gate.text.phrases import format_count, join_first_words

MAX_CLAUSES = 8
UNCOMPARED_DESCRIPTIONS = {
    "added": "This change adds the contract.",
    "retired": "This change removes the contract.",
    "unreadable": "The base's rows cannot be read, so the partitions were not compared.",
}


def describe_change(audit: Audit) -> str | None:
    """Return `This change adds 2 rows of 2 patients to train. It leaves test unchanged.`, or None without a base."""
    change = audit.change
    if change is None:
        return None
    if change.status != "compared":
        return UNCOMPARED_DESCRIPTIONS[change.status]
    clauses = list(_iter_clauses(audit, change))
    if not clauses:
        return "This change leaves every partition's rows unchanged."
    description = f"This change {join_first_words(clauses, MAX_CLAUSES)}."
    if unchanged_names := _list_unchanged_partitions(audit, change):
        description += f" It leaves {join_first_words(unchanged_names, MAX_PARTITIONS)} unchanged."
    return description


def format_partition_change(change: ChangeSummary | None, partition: str) -> str:
    """Return `+2 rows, +1 group` for a contract with one split, or "" if no partition changed."""
    if change is None or not change.partitions:
        return ""
    diff = next((diff for diff in change.partitions if diff.partition == partition), None)
    if diff is None:
        return "unchanged"
    deltas = [
        ("+", diff.added.rows + diff.moved_in.rows, "row"),
        ("−", diff.removed.rows + diff.moved_out.rows, "row"),
        ("", diff.edited.rows, "edited row"),
        ("+", diff.new_group_count, "group"),
        ("−", diff.lost_group_count, "group"),
    ]
    return ", ".join(sign + format_count(count, noun) for sign, count, noun in deltas if count)


def _iter_clauses(audit: Audit, change: ChangeSummary) -> Iterator[str]:
    """Yield the moves first, because they are what invalidates a score."""
    for move in change.moves:
        rows = _format_rows(audit, [move.extent])
        yield f"moves {rows} from {truncate(move.source or '')} to {truncate(move.target or '')}"
    diffs_by_name: dict[str, list[PartitionDiff]] = defaultdict(list)
    for diff in change.partitions:
        diffs_by_name[truncate(diff.partition)].append(diff)
    for name, diffs in diffs_by_name.items():
        counts_by_action = {
            ("adds", "to"): [diff.added for diff in diffs],
            ("removes", "from"): [diff.removed for diff in diffs],
            ("edits", "in"): [diff.edited for diff in diffs],
        }
        for (verb, preposition), all_counts in counts_by_action.items():
            if counts := [each for each in all_counts if each.rows]:
                yield f"{verb} {_format_rows(audit, counts)} {preposition} {name}{_format_scope(audit, len(counts))}"


def _format_rows(audit: Audit, counts_per_split: Sequence[RowGroupCounts]) -> str:
    counts = max(counts_per_split, key=lambda each: each.rows)
    words = []
    if any(each.rows != counts.rows for each in counts_per_split):
        words.append("up to")
    contract = audit.contract
    words.append(format_count(counts.rows, truncate(contract.row_noun) if contract else "row"))
    if contract and contract.levels and counts.groups:
        words += ["of", format_count(counts.groups, truncate(contract.group_noun))]
    return " ".join(words)


def _format_scope(audit: Audit, changed_split_count: int) -> str:
    if audit.measurements is None or len(audit.measurements.splits) <= 1:
        return ""
    return f" (in {format_count(changed_split_count, 'split')})"


def _list_unchanged_partitions(audit: Audit, change: ChangeSummary) -> list[str]:
    if audit.measurements is None:
        return []
    changed_names = {diff.partition for diff in change.partitions}
    return [truncate(name) for name in group_totals_by_partition(audit.measurements) if name not in changed_names]
