"""Each partition's classes, or the quantiles of a numeric target."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gate.engine.shared_tables import cache_per_database, cache_table
from gate.engine.templates import Fragment
from gate.fields.nested import build_items_sql
from gate.measure.group_members import build_expanded_sql
from gate.membership.ledger import Ledger
from gate.model.measurements import Quantiles, RowGroupCounts

type LabelKind = Literal["names", "numbered classes", "target"]

MAX_NUMBERED_CLASSES = 20  # more distinct numbers are a target, unless they count up from 0 or 1
MISSING_NUMBERS = ("na", "n/a", "nan", "null", "none")  # what R and others write for a target that was not measured
NUMBER_PATTERN = r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?"  # with a leading zero it is a code
ALL_ROWS = -1  # in place of a slot


@dataclass(frozen=True)
class LabelCounts:
    classes: Mapping[str, RowGroupCounts] = field(default_factory=dict)
    classes_by_slot: Mapping[int, Mapping[str, RowGroupCounts]] = field(default_factory=dict)
    quantiles_by_slot: Mapping[int, Quantiles] = field(default_factory=dict)

    def merge(self, other: LabelCounts) -> LabelCounts:
        """Combine the classes of two shards that have no first-level group in common."""
        classes_by_slot = {
            slot: _add_classes(self.classes_by_slot.get(slot, {}), other.classes_by_slot.get(slot, {}))
            for slot in sorted({*self.classes_by_slot, *other.classes_by_slot})
        }
        return LabelCounts(_add_classes(self.classes, other.classes), classes_by_slot)


def _add_classes(
    first: Mapping[str, RowGroupCounts], second: Mapping[str, RowGroupCounts]
) -> dict[str, RowGroupCounts]:
    sums = dict(first)
    for name, counts in second.items():
        other = sums.get(name, RowGroupCounts(0, 0))
        sums[name] = RowGroupCounts(counts.rows + other.rows, counts.groups + other.groups)
    return dict(sorted(sums.items()))


def count_labels(ledger: Ledger) -> LabelCounts:
    if get_label_kind(ledger) == "target":
        quantiles = ledger.db.fetch_all(t"""
            select slot, quantile_cont(number, [0, 0.25, 0.5, 0.75, 1])
            from row_partitions join {get_labels(ledger)} using (label) group by slot""")
        return LabelCounts(quantiles_by_slot={slot: Quantiles(*values) for slot, values in quantiles})

    class_counts: Fragment = t"""(
        from {get_label_mask_counts(ledger)}
        join (select label, unnest(classes) as class from {get_labels(ledger)}) using (label))"""
    row_counts = _sum_by_slot(ledger, t"select class, mask, sum(row_count) as size from {class_counts} group by all")
    group_counts = row_counts
    if ledger.contract.levels:
        # A group is counted by the mask that it has within a class, so no row is repeated for each fold.
        class_counts = build_expanded_sql(ledger, 0, class_counts)
        groups = t"select class, bit_or(mask) as mask from {class_counts} where name is not null group by class, name"
        group_counts = _sum_by_slot(ledger, t"select class, mask, count(*) as size from ({groups}) group by all")
    by_slot: dict[int, dict[str, RowGroupCounts]] = defaultdict(dict)
    for (slot, name), row_count in row_counts.items():
        by_slot[slot][name] = RowGroupCounts(row_count, group_counts.get((slot, name), 0))
    return LabelCounts(by_slot.pop(ALL_ROWS, {}), dict(by_slot))


@cache_table
def get_label_mask_counts(ledger: Ledger) -> Fragment:
    """(label, name, mask, row_count): the labelled rows by label, first-level group and mask."""
    group = t"group_0" if ledger.contract.levels else t"null"
    return t"""select label, {group} as name, mask, {ledger.row_count_sql} as row_count
               from ledger where label is not null group by all"""


@cache_table
def get_label_texts(ledger: Ledger) -> Fragment:
    """(label, text, row_count, number): each distinct label."""
    return t"""select label, cast(label as varchar) as text, sum(row_count) as row_count,
                      case when regexp_full_match(text, {NUMBER_PATTERN}) then try_cast(text as double) end as number
               from {get_label_mask_counts(ledger)} group by label"""


@cache_table
def get_labels(ledger: Ledger) -> Fragment:
    """(label, classes, answer, number): `answer` is what a model would have to predict; a target has only `number`."""
    kind, texts = get_label_kind(ledger), get_label_texts(ledger)
    if kind == "target":
        return t"select label, null::varchar as answer, number from {texts} where abs(number) < 1e150"
    text = t"regexp_replace(text, '[.]0$', '')" if kind == "numbered classes" else t"text"
    return t"""select label, classes, {build_answer_sql(t"classes")} as answer, null::double as number
               from (select label, {build_classes_sql(text)} as classes from {texts})"""


@cache_per_database
def get_label_kind(ledger: Ledger) -> LabelKind:
    word_count, distinct_count, row_count, are_integers, low, high = ledger.db.fetch_one(t"""
        select count(*) filter (number is null and lower(text) not in ({MISSING_NUMBERS})), count(distinct number),
               sum(row_count) filter (number is not null), bool_and(number = trunc(number)), min(number), max(number)
        from {get_label_texts(ledger)}""")
    if word_count or not distinct_count:
        return "names"
    are_repeated = row_count >= 2 * distinct_count
    are_few = distinct_count <= MAX_NUMBERED_CLASSES
    if ledger.contract.classes:
        are_classes = are_integers or (are_few and are_repeated)
    else:
        are_consecutive = low in (-1, 0, 1) and high - low < distinct_count + 1
        are_classes = are_integers and are_consecutive + are_few + are_repeated >= 2
    return "numbered classes" if are_classes else "target"


def build_classes_sql(text: Fragment) -> Fragment:
    """Return a label's sorted classes. It has several where it is a list."""
    return t"list_sort(list_distinct({build_items_sql(text)}))"


def build_answer_sql(classes: Fragment) -> Fragment:
    return t"array_to_string({classes}, chr(31))"


def _sum_by_slot(ledger: Ledger, query: Fragment) -> dict[tuple[int, str], int]:
    """`query` gives (class, mask, size). Return the sums by slot and class, and by ALL_ROWS and class."""
    sums = ledger.db.fetch_all(t"""
        with sizes as materialized ({query})
        select slot, class, sum(size) from sizes join slots on {ledger.layout.build_has_slot_sql()} group by all
        union all select {ALL_ROWS}, class, sum(size) from sizes group by class order by all""")
    return {(slot, name): size for slot, name, size in sums}
