"""Whether a held-out partition still has the rows of a recorded use."""

from collections.abc import Iterator
from functools import cached_property

from gate.contract.artifact import Artifact, Json
from gate.fields.columns import Columns
from gate.fields.references import get_id_column
from gate.formats.scan import normalize_column_name
from gate.measure.fingerprints import PartitionHasher, combine_fingerprints, get_slot_keys
from gate.measure.partition_changes import PartitionChange, RecordComparison
from gate.measure.row_hashes import ColumnNames, find_partition_scans
from gate.measure.row_samples import SAMPLE_SIZE, RowSample, extract_keys, find_entries, sample_rows
from gate.membership.layout import SplitPartition

ROW_KEEPING_CHANGES = (PartitionChange.UNCHANGED, PartitionChange.GROWN)
MIN_OVERLAP = 0.5
MIN_ESTIMATED_OVERLAP = 0.4  # lower, so that sampling error errs towards counting the use
MIN_ESTIMATED_MATCHES = 4
MAX_CANDIDATE_COLUMNS = 32
MAX_INSPECTED_ROWS = 2048
MIN_TEXT_SHARE = 0.8
TEXT_PATTERN = r"\pL[\s\pP]*\s\pL|\pL{12}"  # several words, or a script without spaces; not a number, date or code


