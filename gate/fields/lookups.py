"""Load the second table of each `lookup` in a contract."""

import json
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Protocol

from gate.contract.fields import Field, FieldPart, Lookup, list_lookups
from gate.contract.model import Contract
from gate.contract.tables import Tables
from gate.engine.database import Database
from gate.errors import InputError
from gate.fields.canonical import build_canonical_sql
from gate.fields.columns import Columns
from gate.fields.expressions import FieldCompiler
from gate.fields.lookup_sql import build_key_sql, get_table_name
from gate.fields.nested import build_items_sql
from gate.fields.references import list_field_columns
from gate.formats.documents import format_value, read_document
from gate.formats.files import File
from gate.formats.scan import Column, Scan, scan_values


class InputFiles(Protocol):
    """Opens the files of an audit, and records their digests and row counts."""

    def open_files(self, tables: Tables, /) -> list[File]: ...
    def scan_tables(self, tables: Tables, extra_names: Collection[str], /) -> list[Scan]: ...
    def record_row_counts(self, scans: Sequence[Scan], counts: Sequence[int], /) -> None: ...


def create_lookup_tables(db: Database, contract: Contract, inputs: InputFiles) -> None:
    """Call this before a field of `contract` is loaded into `db`."""
    for lookup in list_lookups(contract):
        if lookup.key and lookup.value:
            key, value = lookup.key, lookup.value
            scans = inputs.scan_tables(lookup.table, list_field_columns(key + value))
        else:
            key, value = (FieldPart("key"),), (FieldPart("value"),)
            scans = [_scan_object(db, file) for file in inputs.open_files(lookup.table)]
        columns = Columns(scans, "id")
        counts = _create_lookup_table(db, lookup, columns, key, value)
        inputs.record_row_counts(columns.scans, counts)


def _scan_object(db: Database, file: File) -> Scan:
    """Return the members of a JSON or YAML object as the columns `key` and `value`."""
    document = None
    if file.format.stores_members and file.is_text:
        document = read_document(file, file.get_plain_path(db.engine))
    if not isinstance(document, dict):
        raise file.create_error(
            "this is not a JSON object of key to value; name its columns in lookup.key and lookup.value"
        )
    keys = scan_values(db, file.display_path, list(map(_format_member, document))).relation
    values = scan_values(db, file.display_path, list(map(_format_member, document.values()))).relation
    relation = t"""(select keys.entry as key, "values".entry as value
                    from {keys} as keys positional join {values} as "values")"""
    return Scan(file.display_path, relation, (Column("key", t"key"), Column("value", t"value")))


def _format_member(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return format_value(value)


def _create_lookup_table(db: Database, lookup: Lookup, columns: Columns, key: Field, value: Field) -> list[int]:
    """Return the row count of each file. A row whose key is a list has each of those keys."""
    columns.validate_paths(db, [key, value])
    stored, entries = db.engine.create_name("lookup_rows"), db.engine.create_name("lookup_entries")
    keys = FieldCompiler(columns, expands_lists=True).compile_field(key).build_items_sql()
    counts = columns.load(db, stored, {"keys": keys, "value": columns.build_field_sql(value)})
    db.execute(t"""
        create view {entries:identifier} as select position, {build_key_sql(lookup, t"spelling")} as key, value
        from (select rowid as position, unnest(keys) as spelling, value from {stored:identifier})
        where spelling is not null and value is not null""")
    table = get_table_name(lookup)
    key_count = db.fetch_scalar(t"""create table {table:identifier} as
        select key, value, {build_items_sql(t"value")} as items, is_ambiguous
        from (select key, min(value) as value, min(value) <> max(value) as is_ambiguous
              from {entries:identifier} group by key)""")
    if not key_count:
        raise InputError(columns.scans[0].display_path, "the lookup table has no row with a key and a value")
    if db.fetch_scalar(t"select bool_or(is_ambiguous) from {table:identifier}"):
        _validate_unique_values(db, entries, columns.scans, counts)
    db.execute(t"drop view {entries:identifier}; drop table {stored:identifier}")
    return counts


def _validate_unique_values(db: Database, entries: str, scans: Sequence[Scan], counts: Sequence[int]) -> None:
    conflicts = db.fetch_all(t"""
        select position, key, first_value, value from (
            select *, first(value) over by_key as first_value, first(canonical) over by_key as first_canonical
            from (select *, {build_canonical_sql(t"value", "exact")} as canonical from {entries:identifier})
            window by_key as (partition by key order by position))
        where canonical <> first_canonical order by position limit 1""")
    for position, key, first, second in conflicts:
        for scan, count, end in zip(scans, counts, accumulate(counts), strict=True):
            if position < end:
                cause = f'the lookup key "{key[:60]}" has two values, "{first[:60]}" and "{second[:60]}"; keep one'
                raise InputError(scan.display_path, f"row {position - (end - count) + 1:,}: {cause}")
