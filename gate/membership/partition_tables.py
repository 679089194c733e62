"""Scan the per-partition files of `membership.files`, using each file as evidence for the others' headers."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from gate.fields.references import get_id_column
from gate.formats.delimited import read_first_entries
from gate.formats.files import File
from gate.formats.scan import Scan, is_id_heading, normalize_column_name
from gate.membership.inputs import Inputs

CONTENT_HEADINGS = ("text", "sentence")


def scan_partition_tables(inputs: Inputs, files: Sequence[File], entry_names: Collection[str]) -> list[Scan]:
    contract = inputs.contract
    scans = [inputs.scan(file, entry_names) for file in files]

    table_columns = {column.name for scan in scans if not _is_unnamed_list(scan) for column in scan.named_columns}
    shared_heading = _find_shared_heading(inputs, files, scans)
    headings = table_columns | shared_heading
    if headings:
        for index, file in enumerate(files):
            if _is_unnamed_list(scans[index]) and file.format.may_have_heading:
                scans[index] = inputs.scan(file, {*entry_names, *headings})
    inputs.validate_headers(files, scans, entry_names, always_report=bool(shared_heading))

    has_id_source = contract.source or contract.rows.id or shared_heading
    if files and not has_id_source and _are_content_tables(inputs, files, scans):
        return [scan.transform(lambda each: replace(each, is_list=False)) for scan in scans]
    return scans


def _is_unnamed_list(scan: Scan) -> bool:
    return scan.is_list and scan.stored_in is not None and scan.header_record is None and scan.columns[0].name == "id"


def _find_shared_heading(inputs: Inputs, files: Sequence[File], scans: Sequence[Scan]) -> set[str]:
    """Return the word that starts every list, if it has no digit and every other sampled entry has one."""
    if inputs.contract.source or len({file.name for file in files}) < 2 or not all(map(_is_unnamed_list, scans)):
        return set()
    first_entries = set()
    for scan in scans:
        entries = read_first_entries(scan)
        has_digits = [any(map(str.isdigit, entry)) for entry in entries]
        if (
            len(entries) < 2
            or has_digits[0]
            or not all(has_digits[1:])
            or not normalize_column_name(entries[0]).isalpha()
        ):
            return set()
        first_entries.add(entries[0])
    return first_entries if len(first_entries) == 1 else set()


def _are_content_tables(inputs: Inputs, files: Sequence[File], scans: Sequence[Scan]) -> bool:
    """Whether the files share one named column that is content, such as `prompt`, and so may repeat a value."""
    contract = inputs.contract
    if any(part.column in (None, get_id_column(contract)) for level in contract.levels for part in level.field):
        return False
    names = {column.name for scan in scans for column in scan.named_columns}
    if len(names) > 1 or any(file.format.is_bare_list for file in files):
        return False
    (name,) = names
    return normalize_column_name(name) in CONTENT_HEADINGS or not (is_id_heading(name) or name.isdigit())
