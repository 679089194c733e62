"""JSON, JSON Lines and YAML: arrays of ids, and arrays of records."""

import json
import math
import re
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from gate.contract.text import read_text
from gate.contract.tree import MAX_DEPTH, parse_json, parse_scalar, parse_yaml
from gate.engine.database import Database
from gate.errors import InputError
from gate.formats.coco import scan_if_coco
from gate.formats.files import File, quote_record
from gate.formats.format import (
    Detection,
    Document,
    DocumentShape,
    Format,
    Sample,
    convert_integer_columns,
    iterate_records,
)
from gate.formats.json_records import MAX_DOCUMENT_BYTES, SAMPLE_RECORDS, scan_records
from gate.formats.scan import UNNAMED, Scan, normalize_column_name, scan_values
from gate.text.phrases import join_words, suggest_name

RECORD_ARRAY = re.compile(rb"\s*\[\s*\{")
RECORD_LINES = re.compile(rb"\s*\{.*\}[ \t]*\n\s*\{")
# Consecutive list items that need no YAML parser: `- name` or `- 'name'`, with no space or dot-zero in the name.
PLAIN_ITEMS = re.compile(r"^( *- )(?:(?:\w[\w./-]*+(?<!\.0)|'[\w./-]++')\n(?:\1(?=[\w'])|(?!\1))){100,}+", re.MULTILINE)


class DocumentFormat(Format):
    """A format whose file is one nested value."""

    options = ("key",)
    writable_shapes: tuple[DocumentShape, ...] = ("list", "lists", "table")
    stores_splits = True
    stores_members = True
    is_one_value = True

    def serialize(self, value: Any) -> str:
        raise NotImplementedError

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        document = read_document(file, path)
        if isinstance(document, dict):
            document = _extract_records(file, document, set(map(normalize_column_name, expected_names)))
        if not isinstance(document, list):
            raise file.create_error("it must contain an array of ids or of records")
        return scan_array(db, file.display_path, document)

    def read_members(self, file: File, path: Path, is_expected: Callable[[str], bool]) -> Any:
        return read_document(file, path)

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        file, document = documents[-1]
        if file.table.key:
            value = {each.table.key: _convert_to_value(member) for each, member in documents if each.table.key}
        else:
            value = _convert_to_value(document)
        return file.encode_text(self.serialize(value))


class JsonFormat(DocumentFormat):
    name = "json"
    extensions: tuple[str, ...] = (".json",)

    def detect(self, file: File, sample: Sample) -> Detection | None:
        is_json = re.match(r'\s*(\[\s*([\[{"\]]|-?[\d.]+\s*[,\]])|\{\s*["}])', "".join(sample.lines[:20]))
        return Detection(self) if is_json else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        if file.table.key:
            return super().scan(db, file, path, expected_names)
        start = _read_start(path)
        if RECORD_ARRAY.match(start):
            return scan_records(db, file.display_path, path, "array")
        if self.has_record_lines(start):
            return scan_records(db, file.display_path, path, "newline_delimited")
        return scan_if_coco(db, file, path) or super().scan(db, file, path, expected_names)

    def has_record_lines(self, start: bytes) -> bool:
        return RECORD_LINES.match(start) is not None

    def read_value(self, file: File, path: Path) -> Any:
        return parse_json(read_text(path, file.display_path, MAX_DOCUMENT_BYTES), file.display_path)

    def serialize(self, value: Any) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


class JsonLinesFormat(JsonFormat):
    name = "jsonl"
    extensions = (".jsonl", ".ndjson")
    writable_shapes = ("list", "table")
    stores_columns = True
    stores_splits = False
    stores_members = False
    is_one_value = False

    def detect(self, file: File, sample: Sample) -> Detection | None:
        return Detection(self) if RECORD_LINES.match("".join(sample.lines[:20]).encode()) else None

    def has_record_lines(self, start: bytes) -> bool:
        return True

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        file, document = documents[-1]
        records = iterate_records(convert_integer_columns(document.parts[0]))
        return file.encode_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


class YamlFormat(DocumentFormat):
    name = "yaml"
    extensions = (".yaml", ".yml")

    def detect(self, file: File, sample: Sample) -> Detection | None:
        """Almost any text is valid YAML, so the extension decides."""
        return Detection(self) if sample.lines and file.format is self else None

    def read_value(self, file: File, path: Path) -> Any:
        return _parse_yaml_data(read_text(path, file.display_path, MAX_DOCUMENT_BYTES), file.display_path)

    def serialize(self, value: Any) -> str:
        """Strings are always quoted, because YAML 1.1 and 1.2 differ on which plain scalars are strings."""

        class Dumper(yaml.CSafeDumper):
            pass

        Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "'"))
        return yaml.dump(value, Dumper=Dumper, sort_keys=False, allow_unicode=True)


def _read_start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4096)


def _convert_to_value(document: Document) -> Any:
    parts = list(map(convert_integer_columns, document.parts))
    if document.shape == "lists":
        return parts if len(parts) > 1 else parts[0]
    if document.shape == "table":
        return list(iterate_records(parts[0]))
    return next(iter(parts[0].values()))


def read_document(file: File, path: Path) -> Any:
    """Return the value of a JSON or YAML file, or its member `key`."""
    document = file.format.read_value(file, path)
    if (key := file.table.key) is None:
        return document
    members = document if isinstance(document, dict) else {}
    if key not in members:
        raise file.create_error(f'there is no member "{key}"{suggest_name(key, members)}')
    return members[key]


