"""proximity: no held-out row overlaps, or is too close to, a row of another partition."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

lazy import numpy as np

from gate.contract.rule_settings import SeparationSettings
from gate.engine.templates import Fragment
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.common import build_row_columns_sql, format_partition_shares, skip_incomplete_rows
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import conjugate_verb, format_duration, join_words
lazy from gate.measure.coordinates import Coordinates, read_coordinates
lazy from gate.search.neighbors import NeighborIndex

INCOMPLETE = "incomplete"


def build_query(context: RuleContext, ledger: Ledger) -> Fragment:
    assert context.contract.separation is not None
    coordinates = read_coordinates(ledger, context.contract.separation)
    matches = ledger.db.create_integer_table(_find_matches(ledger, coordinates))
    rows = t"(select position, mask, {build_row_name_sql(ledger)} as name from ledger)"
    return t"""
        select own.name, slots.split, slots.partition, own.position, other.name as matched_id, matched_position,
               other_partitions.partition as matched_partition
        from {matches} as matches join slots using (slot) join {rows} as own using (position)
        join {rows} as other on other.position = matched_position
        join (select mask, own.slot, arg_min(other.partition, other.slot) as partition
              from slots as own join masks as other using (split) join slots as bits on bits.slot = other.slot
              where bit_count(own.separated_bits & bits.bit) > 0 group by all) as other_partitions
        on other_partitions.mask = other.mask and other_partitions.slot = slots.slot
        union all by name
        select {build_row_columns_sql(ledger)}, {INCOMPLETE} as scope
        from row_partitions where position in ({coordinates.incomplete_positions})"""


def _find_matches(ledger: Ledger, coordinates: Coordinates) -> dict[str, list[int]]:
    """Return the columns `slot`, `position` and `matched_position`, with one match for each violating row of a slot."""
    mask_ids_by_slot: dict[int, set[int]] = defaultdict(set)
    for slot_index, mask_id in ledger.db.fetch_all(
        t"select slot, mask_sizes.rowid from masks join mask_sizes using (mask)"
    ):
        mask_ids_by_slot[slot_index].add(mask_id)
    # A sealed test set poses the same question in every fold, so equal searches are run once.
    slots_by_search: dict[tuple[frozenset[int], frozenset[int]], list[int]] = defaultdict(list)
    for slot in ledger.layout.slots:
        if slot.role != "train":
            others = (mask_ids_by_slot[other.index] for other in ledger.layout.get_separated_slots(slot))
            slots_by_search[frozenset(mask_ids_by_slot[slot.index]), frozenset().union(*others)].append(slot.index)

    def select_rows(mask_ids: frozenset[int]) -> Any:
        return np.isin(coordinates.mask_ids, list(mask_ids)) & ~coordinates.is_empty

    index = NeighborIndex(coordinates.boxes)
    columns: dict[str, list[int]] = {"slot": [], "position": [], "matched_position": []}
    for (own_mask_ids, other_mask_ids), slot_indices in slots_by_search.items():
        rows, matched_rows = index.find_matches(select_rows(own_mask_ids), select_rows(other_mask_ids))
        for slot_index in slot_indices:
            columns["slot"] += [slot_index] * len(rows)
            columns["position"] += coordinates.positions[rows].tolist()
            columns["matched_position"] += coordinates.positions[matched_rows].tolist()
    return columns


def evaluate_proximity(context: RuleContext, violations: RuleViolations) -> RuleResults:
    settings = context.contract.separation
    assert settings is not None
    fields = [*settings.list_coordinate_fields(), *([settings.within] if settings.within else [])]
    columns = join_words(dict.fromkeys(part.column or "id" for field in fields for part in field), "or")
    relation = f"within {_format_distance(settings)} of" if settings.min_distance else "overlapping"
    for index, split in context.iter_splits():
        yield from skip_incomplete_rows(context, violations.get(index, INCOMPLETE), columns)
        if rows := violations.get(index):
            shares = format_partition_shares(context, split, rows.row_counts)
            yield context.create_finding(
                RULE.name,
                rows,
                message=f"{shares} {conjugate_verb(rows.count, 'is')} {relation} one in another partition",
                remedy="Drop these rows, or split by whole blocks or recordings and leave a buffer between them.",
                split=index,
                key=("separation",),
                details=[
                    f"{match.row} is {relation} {match.matched_row} in {match.matched_row.partition}."
                    for match in rows.matches
                ],
            )


def _format_distance(settings: SeparationSettings) -> str:
    if isinstance(settings.min_distance, timedelta):
        return format_duration(settings.min_distance)
    return f"{settings.min_distance.normalize():,f}{' m' if settings.latitude else ''}"


RULE = Rule(
    name="proximity",
    title="Partitions apart",
    description="No held-out window, tile, frame or location is closer than min_distance to one of another partition.",
    preconditions=(
        Precondition(lambda contract: contract.separation, "the contract has no `separation`", "separation"),
    ),
    build_query=build_query,
    evaluate=evaluate_proximity,
)
