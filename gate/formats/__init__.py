"""File formats: any file as a `Scan`. format.py has the interface, and registry.py the list."""

from collections.abc import Collection
from dataclasses import replace

from gate.engine.database import Database
from gate.formats.files import File
from gate.formats.scan import Scan
from gate.formats.table_options import add_hive_columns, filter_rows, rename_columns


def scan_file(db: Database, file: File, expected_names: Collection[str]) -> Scan:
    """`expected_names` are the column names that the contract uses, which distinguish the header from a title."""
    file.skipped_records.clear()
    table = file.table
    for option in ("sheet", "key"):
        if getattr(table, option) is not None and option not in file.format.options:
            raise file.create_error(f"`{option}` has no effect on a file that is read as {file.format.name}")
    if table.rename or table.where:
        expected_names = {*expected_names, *dict(table.rename), *dict(table.where)}
    scan = file.format.scan(db, file, file.get_plain_path(db.engine), expected_names)
    if content_columns := file.format.content_columns:
        scan = scan.transform(lambda each: replace(each, content_columns=content_columns))
    return filter_rows(file, rename_columns(file, add_hive_columns(file, scan)))