def scan_array(db: Database, display_path: str, items: list[Any]) -> Scan:
    """Scan an array of ids or of records. Nested arrays are flattened."""
    for _ in range(MAX_DEPTH):
        item_types = set(map(type, items))
        if list not in item_types:
            break
        validate_nested_lists(display_path, items)
        items = list(chain.from_iterable(item if isinstance(item, list) else [item] for item in items))
    else:
        raise InputError(display_path, f"the nesting is deeper than the limit of {MAX_DEPTH} levels")
    if item_types == {dict}:
        records = db.engine.create_scratch_path()
        records.write_text(json.dumps(items))
        return scan_records(db, display_path, records, "array")
    if dict in item_types:
        raise InputError(display_path, "an array mixes records with plain entries")
    if item_types <= {str, int}:
        return scan_values(db, display_path, items if item_types == {str} else list(map(str, items)))
    if bool in item_types:
        raise InputError(display_path, "a list contains true or false where ids or positions are expected")
    return scan_values(db, display_path, list(map(format_value, items)))


def validate_nested_lists(display_path: str, items: list[Any]) -> None:
    """Reject arrays that are records, such as `[path, label]`. Joining them would make each field an id."""
    sample = items[:SAMPLE_RECORDS]
    if not sample or not all(isinstance(item, list) and len(item) == len(sample[0]) > 1 for item in sample):
        return
    columns = list(zip(*sample, strict=True))
    if any(isinstance(value, list | dict) for column in columns for value in column):
        return
    shapes = [{_classify_value(value) for value in column} for column in columns]
    differ_in_shape = len(sample) > 1 and any(shapes[0].isdisjoint(other) for other in shapes)
    if differ_in_shape or any(len(set(column)) < len(column) for column in columns):
        record = quote_record(json.dumps(sample[0], ensure_ascii=False, default=str))
        cause = f"its entries are records of {len(columns):,} unnamed fields, such as {record}"
        raise InputError(display_path, f"{cause}; save only the ids, or save each record with named fields")


def _classify_value(value: object) -> tuple[type, bool, bool]:
    """Return the type of `value`, whether it has a letter, and whether it looks like a path or a sentence."""
    text = str(value)
    return type(value), any(map(str.isalpha, text)), any(character in text for character in "./ ")


def format_value(value: object) -> str:
    """Return the text by which `value` is compared."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value)) if value.is_integer() else repr(value)
    return str(value)


def _extract_records(file: File, document: dict[str, Any], expected_names: set[str]) -> Any:
    """Return the one list in an object, or the records of a table in one of the layouts that pandas writes."""
    lists = [name for name, member in document.items() if isinstance(member, list)]
    members = list(document.values())
    if set(lists) - {"index"} == {"columns", "data"} and _is_split_orient(document["columns"], document["data"]):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    if len(lists) == 1:
        for name, member in document.items():
            if isinstance(member, dict):
                file.report_skipped("member", name)
        return document[lists[0]]
    if members and all(isinstance(member, dict) for member in members):
        if _is_keyed_by_row(file, document, expected_names):
            return [{UNNAMED: key, **member} for key, member in document.items()]
        row_keys = dict.fromkeys(chain.from_iterable(members))
        if all(len(column) == len(row_keys) for column in members):
            return [{name: column[row] for name, column in document.items()} for row in row_keys]
    is_rectangle = len(lists) == len(members) and len(set(map(len, members))) == 1
    if is_rectangle and not expected_names.isdisjoint(map(normalize_column_name, lists)):
        return [dict(zip(lists, row, strict=True)) for row in zip(*members, strict=True)]
    choice = f": {join_words(lists[:10], 'or')}" if lists else ""
    raise file.create_error(f"it contains an object; set `key` to the member that has the records{choice}")


def _is_split_orient(column_names: list[Any], rows: list[Any]) -> bool:
    """Whether these are the members `columns` and `data` of pandas' `orient="split"`."""
    column_count = len(set(map(str, column_names)))
    return column_count == len(column_names) and all(isinstance(row, list) and len(row) == column_count for row in rows)


def _is_keyed_by_row(file: File, document: dict[str, dict[str, Any]], expected_names: set[str]) -> bool:
    """Whether an object of objects is `{row: {column: value}}`, and not `{column: {row: value}}`."""
    inner_keys = dict.fromkeys(chain.from_iterable(document.values()))
    outer_count, inner_count = (
        len(expected_names.intersection(map(normalize_column_name, keys))) for keys in (document, inner_keys)
    )
    if outer_count != inner_count:
        return inner_count > outer_count
    for index_pattern in (r"-?\d+", r".*\d.*"):
        if all(re.fullmatch(index_pattern, key) for key in inner_keys):
            return False
        if all(re.fullmatch(index_pattern, key) for key in document):
            return True
    if outer_count:
        return False
    cause = f"its member {quote_record(next(iter(document)))} could be a row or a column"
    raise file.create_error(f"{cause}; save an array of records, or set `key` to the member that has the records")


def _parse_yaml_data(text: str, display_path: str) -> Any:
    """Ids stay as typed. A long run of plain items reaches the parser as one scalar, which is ten times as fast."""

    def join_items(run: re.Match[str]) -> str:
        body, _, next_item_start = run[0].rpartition("\n")
        entries = body.replace("'", "").split()[1::2]
        return f"{run[1]}!run {' '.join(entries)}" + "\n" * len(entries) + next_item_start

    def parse_entry(event: yaml.ScalarEvent) -> Any:
        if event.tag == "!run":
            return event.value.split()
        value = parse_scalar(event)
        return value if not event.value or (isinstance(value, float) and event.value.endswith(".0")) else event.value

    return parse_yaml(PLAIN_ITEMS.sub(join_items, text), display_path, scalar=parse_entry).value
