"""Excel workbooks. A sheet is written out as CSV, so that titles and blank rows are handled in one index."""

import csv
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
lazy import zipfile

lazy from python_calamine import CalamineError, CalamineWorkbook

from gate.engine.database import Database
from gate.formats.delimited import scan_delimited
from gate.formats.documents import format_value
from gate.formats.files import File
from gate.formats.format import Detection, Format, Sample
from gate.formats.scan import Scan
from gate.text.phrases import join_words, suggest_name

MAX_EMPTY_CELLS = 5_000_000  # the reader allocates the whole rectangle, however few cells are filled
MAX_CELLS_PER_FILLED = 50
CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Za-z]+)([0-9]{1,9})["'][^>]*(?<!/)>""")


class WorkbookFormat(Format):
    name = "xlsx"
    extensions = (".xlsx", ".xlsm")
    is_text = False
    options = ("sheet",)
    may_have_heading = True

    def detect(self, file: File, sample: Sample) -> Detection | None:
        is_workbook = sample.data.startswith(b"PK\x03\x04") and b"xl/" in sample.data
        return Detection(self) if is_workbook else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        """Scan the one sheet that has most of `expected_names`."""
        csv_file = replace(file, table=replace(file.table, format="csv", delimiter=","))
        sheets = dict(_convert_sheets_to_csv(file, path, db.engine.create_scratch_path))
        if not sheets:
            raise file.create_error("the sheet is empty")
        match_counts = []
        for sheet_path in sheets.values():
            scan = scan_delimited(db, replace(csv_file, skipped_records={}), sheet_path, expected_names)
            names = [name for name in expected_names if name != "id" or not scan.is_list]
            match_counts.append(sum(scan.find_column(name) is not None for name in names))
        if match_counts.count(max(match_counts)) > 1:
            raise file.create_error("several sheets could contain the table; name one with `sheet`")
        selected_path = sheets.pop(list(sheets)[match_counts.index(max(match_counts))])
        for sheet_name in sheets:
            file.report_skipped("sheet", sheet_name)
        return scan_delimited(db, csv_file, selected_path, expected_names)


def _convert_sheets_to_csv(file: File, path: Path, create_path: Callable[[], Path]) -> Iterator[tuple[str, Path]]:
    """Yield the name and a CSV copy of the sheet that the contract names or, by default, of each non-empty sheet."""
    try:
        _validate_sheet_sizes(file, path)
        with path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as workbook:
            for name in _select_sheet_names(file, workbook.sheet_names):
                rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
                if rows:
                    copy = create_path()
                    with copy.open("w", encoding="utf-8", newline="") as out:
                        writer = csv.writer(out, lineterminator="\n")
                        writer.writerows([format_value(cell).replace("\r", "") for cell in row] for row in rows)
                    yield name, copy
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise file.create_error(f"this is not a whole xlsx workbook: {error}") from None


def _select_sheet_names(file: File, names: list[str]) -> list[str]:
    sheet = file.table.sheet
    if sheet is None:
        return names
    if str(sheet) in names:
        return [str(sheet)]
    if isinstance(sheet, int) and 1 <= sheet <= len(names):
        return [names[sheet - 1]]
    raise file.create_error(
        f'there is no sheet "{sheet}"{suggest_name(str(sheet), names)} (it has {join_words(names)})'
    )


def _validate_sheet_sizes(file: File, path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        file.validate_archive_size(archive)
        for member in archive.infolist():
            if cells := CELL.findall(archive.read(member)):
                letters = max({column.upper() for column, _ in cells}, key=lambda column: (len(column), column))
                width = sum((letter - 64) * 26**index for index, letter in enumerate(reversed(letters[:5])))
                height = max(int(row) for _, row in cells)
                if width * height > MAX_EMPTY_CELLS + MAX_CELLS_PER_FILLED * len(cells):
                    raise file.create_error(
                        f"a sheet spans {height:,} rows by {width:,} columns, nearly all of them empty"
                    )
