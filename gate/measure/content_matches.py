"""What the content searches share: slot masks as Python integers, and the violation query for their matches."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.violations import MAX_MATCHES
from gate.search.arrays import Array


class RowMasks(NamedTuple):
    masks: list[int]  # the distinct masks; the first is 0
    indices: Array  # by position, the index in `masks`. An excluded row has 0.


class ContentMatch(NamedTuple):
    position: int
    slot: int  # where the row is held out
    matched_position: int
    matched_slot: int
    score: float
    evidence_key: int  # for `describe_match`


@cache_per_database
def get_row_masks(ledger: Ledger) -> RowMasks:
    db = ledger.db
    numbered_masks = (
        t"(select mask, row_number() over (order by mask) as index from mask_sizes where bit_count(mask) > 0)"
    )
    masks = [0, *(_parse_mask(mask) for (mask,) in db.fetch_all(t"select mask from {numbered_masks} order by index"))]
    columns = db.fetch_arrays(
        t"select position, index::integer as index from ledger join {numbered_masks} using (mask)"
    )
    indices = np.zeros(sum(ledger.source.counts), np.int32)
    indices[columns["position"]] = columns["index"]
    return RowMasks(masks, indices)


def get_separated_masks(ledger: Ledger) -> dict[int, int]:
    """Return, for each held-out slot, the mask of the slots that may not share content with it."""
    layout = ledger.layout
    held_out_slots = (slot for slot in layout.slots if slot.role != "train")
    return {slot.index: sum(1 << other.index for other in layout.get_separated_slots(slot)) for slot in held_out_slots}


def iter_slots(mask: int) -> Iterator[int]:
    """Yield the index of each set bit, in ascending order."""
    while mask:
        lowest_bit = mask & -mask
        yield lowest_bit.bit_length() - 1
        mask ^= lowest_bit


def create_match_table(
    ledger: Ledger, matches: Iterable[ContentMatch], describe_match: Callable[[int], str] | None = None
) -> Fragment:
    """Return a table of violations, with the best match of each row and slot.

    `describe_match` turns an `evidence_key` into the `detail`, and is called only for the rows that findings show.
    """
    db = ledger.db
    table = t"{db.engine.create_name('matches'):identifier}"
    db.execute(
        t"""create table {table} as
            with lines as (select string_split(unnest(string_split(nullif(?, ''), ';')), ' ') as line),
                 matches as (select line[1]::bigint as position, line[2]::integer as slot,
                                    line[3]::bigint as matched_position, line[4]::integer as matched_slot,
                                    line[5]::double as score, line[6]::bigint as evidence_key from lines),
                 names as (select position, {build_row_name_sql(ledger)} as name from ledger)
            select own.name, slots.split, slots.partition, matches.position, score, evidence_key,
                   null::varchar as detail, other.name as matched_id, other_slots.partition as matched_partition,
                   matched_position
            from matches join names as own using (position) join names as other on other.position = matched_position
            join slots using (slot) join slots as other_slots on other_slots.slot = matched_slot
            qualify row_number() over (partition by matches.position, matches.slot
                                       order by score desc, other.name, evidence_key) = 1""",
        ";".join(" ".join(map(str, match)) for match in matches),
    )
    if describe_match:
        query = t"""select distinct evidence_key from {table}
                    qualify dense_rank() over (partition by split order by name) <= {MAX_MATCHES}"""
        details = [{"key": key, "text": describe_match(key)} for (key,) in db.fetch_all(query)]
        db.execute(
            t"""update {table} set detail = text
                from (select unnest(from_json(?, '[{{"key": "bigint", "text": "varchar"}}]'), recursive := true))
                where key = evidence_key""",
            json.dumps(details),
        )
    return t"(select * exclude (evidence_key) from {table})"


def _parse_mask(mask: int | str) -> int:
    """DuckDB returns a mask of more than 64 slots as a string of bits."""
    if isinstance(mask, str):
        return int(mask, 2)
    return mask
