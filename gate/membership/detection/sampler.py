"""Read a file for which no contract gives reader options, and measure it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gate.contract.model import DEFAULT_ROLES
from gate.contract.paths import PathResolver
from gate.contract.tables import parse_tables
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.columns import Columns
from gate.formats import scan_file
from gate.formats.files import File
from gate.formats.format import Detection
from gate.formats.registry import detect_format
from gate.formats.scan import UNNAMED, Scan, normalize_column_name
from gate.membership.detection import column_names
from gate.membership.detection.partition_names import find_partition_word
from gate.membership.detection.samples import ColumnSample, TableSample, classify_values, iter_column_samples

SAMPLE_ROWS = 500
LEADING_COLUMNS = 40  # of a wider table, only these, the last few and those with a known name are sampled
TRAILING_COLUMNS = 5
RECORD_KEYS = ("data", "images", "records", "rows", "examples", "items", "questions", "annotations")
DELIMITED_FORMATS = ("csv", "tsv", "list")

type Options = Mapping[str, Any]


@dataclass
class Sampler:
    db: Database
    paths: PathResolver
    options: Options  # reader options from the command line
    expected_names: Collection[str]  # column names from the command line
    errors: dict[str, InputError] = field(default_factory=dict)  # by path
    _samples: dict[str, TableSample] = field(default_factory=dict)
    _loaded_tables: dict[tuple[str, ...], Fragment] = field(default_factory=dict)

    def open_file(self, path: str, options: Options | None = None) -> File:
        return File.from_name(self.paths, path, parse_tables({"path": path, **(options or {})})[0])

    def read(self, path: str) -> TableSample:
        if path in self.errors:
            raise self.errors[path]
        if path not in self._samples:
            try:
                self._samples[path] = self._detect_and_read(path)
            except InputError as error:
                self.errors[path] = error
                raise
        return self._samples[path]

    def try_read(self, path: str) -> TableSample | None:
        try:
            return self.read(path)
        except InputError, OSError:
            return None

    def read_like(self, path: str, reference: TableSample) -> TableSample:
        """Read another partition of the split of `reference`, whose larger sample decides on the header."""
        sample = self.read(path)
        if sample.options == reference.options or self.open_file(path).format.name not in DELIMITED_FORMATS:
            return sample
        first_row = {normalize_column_name(column.values[0]) for column in sample.columns if column.values}
        has_same_header = not sample.has_header and not first_row.isdisjoint(reference.column_names)
        has_no_header = not reference.has_header and len(sample.scan.columns) <= len(reference.scan.columns)
        try:
            return self.read_with_options(path, reference.options) if has_same_header or has_no_header else sample
        except InputError as error:
            self.errors[path] = error
            raise

    def read_with_options(self, path: str, options: Options, headings: Collection[str] = ()) -> TableSample:
        scan = scan_file(self.db, self.open_file(path, options), {*self.expected_names, *headings})
        return self.read_scan(path, options, scan)

    def read_scan(self, path: str, options: Options, scan: Scan) -> TableSample:
        name_counts = Counter(normalize_column_name(column.name) for column in scan.columns)
        stored = [column for column in scan.named_columns if name_counts[normalize_column_name(column.name)] <= 1]
        middle = [column for column in stored[LEADING_COLUMNS:-TRAILING_COLUMNS] if self._is_known_name(column.name)]
        selected = [*stored[:LEADING_COLUMNS], *middle[:LEADING_COLUMNS], *stored[-TRAILING_COLUMNS:]]
        selected = list({column.name: column for column in (*selected, *scan.directory_columns)}.values())
        names = [column.name for column in selected if "BLOB" not in column.type]
        index_names = [scan.columns[0].name or UNNAMED] if scan.columns[0] not in scan.named_columns else []
        names[:0] = index_names
        head = scan.transform(lambda each: replace(each, relation=t"(from {each.relation} limit {SAMPLE_ROWS})"))
        rows = self.db.fetch_all(t"from {self._load([head], names)}")
        columns = [
            ColumnSample(column.name + ".bytes" * ("bytes BLOB" in column.type), (), "binary")
            for column in selected
            if "BLOB" in column.type
        ]
        for index, name in enumerate(names):
            columns += iter_column_samples(name, [row[index] for row in rows])
        # An index of row numbers says nothing; one of names or dates has the ids.
        columns = [each for each in columns if each.name not in index_names or each.kind in ("token", "path", "date")]
        return TableSample(path, options, scan, columns)

    def load_columns(self, sample: TableSample, names: Sequence[str]) -> Fragment:
        """Return a table of all rows of `sample`, with the columns `names` as c0, c1 and so on."""
        key = (sample.path, repr(sample.options), *names)
        if key not in self._loaded_tables:
            self._loaded_tables[key] = self._load([sample.scan], names)
        return self._loaded_tables[key]

    def count_rows(self, sample: TableSample) -> int:
        return int(self.db.fetch_scalar(t"select count(*) from {self.load_columns(sample, ())}"))

    def is_readable(self, sample: TableSample) -> bool:
        """Whether the rows after the sampled ones can be read too."""
        try:
            self.count_rows(sample)
        except InputError as error:
            self.errors[sample.path] = error
            return False
        return True

    def count_values(self, sample: TableSample, name: str, limit: int) -> dict[str, int]:
        """Return the row count of the `limit` most frequent values of the column `name`."""
        table = self.load_columns(sample, [name])
        query = t"select c0, count(*) from {table} where c0 is not null group by c0 order by 2 desc, 1 limit {limit}"
        return dict(self.db.fetch_all(query))

    def measure_containment(self, sample: TableSample, other: TableSample) -> float:
        """Return the share of the distinct rows of `sample` that `other` has, by their common columns."""
        names = [each.name for each in sample.columns if each.kind != "binary" and other.find_column(each.name)]
        if not names:
            return 0
        own_rows, other_rows = self.load_columns(sample, names), self.load_columns(other, names)
        shared_count, row_count = self.db.fetch_one(t"""
            select (select count(*) from (from {own_rows} intersect from {other_rows})),
                   (select count(*) from (select distinct * from {own_rows}))""")
        return float(shared_count / max(row_count, 1))

    def _load(self, scans: Sequence[Scan], names: Sequence[str]) -> Fragment:
        table = self.db.engine.create_name("sample")
        columns = Columns(scans, "id")
        columns.load(self.db, table, {f"c{index}": columns.build_text_sql(name) for index, name in enumerate(names)})
        return t"{table:identifier}"

    def _is_known_name(self, name: str) -> bool:
        patterns = (column_names.LABEL, column_names.TIME, column_names.FOLD, column_names.PARTITION)
        if name in self.expected_names or column_names.has_id_suffix(name) or column_names.find_entity_noun(name):
            return True
        return any(column_names.match_name(pattern, name) for pattern in patterns)

    def _detect_and_read(self, path: str) -> TableSample:
        options = {name: value for name, value in self.options.items() if name != "columns"}
        if not self.open_file(path, options).is_text:
            options.pop("encoding", None)
        file = self.open_file(path, options)
        detection = detect_format(file)
        if detection is None:
            return self.read_with_options(path, options)
        format_name = options.get("format", detection.format.name)
        if format_name in DELIMITED_FORMATS:
            return self._read_delimited(file, options, detection)
        if format_name != file.format.name and not (file.format.name == "json" and format_name in ("jsonl", "coco")):
            options["format"] = format_name
        try:
            return self.read_with_options(path, options)
        except InputError:
            if format_name == "xlsx":
                return self.read_with_options(path, {**options, "sheet": 1})
            if format_name == "json":
                file = self.open_file(path, options)
                document = file.format.read_value(file, file.get_plain_path(self.db.engine))
                if isinstance(document, dict) and (key := next(filter(document.get, RECORD_KEYS), None)):
                    return self.read_with_options(path, {**options, "key": key})
            raise

    def _read_delimited(self, file: File, options: Options, detection: Detection) -> TableSample:
        path = file.name
        lines = [line.strip() for line in file.read_sample()[1] if line.strip()]
        if detection.delimiter == " " and lines[0].isidentifier():  # a heading above sentences of equal length
            detection = replace(detection, delimiter=None, has_header=True)
        first_cells = [cell.strip('" ') for cell in lines[0].split(detection.delimiter or "\0")]
        has_table_extension = path.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
        has_header = has_table_extension if detection.has_header is None else detection.has_header
        if "columns" in self.options:
            has_header = bool(detection.has_header) and first_cells[0] in self.options["columns"]
        elif set(map(normalize_column_name, first_cells)) & set(map(normalize_column_name, self.expected_names)):
            has_header = True
        if detection.delimiter is None:
            if has_header and (has_table_extension or detection.has_header):
                return self.read_with_options(path, options, first_cells if detection.has_header else ())
            if classify_values(lines) == "text":
                names = self.options.get("columns", ["text"])[:1]
                return self.read_with_options(path, {**options, "format": "tsv", "columns": names})
            entity = next(
                filter(None, map(column_names.find_entity_noun, column_names.split_words(file.path.name))), None
            )
            if (
                entity in column_names.ENTITY_NOUNS
                and 2 * len(set(lines)) < len(lines)
                and classify_values(lines) != "path"
            ):
                return self.read_with_options(path, {**options, "format": "tsv", "columns": [entity]})
            needs_format = file.format.name != "list" and any("," in line for line in lines)
            return self.read_with_options(path, {**options, "format": "list"} if needs_format else options)
        if file.format.name not in DELIMITED_FORMATS:
            options = {**options, "format": "csv"}
        delimited_options = {**options, "delimiter": detection.delimiter}
        if has_header:
            is_default = file.format.name == "csv" or (file.format.name, detection.delimiter) == ("tsv", "\t")
            return self.read_with_options(
                path, options if is_default and detection.delimiter != " " else delimited_options
            )
        names = list(self.options.get("columns", ()))
        names += [f"column_{number}" for number in range(len(names) + 1, (detection.field_count or 1) + 1)]
        sample = self.read_with_options(path, {**delimited_options, "columns": names})
        if "columns" in self.options:
            return sample
        return self.read_with_options(path, {**delimited_options, "columns": _infer_column_names(sample, names)})


def _infer_column_names(sample: TableSample, default_names: Sequence[str]) -> list[str]:
    """Name the columns of a file with no header after their values, or after a file name such as `utt2spk`."""
    file_name = sample.path.rpartition("/")[2].lower()
    mapping = re.match(r"[a-z]+2([a-z]+)", file_name)
    if mapping and len(default_names) == 2 and column_names.find_entity_noun(mapping[1]):
        return ["id", "speaker" if mapping[1] == "spk" else mapping[1]]
    stores_split = re.search(r"fold|split|partition", file_name) if len(default_names) == 2 else None
    has_one_partition = find_partition_word(file_name) not in (None, "eval")
    label_name = "label"
    if stores_split and not has_one_partition:
        label_name = "fold" if stores_split[0] == "fold" else "split"
    names: list[str] = []
    for index, default_name in enumerate(default_names):
        column = sample.find_column(default_name) or ColumnSample(default_name, (), "empty")
        name = default_name
        if column.kind in ("path", "text", "date"):
            name = column.kind
        elif column.values and all(value.casefold() in DEFAULT_ROLES for value in column.values):
            name = "split"
        elif index == 0 and column.is_key and 10 * column.distinct_count >= 9 * len(column.values):
            name = "id" if column.kind == "token" or len(default_names) == 2 else default_name
        elif index == len(default_names) - 1 and column.is_key and not column.is_mostly_distinct:
            name = label_name
        names.append(default_name if name in names else name)
    return names
