"""A bottom-k sample of row hashes: a fixed-size record of which rows a partition had.

The rows with the lowest identity hashes are a uniform sample, and each can be looked up exactly in later data, however
many rows were added. Artifacts store samples, so the encoding must never change.
"""

import base64
import csv
import io
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from gate.contract.artifact import Json
from gate.engine.templates import Fragment, build_values_sql
from gate.measure.row_hashes import ColumnNames, build_hashes_sql
from gate.membership.ledger import Ledger

SAMPLE_SIZE = 128
CHECK_BITS = 12  # an entry has 40 bits of identity hash, then this many of the group hash and of the value hash
KEY_SHIFT = 2 * CHECK_BITS
HASHES_SQL = t"[identity_hash, group_hash, value_hash]"


@dataclass(frozen=True)
class RowSample:
    entries: tuple[int, ...]  # ascending
    column_names: ColumnNames | None = None  # None: rows are identified by id

    @classmethod
    def parse_json(cls, document: Json) -> Self:
        data = base64.b64decode(document["rows"])
        entries = struct.unpack_from(f">{len(data) // 8}Q", data)
        if "columns" not in document:
            return cls(entries)
        return cls(entries, parse_column_names(document["columns"]))

    def format_json(self) -> Json:
        """Each member is one line, which keeps diffs and merges small."""
        document = {"rows": base64.b64encode(struct.pack(f">{len(self.entries)}Q", *self.entries)).decode()}
        if self.column_names is None:
            return document
        return {"columns": format_column_names(self.column_names), **document}

    @property
    def keys(self) -> set[int]:
        return extract_keys(self.entries)


def parse_column_names(line: str) -> ColumnNames:
    return tuple(next(csv.reader(io.StringIO(line, newline="")), ()))


def format_column_names(names: ColumnNames) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return line.getvalue().removesuffix("\r\n")


def extract_keys(entries: Iterable[int]) -> set[int]:
    """Return the identity part of each entry."""
    return {entry >> KEY_SHIFT for entry in entries}


def sample_rows(
    ledger: Ledger, row_hashes: Fragment, slot_sets: Mapping[int, Collection[int]], size: int = SAMPLE_SIZE
) -> dict[int, tuple[int, ...]]:
    """Return the `size` lowest entries of each set of slot indexes. `row_hashes` is from `create_row_hashes`."""
    pairs = build_values_sql((key, slot) for key, slots in slot_sets.items() for slot in slots)
    samples = ledger.db.fetch_all(t"""
        with set_masks as (select distinct key, mask from {pairs} as sets (key, slot) join masks using (slot)),
            candidates as (select unnest(arg_min(position, identity_hash, {size})) as position
                           from {row_hashes} semi join set_masks using (mask) group by mask)
        select key, min(hashes, {size}) from set_masks
        join (select mask, {HASHES_SQL} as hashes from (from {row_hashes} semi join candidates using (position)))
        using (mask) group by key""")
    entries = {key: tuple(sorted(map(_pack_entry, hashes))) for key, hashes in samples}
    return {key: entries.get(key, ()) for key in slot_sets}


def find_entries(ledger: Ledger, row_hashes: Fragment, keys: Collection[int]) -> dict[int, set[int]]:
    """Return the entries of the rows that have one of `keys`, by slot index."""
    matches = ledger.db.fetch_all(t"""select distinct slot, {HASHES_SQL} from {row_hashes} join masks using (mask)
                                      where identity_hash >> {KEY_SHIFT} in ({build_hashes_sql(keys)})""")
    entries: dict[int, set[int]] = {slot.index: set() for slot in ledger.layout.slots}
    for slot_index, hashes in matches:
        entries[slot_index].add(_pack_entry(hashes))
    return entries


def _pack_entry(hashes: Sequence[int]) -> int:
    identity_hash, group_hash, value_hash = hashes
    check_mask = (1 << CHECK_BITS) - 1
    return identity_hash >> KEY_SHIFT << KEY_SHIFT | (group_hash & check_mask) << CHECK_BITS | value_hash & check_mask
