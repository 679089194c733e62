"""The files that one audit reads, with their digests and row counts. On a cluster, a subclass replaces each read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from gate.contract.model import Contract
from gate.contract.tables import Tables
from gate.engine.database import Database
from gate.fields.columns import Columns, Expressions
from gate.fields.references import get_id_column, list_column_names
from gate.fields.spellings import SpellingMap, ValueColumn, create_spelling_map
from gate.formats import scan_file
from gate.formats.files import File, list_table_files, quote_record
from gate.formats.margins import reads_like_a_row
from gate.formats.scan import Scan, normalize_column_name
from gate.model.measurements import InputFile, SkippedRecords


def _get_normalized_names(scan: Scan) -> frozenset[str]:
    return frozenset(normalize_column_name(column.name) for column in scan.named_columns)


def _is_contradicted_header(scan: Scan, scans: Sequence[Scan]) -> bool:
    """Whether another table of the same width shares no heading with `scan`, or differs in a phrase."""
    for other in scans:
        if other is not scan and other.header_record and len(other.columns) == len(scan.columns):
            pairs = [(own.name, its.name) for own, its in zip(scan.columns, other.columns, strict=True)]
            differ_in_phrase = any(" " in own and " " in its and other.find_column(own) is None for own, its in pairs)
            if differ_in_phrase or _get_normalized_names(scan).isdisjoint(_get_normalized_names(other)):
                return True
    return False


@dataclass
class Inputs:
    db: Database
    contract: Contract
    _digests: dict[str, Future[str]] = field(default_factory=dict)
    _row_counts: dict[str, int] = field(default_factory=dict)
    _names_by_display_path: dict[str, str] = field(default_factory=dict)
    _opened_files: list[File] = field(default_factory=list)
    _ignored_files: list[SkippedRecords] = field(default_factory=list)

    def open_files(self, tables: Tables) -> list[File]:
        """Each file is hashed in the background while DuckDB reads it."""
        files = list_table_files(self.contract.paths, tables)
        for file in files:
            if file.name not in self._digests:
                self._digests[file.name] = self.db.engine.background.submit(file.compute_digest)
                self._names_by_display_path[file.display_path] = file.name
        self._opened_files += files
        return files

    def scan_tables(self, tables: Tables, extra_names: Collection[str] = ()) -> list[Scan]:
        files = self.open_files(tables)
        scans = [self.scan(file, extra_names) for file in files]
        self.validate_headers(files, scans, extra_names)
        return scans

    def scan(self, file: File, extra_names: Collection[str]) -> Scan:
        """Scan one file. The caller must pass the result to `validate_headers`."""
        contract = self.contract
        scan = scan_file(self.db, file, list_column_names(contract).union(extra_names))
        duplicates = contract.duplicates
        reads_all_columns = contract.rows.id is None or (duplicates and not (duplicates.columns or duplicates.files))
        if scan.scan_all_columns and (reads_all_columns or scan.is_list):
            return scan.scan_all_columns()
        return scan

    def validate_headers(
        self, files: Sequence[File], scans: Sequence[Scan], extra_names: Collection[str], *, always_report: bool = False
    ) -> None:
        """Reject or report each header that neither the contract nor another file confirms: it could be a row."""
        expected_names = list_column_names(self.contract).union(extra_names)
        scans_by_header: defaultdict[frozenset[str], dict[str, Scan]] = defaultdict(dict)
        for file, scan in zip(files, scans, strict=True):
            scans_by_header[_get_normalized_names(scan)][file.name] = scan
        for file, scan in zip(files, scans, strict=True):
            header, names = scan.header_record, _get_normalized_names(scan)
            if header is None or file.table.columns or not names.isdisjoint(map(normalize_column_name, expected_names)):
                continue
            same_header = scans_by_header[names].values()
            is_shared = len(same_header) > 1 or any(names < other or other < names for other in scans_by_header)
            is_value = header.recurs_in_column and all(
                each.header_record and each.header_record.recurs_in_column for each in same_header
            )
            is_value = is_value and (len(same_header) > 1 or not is_shared)
            is_contradicted = not is_shared and _is_contradicted_header(scan, scans)
            has_numbers = reads_like_a_row([column.name for column in scan.columns])
            if not scan.is_list and (has_numbers or is_value or is_contradicted):
                cause = f"its first line reads like a row, not a header: {quote_record(header.text)}"
                raise file.create_error(f"{cause}; name its fields with `columns`", header.line)
            if always_report or not is_shared:
                file.report_skipped("header", header.text, header.line)

    def add_listing(self, pattern: str, names: Sequence[str], ignored_names: Collection[str], digest: str) -> None:
        """Add a glob whose files are entries. Its digest covers their names, not their contents."""
        self._digests[pattern] = self.db.engine.background.submit(str, digest)
        self._row_counts[pattern] = len(names)
        if ignored_names:
            path = self.contract.paths.format_path(pattern)
            self._ignored_files.append(
                SkippedRecords(path, "git-ignored file", len(ignored_names), None, min(ignored_names))
            )

    def list_skipped_records(self) -> tuple[SkippedRecords, ...]:
        in_files = (records for file in self._opened_files for records in file.skipped_records.values())
        return tuple(dict.fromkeys((*in_files, *self._ignored_files)))

    def load(self, columns: Columns, table: str, select: Expressions) -> tuple[int, ...]:
        """Call `columns.load`, and record each file's row count."""
        counts = tuple(columns.load(self.db, table, select))
        self.record_row_counts(columns.scans, counts)
        return counts

    def create_view(self, columns: Columns, name: str, select: Expressions, *, in_place: bool) -> tuple[int, ...]:
        """Call `columns.create_view`, and record each file's row count."""
        counts = tuple(columns.create_view(self.db, name, select, in_place=in_place))
        self.record_row_counts(columns.scans, counts)
        return counts

    def create_row_columns(self, scans: Sequence[Scan]) -> Columns:
        return Columns(scans, get_id_column(self.contract))

    def create_spelling_map(self, column: ValueColumn, files: Sequence[tuple[str, int]]) -> SpellingMap | None:
        """Return how `column` of the relation `stored` is respelled."""
        return create_spelling_map(self.db, t"stored", column, files)

    def record_row_counts(self, scans: Sequence[Scan], counts: Sequence[int]) -> None:
        totals: Counter[str] = Counter()
        for scan, count in zip(scans, counts, strict=True):
            totals[scan.display_path] += count
        for display_path in totals.keys() & self._names_by_display_path.keys():
            self._row_counts.setdefault(self._names_by_display_path[display_path], totals[display_path])

    def describe_files(self) -> dict[str, InputFile]:
        pins = {file.name: file.pin for file in self._opened_files}
        return {
            name: InputFile(self._digests[name].result(), self._row_counts.get(name, 0), pins.get(name))
            for name in sorted(self._digests)
        }
