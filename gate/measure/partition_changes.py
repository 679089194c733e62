"""What happened to each partition since it was recorded, according to the artifact alone."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property

from gate.contract.artifact import Artifact
from gate.contract.model import ChangePolicy
from gate.engine.templates import Fragment, join_sql
from gate.measure.fingerprints import (
    IDENTITY_DIGITS,
    PartitionHasher,
    format_partition_key,
    get_slot_keys,
    sum_row_hashes,
)
from gate.measure.row_hashes import create_row_hashes, find_partition_scans, list_undeclared_columns, list_value_columns
from gate.measure.row_samples import CHECK_BITS, RowSample, extract_keys, find_entries, parse_column_names
from gate.membership.layout import SplitPartition
from gate.membership.ledger import Ledger, open_ledger

MAX_APPENDED_COLUMNS = 3


class PartitionChange(Enum):
    UNCHANGED = auto()
    GROWN = auto()  # it has more rows, and no recorded row is known to be removed or edited
    REPLACED = auto()


class RecordComparison:
    """Compares the ledger of `hasher` with the fingerprints and samples of `artifact`.

    The inline membership of `artifact` must be the one that the ledger was opened with.
    """

    def __init__(self, hasher: PartitionHasher, artifact: Artifact) -> None:
        self._artifact = artifact
        self._current_hasher = self._hasher = hasher
        # A further level changes no row, so only the recorded levels are hashed.
        level_keys = [f"groups.{name}" for name in (artifact.observed or {}).get("groups", ())]
        columns = list_value_columns(hasher.ledger.contract)
        if artifact.observed and set(level_keys) < {key for key in columns if key.startswith("groups.")}:
            other_keys = (key for key in columns if key.startswith("rows."))
            self._hasher = PartitionHasher(hasher.ledger, [columns[key] for key in (*level_keys, *other_keys)])

    @property
    def is_unchanged(self) -> bool:
        return set(self._changes.values()) <= {PartitionChange.UNCHANGED}

    def is_allowed(self, policy: ChangePolicy) -> bool:
        """Whether the artifact shows no change that `policy` forbids. A sample can miss a change to a few rows."""
        if self.list_replaced_held_out(policy) or self._slots.keys() != self._artifact.fingerprints.keys():
            return False
        if self._list_keys(PartitionChange.GROWN, is_train=False) and self._has_moved_or_regrouped_rows():
            return False
        if not self._list_keys(PartitionChange.REPLACED, is_train=True):
            return True
        if not self._artifact.samples:
            train_names = {slot.name for slot in self._slots.values() if slot.role == "train"}
            return policy.train == "free" and not self._hasher.has_groups and len(train_names) == 1
        return policy.train == "free" and not self._has_moved_or_regrouped_rows()

    def is_proven_allowed(self, policy: ChangePolicy) -> bool:
        """Like `is_allowed`, but a held-out partition, and train unless it is free, must be unchanged in every row."""
        if not self.is_allowed(policy) or self._list_keys(PartitionChange.GROWN, is_train=False):
            return False
        if sorted(self._artifact.digests.values()) != sorted(self._digests.values()):
            ledger = self._hasher.ledger
            if not self._artifact.samples and ledger.source.has_id and list_undeclared_columns(ledger):
                return False  # it has no `content_digest`
        if self.is_unchanged:
            return True
        # Without ids, a sample cannot tell a regrouped row from a new one. Under `append`, removals must be logged.
        is_regrouping_hidden = self._hasher.has_groups and not self._hasher.ledger.source.has_id
        if is_regrouping_hidden and self._list_keys(PartitionChange.REPLACED, is_train=True):
            return False
        return policy == ChangePolicy()

    def list_replaced_held_out(self, policy: ChangePolicy) -> tuple[str, ...]:
        """Return the held-out partitions with a change that `policy` forbids."""
        keys = self._list_keys(PartitionChange.REPLACED, is_train=False)
        if policy.held_out != "append" or not self._artifact.samples:
            keys += self._list_keys(PartitionChange.GROWN, is_train=False)
        return tuple(keys)

    def is_reproduced(self) -> bool:
        """Whether the artifact's fingerprints and samples are exactly those of the ledger."""
        hasher = self._current_hasher
        if self._artifact.samples and self._artifact.samples != hasher.measure_samples():
            return False
        if self._artifact.fingerprints == hasher.measure_fingerprints():
            return True
        return not self._artifact.samples and self._artifact.fingerprints == self.verbatim_fingerprints

    def compare_partitions(self, *, with_values: bool = True) -> dict[str, PartitionChange]:
        """Return the change of each recorded or current partition, by `format_partition_key`.

        Without `with_values`, or where no file changed, only identities are compared: values then differ only because
        the contract reads other columns.
        """
        digit_count = 2 * IDENTITY_DIGITS if with_values and not self._are_files_unchanged else IDENTITY_DIGITS
        slots = {key: slot for key, slot in self._slots.items() if key in self._artifact.fingerprints}
        changes = dict.fromkeys([*self._artifact.fingerprints, *self._slots], PartitionChange.REPLACED)
        if self._artifact.samples:
            return changes | self._compare_samples(slots, digit_count)
        return changes | {key: self._compare_verbatim(key, digit_count) for key in slots}

    def has_recorded_size(self, key: str) -> bool:
        return key in self._slots and self._row_counts[key] == self._recorded_row_counts.get(key)

    @cached_property
    def verbatim_fingerprints(self) -> dict[str, str]:
        return self._compute_fingerprints(self._verbatim_hashes)

    @cached_property
    def _changes(self) -> dict[str, PartitionChange]:
        """`compare_partitions`, which also counts an edit to an undeclared column of a held-out row."""
        changes = self.compare_partitions()
        if self._are_files_unchanged:
            return changes
        for key, sample in self._artifact.samples.items():
            if "content_digest" not in sample or changes.get(key) != PartitionChange.UNCHANGED:
                continue
            names = parse_column_names(sample.get("content_columns", ""))
            if self._hasher.get_content_digests(names).get(self._slots[key].index, "") != sample["content_digest"]:
                changes[key] = PartitionChange.REPLACED
        return changes

    def _list_keys(self, change: PartitionChange, *, is_train: bool) -> list[str]:
        get_partition = self._hasher.ledger.contract.get_partition
        return [
            key
            for key, own_change in self._changes.items()
            if own_change == change and (get_partition(key.rpartition("/")[2]).role == "train") == is_train
        ]

    def _has_moved_or_regrouped_rows(self) -> bool:
        """Whether a train row is now in another partition, or has another group or parent."""
        for key, document in self._artifact.samples.items():
            slot = self._slots.get(key)
            if slot is None or slot.role != "train" or self._changes[key] == PartitionChange.UNCHANGED:
                continue
            sample = RowSample.parse_json(document)
            sums = self._hasher.get_sums(sample.column_names)[slot.index]
            has_same_ids = sums.fingerprint[:IDENTITY_DIGITS] == self._artifact.fingerprints[key][:IDENTITY_DIGITS]
            if has_same_ids and document.get("group_digest", sums.group_digest) != sums.group_digest:
                return True
            entries = find_entries(self._ledger, self._hasher.get_row_hashes(sample.column_names), sample.keys)
            grouped_keys = {entry >> CHECK_BITS for entry in sample.entries}
            if any(entry >> CHECK_BITS not in grouped_keys for entry in entries[slot.index]):
                return True
            removed_keys = sample.keys - extract_keys(entries[slot.index])
            siblings = self._ledger.layout.get_partitions(slot.split)
            if any(removed_keys & extract_keys(entries[sibling.index]) for sibling in siblings):
                return True
        return False

    def _compare_samples(self, slots: dict[str, SplitPartition], digit_count: int) -> dict[str, PartitionChange]:
        """Rows without ids are compared on the recorded columns, so that a further column changes no row."""
        samples = {key: RowSample.parse_json(sample) for key, sample in self._artifact.samples.items() if key in slots}
        identities = {slots[key].index: sample.column_names for key, sample in samples.items()}
        fingerprints = self._hasher.measure_fingerprints({**self._hasher.identities, **identities})
        changes = {
            key: PartitionChange.UNCHANGED
            for key in slots
            if fingerprints[key][:digit_count] == self._artifact.fingerprints[key][:digit_count]
        }
        larger = {slots[key].index: key for key in samples if key not in changes and self._is_larger(key)}
        for view, slot_indexes in self._hasher.group_slots({index: identities[index] for index in larger}):
            sampled_keys = {row_key for index in slot_indexes for row_key in samples[larger[index]].keys}
            entries = find_entries(self._ledger, view, sampled_keys)
            for index in slot_indexes:
                sample = samples[larger[index]]
                has_identities = sample.keys <= extract_keys(entries[index])
                if entries[index].issuperset(sample.entries) or (has_identities and digit_count == IDENTITY_DIGITS):
                    changes[larger[index]] = PartitionChange.GROWN
        return changes

    def _compare_verbatim(self, key: str, digit_count: int) -> PartitionChange:
        """Without a sample, only the sums can show what a partition kept."""
        recorded = self._artifact.fingerprints[key][:digit_count]
        if self.verbatim_fingerprints[key][:digit_count] == recorded:
            return PartitionChange.UNCHANGED
        if self.has_recorded_size(key):
            if self._has_recorded_files(key):
                return PartitionChange.UNCHANGED
            if any(digests[key][:digit_count] == recorded for digests in self._fingerprints_without_last_columns):
                return PartitionChange.UNCHANGED
        if self._is_larger(key) and self._contains_recorded_sum(key, recorded):
            return PartitionChange.GROWN
        return PartitionChange.REPLACED

    def _has_recorded_files(self, key: str) -> bool:
        """Whether the partition is read from the recorded bytes.

        That settles it where a fingerprint cannot be reproduced: it may depend on the recording machine's time zone.
        """
        if self._are_files_unchanged:
            # Equal totals show that the hashes are reproduced, so the contract has moved rows between partitions.
            return _sum_identities(self.verbatim_fingerprints) != _sum_identities(self._artifact.fingerprints)
        contract = self._ledger.contract
        if contract.source or contract.rows.exclude or not contract.membership.has_partition_files:
            return False
        recorded_digests = self._artifact.digests
        unchanged_paths = {
            contract.paths.format_path(name)
            for name, digest in self._digests.items()
            if recorded_digests.get(name) == digest
        }
        scans = find_partition_scans(self._ledger)[self._slots[key].index]
        is_swapped = self.verbatim_fingerprints[key] in self._artifact.fingerprints.values()
        return not is_swapped and all(scan.display_path in unchanged_paths for scan in scans)

    def _contains_recorded_sum(self, key: str, recorded: str) -> bool:
        """Whether one contiguous run of new rows, at any position, accounts for the difference from `recorded`."""
        added_count = self._row_counts[key] - self._recorded_row_counts[key]
        conditions = []
        for name, start in (("identity_hash", 0), ("row_hash", IDENTITY_DIGITS)):
            digits = recorded[start : start + IDENTITY_DIGITS]
            if set(digits).difference("0123456789abcdef"):
                return False
            if digits:
                current_sum = int(self.verbatim_fingerprints[key][start : start + IDENTITY_DIGITS], 16)
                difference = (current_sum - int(digits, 16)) % 2**64
                conditions.append(t"sum({name:identifier}) over run % {2**64} = {difference}")
        return bool(
            self._ledger.db.fetch_all(t"""
                select position from {self._verbatim_hashes} join masks using (mask)
                where slot = {self._slots[key].index}
                window run as (order by position rows between current row and {added_count - 1} following)
                qualify {join_sql(conditions, t" and ")} limit 1""")
        )

    def _is_larger(self, key: str) -> bool:
        return self._row_counts[key] > self._recorded_row_counts.get(key, self._row_counts[key])

    def _create_verbatim_hashes(self, column_names: list[str]) -> Fragment:
        identity = None if self._ledger.source.has_id else tuple(sorted(column_names))
        return create_row_hashes(self._ledger, identity, self._hasher.value_columns, is_verbatim=True)

    def _compute_fingerprints(self, row_hashes: Fragment) -> dict[str, str]:
        digests = sum_row_hashes(self._ledger, row_hashes)
        return {key: digests[slot.index].fingerprint for key, slot in self._slots.items()}

    @cached_property
    def _ledger(self) -> Ledger:
        """An artifact without `samples` describes the values as written. The engine closes a second ledger."""
        ledger = self._hasher.ledger
        if self._artifact.samples or not ledger.is_respelled:
            return ledger
        return open_ledger(ledger.contract, self._artifact, ledger.engine, as_written=True)

    @cached_property
    def _slots(self) -> dict[str, SplitPartition]:
        return get_slot_keys(self._ledger.layout)

    @cached_property
    def _verbatim_hashes(self) -> Fragment:
        return self._create_verbatim_hashes(self._ledger.source.columns.names)

    @cached_property
    def _fingerprints_without_last_columns(self) -> list[dict[str, str]]:
        rows = self._ledger.source
        if rows.has_id:
            return []
        names = rows.columns.names
        column_counts = range(max(len(names) - MAX_APPENDED_COLUMNS, 1), len(names))
        return [self._compute_fingerprints(self._create_verbatim_hashes(names[:count])) for count in column_counts]

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: file.sha256 for name, file in self._ledger.inputs.describe_files().items()}

    @cached_property
    def _are_files_unchanged(self) -> bool:
        return not self._artifact.files or self._artifact.digests == self._digests

    @cached_property
    def _row_counts(self) -> dict[str, int]:
        counts = dict(
            self._ledger.db.fetch_all(t"select slot, sum(row_count) from masks join mask_sizes using (mask) group by 1")
        )
        return {key: counts.get(slot.index, 0) for key, slot in self._slots.items()}

    @cached_property
    def _recorded_row_counts(self) -> dict[str, int]:
        return {
            format_partition_key(split.get("name"), name): partition["rows"]
            for split in (self._artifact.observed or {}).get("splits", ())
            for name, partition in split.get("partitions", {}).items()
            if "rows" in partition
        }


def _sum_identities(fingerprints: Mapping[str, str]) -> int | None:
    try:
        return sum(int(digest[:IDENTITY_DIGITS], 16) for digest in fingerprints.values()) % (1 << 64)
    except ValueError:  # edited by hand
        return None
