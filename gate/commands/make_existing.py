"""Verify that a file which `make` is about to replace contains a membership and nothing else."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from gate.commands.protection import is_row_file, list_non_membership_inputs, matches_any_pattern
from gate.contract.model import DEFAULT_ROLES, Contract
from gate.contract.read import read_artifact
from gate.fields.columns import Columns
from gate.formats import scan_file
from gate.formats.files import File
from gate.formats.format import Document
from gate.formats.scan import Scan, normalize_column_name
from gate.membership.ledger import Ledger
from gate.text.phrases import join_words

FIELD_SEPARATOR = re.compile(r"[\s,;|:=]")
MAX_RECORD_FIELDS = 50  # a longer nested array is a batch of entries, as the YAML reader returns them
ADVICE = "name another file in the contract, or move this one away"


def validate_replaceable(contract: Contract, ledger: Ledger, file: File, document: Document, known: set[str]) -> None:
    """Raise if writing `document` to `file` would lose data. `known` has every entry that names a source row."""
    is_input = matches_any_pattern(file.path, contract.paths, list_non_membership_inputs(contract))
    if is_input or is_row_file(file.path, ledger):
        raise file.create_error("the contract also uses this file for something else, so `make` will not write to it")
    if not file.path.is_file() or not file.path.stat().st_size:
        return
    names, entries = _read_contents(ledger, file, document)
    expected_names = {
        "id",
        *document.parts[0],
        *dict(file.table.rename),
        *(table.key or "id" for table in contract.list_tables()),
    }
    if document.shape == "lists" and not contract.partitions:
        expected_names.update(DEFAULT_ROLES)
    expected_names = set(map(normalize_column_name, expected_names))
    if other_names := [name for name in names if normalize_column_name(name) not in expected_names]:
        raise file.create_error(f"it also contains {join_words(other_names[:5])}, which `make` would destroy; {ADVICE}")
    if entry := _find_entry_with_extra_fields(entries, known):
        raise file.create_error(
            f'"{entry[:80]}" is more than a membership entry, and `make` would destroy it; {ADVICE}'
        )
    if entries and known.isdisjoint(entries) and not _is_recorded(contract, file):
        raise file.create_error(
            f'no entry, such as "{entries[0][:80]}", names a source row, so it is not replaced; {ADVICE}'
        )


def _find_entry_with_extra_fields(entries: list[str], known: Collection[str]) -> str | None:
    """Find a line such as `a.jpg 3`. The id of a row that has left the source is unknown too, but is one field."""
    candidates = [entry for entry in entries if entry not in known and FIELD_SEPARATOR.search(entry)]
    if not candidates:
        return None
    separators_in_ids = set(FIELD_SEPARATOR.findall("".join(known)))
    for entry in candidates:
        for separator in FIELD_SEPARATOR.finditer(entry):
            is_beside_id = entry[: separator.start()] in known or entry[separator.end() :] in known
            if is_beside_id or separator[0] not in separators_in_ids:
                return entry
    return None


def _is_recorded(contract: Contract, file: File) -> bool:
    artifact = read_artifact(contract)
    return artifact is not None and artifact.digests.get(file.name) == file.compute_digest()


def _read_contents(ledger: Ledger, file: File, document: Document) -> tuple[list[str], list[str]]:
    """Return the column names or keys in `file`, and its entries as text."""
    if file.format.is_one_value:
        value = file.format.read_value(file, file.get_plain_path(ledger.engine))
        return list(dict.fromkeys(_iterate_keys(value))), list(_iterate_entries(value))
    scan = scan_file(ledger.db, file, document.parts[0])
    if "title" in file.skipped_records:
        raise file.create_error(f"it has text above its header, which `make` would destroy; {ADVICE}")
    for column in scan.columns:
        if column not in scan.named_columns and not all(map(str.isdigit, _read_column(ledger, scan, column.name))):
            raise file.create_error(f"it has an unnamed column of text, which `make` would destroy; {ADVICE}")
    if len(scan.named_columns) > 1:
        return [column.name for column in scan.named_columns], []
    return [], _read_column(ledger, scan, scan.named_columns[0].name)


def _read_column(ledger: Ledger, scan: Scan, name: str) -> list[str]:
    table = ledger.engine.create_name("existing")
    columns = Columns([scan], "id")
    columns.load(ledger.db, table, {"entry": columns.build_text_sql(name)})
    return [entry for (entry,) in ledger.db.fetch_all(t"select entry from {table:identifier} where entry is not null")]


def _iterate_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            if isinstance(member, dict | list):
                yield from _iterate_keys(member)


def _iterate_entries(value: Any) -> Iterator[str]:
    """Yield the scalars. A short nested array, such as `["a.jpg", 3]`, is one entry with several fields."""
    if isinstance(value, dict):
        for member in value.values():
            yield from _iterate_entries(member)
    elif isinstance(value, list):
        for member in value:
            if isinstance(member, list | tuple) and len(member) <= MAX_RECORD_FIELDS:
                yield ", ".join(map(str, member))
            else:
                yield from _iterate_entries(member)
    else:
        yield str(value)