class UseMatcher:
    """Matches the `test_uses` of `artifact` against the ledger of `hasher`."""

    def __init__(self, hasher: PartitionHasher, artifact: Artifact) -> None:
        self._hasher, self._ledger, self._artifact = hasher, hasher.ledger, artifact
        self._comparison = RecordComparison(hasher, artifact)
        self._overlaps: dict[tuple[str, str], bool | None] = {}

    def has_used_rows(self, use: Json, partition: str) -> bool:
        """Whether `use`, which was recorded for `partition`, still counts."""
        fingerprint: str | None = use.get("fingerprint")
        layout = self._ledger.layout
        if fingerprint is None or self.overlaps_samples(fingerprint, partition):
            return True
        if fingerprint == self.compute_fingerprint(partition):
            return True
        is_last_recorded = fingerprint == combine_fingerprints(layout, self._artifact.fingerprints, partition)
        keys = [key for key, slot in get_slot_keys(layout).items() if slot.name == partition]
        if samples := self._get_samples(fingerprint):
            # A dropped column makes the samples incomparable, and replaces no row.
            is_incomparable = self.overlaps_samples(fingerprint, partition) is None
            has_same_size = all(map(self._comparison.has_recorded_size, keys))
            return is_incomparable and is_last_recorded and has_same_size and self._has_most_columns(samples, partition)
        if is_last_recorded and all(self._changes.get(key) in ROW_KEEPING_CHANGES for key in keys):
            return True
        return fingerprint == combine_fingerprints(layout, self._comparison.verbatim_fingerprints, partition)

    def overlaps_samples(self, fingerprint: str, partition: str) -> bool | None:
        """Whether `partition` overlaps the used rows by `MIN_OVERLAP`; None if no sample of them can be compared."""
        if (fingerprint, partition) not in self._overlaps:
            overlaps = None
            for sample, column_names in self._list_comparisons(fingerprint, partition):
                overlaps = self._overlaps_sample(sample, column_names, partition)
                if overlaps:
                    break
            self._overlaps[fingerprint, partition] = overlaps
        return self._overlaps[fingerprint, partition]

    def compute_fingerprint(self, partition: str) -> str:
        return combine_fingerprints(self._ledger.layout, self._hasher.measure_fingerprints(), partition)

    def sample_partition(self, fingerprint: str, partition: str) -> list[Json]:
        """Return the entries of `used_rows` that describe the current rows of `partition`."""
        slot_indexes = [slot.index for slot in self._get_slots(partition)]
        documents = []
        for column_names in self._choose_identities(partition):
            entries = sample_rows(self._ledger, self._hasher.get_row_hashes(column_names), {0: slot_indexes})[0]
            documents.append({"fingerprint": fingerprint, **RowSample(entries, column_names).format_json()})
        return documents

    def _overlaps_sample(self, sample: RowSample, column_names: ColumnNames | None, partition: str) -> bool:
        """Either most of the used rows remain, or they are most of the partition."""
        used_keys, view = sample.keys, self._hasher.get_row_hashes(column_names)
        slot_indexes = [slot.index for slot in self._get_slots(partition)]
        entries = find_entries(self._ledger, view, used_keys)
        match_count = len(extract_keys(entry for index in slot_indexes for entry in entries[index]))
        if match_count == 0:
            return False
        is_complete = len(sample.entries) < SAMPLE_SIZE
        min_overlap = MIN_OVERLAP if is_complete else MIN_ESTIMATED_OVERLAP
        if match_count >= min_overlap * len(used_keys):
            return True
        current_keys = extract_keys(sample_rows(self._ledger, view, {0: slot_indexes})[0])
        if not is_complete:
            # Above its highest key, the sample does not show whether a row was used.
            highest_key = max(used_keys)
            current_keys = {key for key in current_keys if key <= highest_key}
            if match_count < MIN_ESTIMATED_MATCHES:
                return False
        return len(current_keys & used_keys) >= MIN_OVERLAP * len(current_keys)

    def _list_comparisons(self, fingerprint: str, partition: str) -> Iterator[tuple[RowSample, ColumnNames | None]]:
        """Yield each sample with the current columns that may correspond to its own, which may have been renamed."""
        for sample in self._get_samples(fingerprint):
            if sample.column_names is None:
                if self._ledger.source.has_id:
                    yield sample, None
                continue
            recorded_names = set(map(normalize_column_name, sample.column_names))
            content_names = self._list_content_columns(partition)
            if recorded_names <= set(map(normalize_column_name, self._list_columns(partition))):
                yield sample, sample.column_names
            elif len(recorded_names) == 1:
                yield from ((sample, (name,)) for name in content_names[:MAX_CANDIDATE_COLUMNS])
            elif len(recorded_names) == len(content_names):
                yield sample, content_names

    def _has_most_columns(self, samples: list[RowSample], partition: str) -> bool:
        recorded_names = {normalize_column_name(name) for sample in samples for name in sample.column_names or ()}
        kept_names = recorded_names.intersection(map(normalize_column_name, self._list_columns(partition)))
        return 2 * len(kept_names) >= len(recorded_names)

    def _choose_identities(self, partition: str) -> list[ColumnNames | None]:
        """A row without an id is known by its content and by its text alone, which survives a new label."""
        if self._ledger.source.has_id:
            return [None]
        content_names = self._list_content_columns(partition)
        if len(content_names) > 1 and (text_name := self._find_text_column(partition)):
            return [content_names, (text_name,)]
        return [content_names]

    def _find_text_column(self, partition: str) -> str | None:
        """Return the column with the longest texts, among those that have a distinct text in nearly every row."""
        ledger, slot = self._ledger, self._get_slots(partition)[0]
        scans = find_partition_scans(ledger)[slot.index][:1]
        if not scans:
            return None
        columns, table = Columns(scans, get_id_column(ledger.contract)), ledger.engine.create_name("texts")
        names = [name for name in self._list_content_columns(partition) if scans[0].find_column(name)]
        names = names[:MAX_CANDIDATE_COLUMNS]
        columns.load(
            ledger.db, table, {f"text_{index}": columns.build_text_sql(name) for index, name in enumerate(names)}
        )
        lengths = {}
        for index, name in enumerate(names):
            row_count, text_count, length = ledger.db.fetch_one(
                t"""select count(*), count(distinct text) filter (regexp_matches(text, {TEXT_PATTERN})),
                           sum(length(text))
                    from (select {f"text_{index}":identifier} as text from {table:identifier}
                          limit {MAX_INSPECTED_ROWS})"""
            )
            if text_count >= MIN_TEXT_SHARE * row_count:
                lengths[name] = length
        return max(lengths, key=lengths.__getitem__, default=None)

    def _list_content_columns(self, partition: str) -> ColumnNames:
        contract, names = self._ledger.contract, self._list_columns(partition)
        excluded_names = [contract.membership.column, *(part.column for part in contract.rows.label or ())]
        excluded = {normalize_column_name(name) for name in excluded_names if name}
        return tuple(name for name in names if normalize_column_name(name) not in excluded) or names

    def _list_columns(self, partition: str) -> ColumnNames:
        return self._hasher.partition_columns[self._get_slots(partition)[0].index]

    def _get_slots(self, partition: str) -> list[SplitPartition]:
        return [slot for slot in self._ledger.layout.slots if slot.name == partition]

    def _get_samples(self, fingerprint: str) -> list[RowSample]:
        return [
            RowSample.parse_json(entry) for entry in self._artifact.used_rows if entry["fingerprint"] == fingerprint
        ]

    @cached_property
    def _changes(self) -> dict[str, PartitionChange]:
        return self._comparison.compare_partitions(with_values=False)
