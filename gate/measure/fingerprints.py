"""A digest and a sample of each partition's rows, as the artifact records them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gate.contract.artifact import Json
from gate.engine.templates import Fragment
from gate.measure.row_hashes import (
    ColumnNames,
    build_value_sql,
    create_row_hashes,
    encode_line_sql,
    list_partition_columns,
    list_undeclared_columns,
    list_value_columns,
    load_contents,
)
from gate.measure.row_samples import SAMPLE_SIZE, RowSample, format_column_names, sample_rows
from gate.membership.layout import Layout, SplitPartition
from gate.membership.ledger import Ledger

IDENTITY_DIGITS = 16
MIN_SAMPLE_SIZE = 8
MAX_FULLY_SAMPLED_SPLITS = 5  # more splits share the entries of this many

type Identities = Mapping[int, ColumnNames | None]  # slot index -> the columns that identify a row; None for its id


@dataclass(frozen=True)
class RowHashSums:
    """Digests of one partition that no order of its rows changes."""

    fingerprint: str  # sixteen hexadecimal digits for the rows' identities, then sixteen for their values
    group_digest: str  # of each identity with its groups and parent


def format_partition_key(split: str | None, partition: str) -> str:
    return f"{split}/{partition}" if split else partition


def get_slot_keys(layout: Layout) -> dict[str, SplitPartition]:
    return {format_partition_key(layout.split_names[slot.split], slot.name): slot for slot in layout.slots}


class PartitionHasher:
    """Reads each set of identifying columns once, and hashes the partitions of `ledger` by it."""

    def __init__(self, ledger: Ledger, value_columns: Sequence[str] | None = None) -> None:
        """`value_columns` are the ledger's columns that are hashed beside the identity; by default, all."""
        self.ledger = ledger
        self.value_columns = list(list_value_columns(ledger.contract).values())
        if value_columns is not None:
            self.value_columns = list(value_columns)
        self._views: dict[ColumnNames | None, Fragment] = {}
        self._sums: dict[ColumnNames | None, dict[int, RowHashSums]] = {}
        self._content_digests: dict[ColumnNames, dict[int, str]] = {}

    @cached_property
    def partition_columns(self) -> dict[int, ColumnNames]:
        return list_partition_columns(self.ledger)

    @cached_property
    def identities(self) -> Identities:
        if self.ledger.source.has_id:
            return {slot.index: None for slot in self.ledger.layout.slots}
        return {index: tuple(sorted(names)) for index, names in self.partition_columns.items()}

    @property
    def has_groups(self) -> bool:
        """Whether a row's hashes cover a group or a parent."""
        return any(name not in ("label", "time") for name in self.value_columns)

    def get_row_hashes(self, column_names: ColumnNames | None) -> Fragment:
        if column_names not in self._views:
            self._views[column_names] = create_row_hashes(self.ledger, column_names, self.value_columns)
        return self._views[column_names]

    def group_slots(self, identities: Identities) -> Iterator[tuple[Fragment, list[int]]]:
        """Yield each view of row hashes with the indexes of the slots that it identifies."""
        for column_names in dict.fromkeys(identities.values()):
            slot_indexes = [index for index, names in identities.items() if names == column_names]
            yield self.get_row_hashes(column_names), slot_indexes

    def measure_fingerprints(self, identities: Identities | None = None) -> dict[str, str]:
        """Return each partition's fingerprint, by `format_partition_key`."""
        identities = identities or self.identities
        slots = get_slot_keys(self.ledger.layout)
        return {key: self.get_sums(identities[slot.index])[slot.index].fingerprint for key, slot in slots.items()}

    def get_sums(self, column_names: ColumnNames | None) -> dict[int, RowHashSums]:
        if column_names not in self._sums:
            self._sums[column_names] = sum_row_hashes(self.ledger, self.get_row_hashes(column_names))
        return self._sums[column_names]

    def get_content_digests(self, column_names: ColumnNames) -> dict[int, str]:
        """Return a digest of each held-out slot's ids and their values in `column_names`, by slot index."""
        if column_names not in self._content_digests:
            contents = load_contents(self.ledger, column_names, "verbatim")
            row = t"concat({build_value_sql('id', t'id')}, chr(31), {encode_line_sql(t'content', 'canonical')})"
            sums = self.ledger.db.fetch_all(t"""
                select slot, sum(mask_sum) from masks join (
                    select mask, sum(md5_number_lower({row})) as mask_sum from ledger join {contents} using (position)
                    where mask in (select mask from masks where role <> 'train') group by mask) using (mask)
                where role <> 'train' group by slot""")
            self._content_digests[column_names] = {index: _format_sum(total) for index, total in sums}
        return self._content_digests[column_names]

    def measure_samples(self) -> dict[str, Json]:
        """Return the artifact's `samples`, by `format_partition_key`."""
        layout = self.ledger.layout
        shared_size = SAMPLE_SIZE * MAX_FULLY_SAMPLED_SPLITS // max(len(layout.split_names), 1)
        size = max(MIN_SAMPLE_SIZE, min(SAMPLE_SIZE, shared_size))
        entries: dict[int, tuple[int, ...]] = {}
        for view, slot_indexes in self.group_slots(self.identities):
            entries |= sample_rows(self.ledger, view, {index: [index] for index in slot_indexes}, size)
        has_ids = self.ledger.source.has_id
        content_names = list_undeclared_columns(self.ledger) if has_ids else ()
        samples = {}
        for key, slot in get_slot_keys(layout).items():
            sample = RowSample(entries[slot.index], self.identities[slot.index]).format_json()
            if slot.role == "train" and has_ids and self.has_groups:
                sample["group_digest"] = self.get_sums(None)[slot.index].group_digest
            elif slot.role != "train" and content_names:
                sample["content_columns"] = format_column_names(content_names)
                sample["content_digest"] = self.get_content_digests(content_names).get(slot.index, "")
            samples[key] = sample
        return samples


def sum_row_hashes(ledger: Ledger, row_hashes: Fragment) -> dict[int, RowHashSums]:
    """Return the sums by slot index. `row_hashes` is from `create_row_hashes`."""
    totals = ledger.db.fetch_all(t"""
        select slot, sum(identity_sum), sum(row_sum), sum(group_sum) from masks join (
            select mask, sum(identity_hash) as identity_sum, sum(row_hash) as row_sum,
                   sum(xor(identity_hash, group_hash)) as group_sum from {row_hashes} group by mask)
        using (mask) group by slot""")
    totals_by_slot = {index: sums for index, *sums in totals}
    sums_by_slot = {}
    for slot in ledger.layout.slots:
        identity_digest, row_digest, group_digest = map(_format_sum, totals_by_slot.get(slot.index, (0, 0, 0)))
        sums_by_slot[slot.index] = RowHashSums(identity_digest + row_digest, group_digest)
    return sums_by_slot


def _format_sum(total: int | None) -> str:
    return f"{(total or 0) % 2**64:016x}"


def combine_fingerprints(layout: Layout, fingerprints: Mapping[str, str], partition: str) -> str:
    """Return a digest of the rows of `partition` in every split, whatever their values."""
    identities = {
        fingerprints.get(format_partition_key(split, partition), "")[:IDENTITY_DIGITS] for split in layout.split_names
    }
    return hashlib.sha256("".join(sorted(identities)).encode()).hexdigest()[:IDENTITY_DIGITS]
