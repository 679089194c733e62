"""JSON records, in an array or one per line, read by DuckDB."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import duckdb

from gate.contract.text import read_text
from gate.contract.tree import parse_json
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.formats.files import contains, matches_pattern
from gate.formats.scan import MAX_COLUMNS, Column, Scan
from gate.formats.values import build_strip_point_zero_sql

MAX_DOCUMENT_BYTES = 1 << 30
MAX_RECORD_BYTES = 16 << 20  # in an array
MAX_RECORD_LINE_BYTES = 256 << 20
SAMPLE_RECORDS = 2048
MAX_SEARCHED_KEYS = 16
IS_RECORD = t"""case when prefix(json, '{{') and list_unique(json_keys(json)) = len(json_keys(json)) then true
    else error('this record is not an object, or gives a key twice: ' || left(json, 80)) end"""

type RecordLayout = Literal["array", "newline_delimited"]


def scan_records(db: Database, display_path: str, path: Path, layout: RecordLayout, *, use_sample: bool = True) -> Scan:
    """With `use_sample`, the first records give the columns and their types, and the fallback scan reads them all."""
    record_limit = MAX_RECORD_BYTES if layout == "array" else _estimate_max_line_bytes(path)
    max_object_size = max(min(path.stat().st_size, record_limit), 1 << 20)
    arguments = t"""{path}, format = {layout}, compression = 'uncompressed', hive_partitioning = false,
        maximum_object_size = {max_object_size}"""
    objects = t"read_json_objects({arguments})"

    def fetch_all(query: Fragment) -> list[tuple[str, bool, bool]]:
        try:
            return db.fetch_all(query)
        except duckdb.InvalidInputException:
            too_large = InputError(display_path, f"a record is larger than the limit of {record_limit >> 20} MiB")
            raise locate_syntax_error(display_path, path, layout) or too_large from None

    keys = fetch_all(_build_keys_sql(t"(from {objects} limit {SAMPLE_RECORDS})" if use_sample else objects))
    if not keys:
        return Scan(display_path, objects, (Column("id", t"nullif(json ->> '$', '{{}}')"),), is_list=True)
    keys = [key for key in keys if key[0]]
    has_mixed_types = any(has_text and has_other for _, has_text, has_other in keys)
    differ_in_case = len({key.lower() for key, *_ in keys}) < len(keys)
    if has_mixed_types or differ_in_case or not use_sample or contains(path, b"NaN"):
        relation = t"(from {objects} where {IS_RECORD})"
        columns = tuple(Column(key, build_member_sql(key)) for key, *_ in keys)
    else:
        types = [t"{key}: {'VARCHAR' if has_text else 'JSON'}" for key, has_text, _ in keys]
        relation = t"read_json({arguments}, records = true, columns = {{{types}}})"
        columns = tuple(Column(key, _build_typed_member_sql(key, is_text=has_text)) for key, has_text, _ in keys)
    scan = Scan(display_path, relation, columns, is_list=len(columns) == 1)
    if not use_sample:
        return scan

    @cache
    def create_fallback_scan() -> Scan:
        return scan_records(db, display_path, path, layout, use_sample=False)

    def scan_all_columns() -> Scan:
        known_keys = {"", *(column.name for column in columns)}
        if _may_have_other_keys(path, known_keys):
            all_keys = fetch_all(
                t"select distinct unnest(keys) from (select distinct json_keys(json) keys from {objects})"
            )
            if any(key not in known_keys for key, *_ in all_keys):
                return create_fallback_scan()
        return replace(scan, create_fallback_scan=create_fallback_scan)

    return replace(scan, create_fallback_scan=create_fallback_scan, scan_all_columns=scan_all_columns)


def _estimate_max_line_bytes(path: Path) -> int:
    """Return an upper bound from a few probes, because DuckDB's buffers are twice its limit for a record."""
    probe_interval = MAX_RECORD_BYTES // 2
    max_bytes = MAX_RECORD_BYTES
    with path.open("rb") as file:
        while remainder := file.readline(MAX_RECORD_LINE_BYTES):
            max_bytes = max(max_bytes, probe_interval + len(remainder))
            file.seek(probe_interval, 1)
    return min(max_bytes, MAX_RECORD_LINE_BYTES)


def _build_keys_sql(objects: Fragment) -> Fragment:
    """Build a query for each key, whether it has a string value, and whether it has a value of another type."""
    return t"""
        select key, bool_or(prefix(value, '"')), bool_or(not prefix(value, '"') and value <> 'null')
        from (select unnest(keys) as key, unnest(members)::varchar as value, generate_subscripts(keys, 1) as index
              from (select json_keys(json) as keys, json_extract(json, '$.*') as members
                    from {objects} where prefix(json, '{{')))
        group by key order by min(index), key limit {MAX_COLUMNS}"""


def _may_have_other_keys(path: Path, known_keys: Collection[str]) -> bool:
    """Search for a colon that can end a key and follows none of `known_keys`. This is faster than parsing."""
    if len(known_keys) > MAX_SEARCHED_KEYS:
        return True
    spellings = (re.escape(json.dumps(key).encode()) for key in known_keys if key)
    return matches_pattern(path, b":" + b"".join(b"(?<!%s:)" % key for key in spellings) + rb'(?<=["\s]:)')


def _build_typed_member_sql(key: str, *, is_text: bool) -> Fragment:
    """Read a member whose sampled values had one type. A later value of another type must give the same result."""
    value = t"{key:identifier}"
    if is_text:  # VARCHAR does not distinguish "7.0" from 7.0, so the error selects the fallback scan
        return t"if(suffix({value}, '.0') and try_cast({value} as double) is not null, error('number'), {value})"
    text = t"cast({value} as varchar)"
    return t"""if(prefix({text}, '"'), {value} ->> '$', {build_strip_point_zero_sql(text)})"""


def build_member_sql(key: str) -> Fragment:
    """Read `key` of the column `json`, with the type that it has in each record. NaN is Python's missing value."""
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")
    text = t"(json ->> {pointer})"
    number = t"nullif({build_strip_point_zero_sql(text)}, 'NaN')"
    return t"if(json_type(json, {pointer}) = 'DOUBLE', {number}, {text})"


def locate_syntax_error(display_path: str, path: Path, layout: RecordLayout) -> InputError | None:
    """Parse the file again in Python, whose parser reports the location of an error."""
    text = read_text(path, display_path, MAX_DOCUMENT_BYTES)
    for line_index, value in enumerate([text] if layout == "array" else text.split("\n")):
        try:
            if value.strip():
                json.dumps(parse_json(value, display_path), ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            cause = f"a string contains the unpaired surrogate {error.object[error.start]!a}; remove it"
            return InputError(display_path, cause, None if layout == "array" else line_index + 1)
        except InputError as error:
            return InputError(display_path, error.cause, line_index + (error.line or 1))
    return None
