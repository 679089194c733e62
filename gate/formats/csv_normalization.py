"""The fallback for delimited text that DuckDB cannot read directly: rewrite it as plain CSV, record by record."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from gate.formats.files import File, quote_record
from gate.formats.header import MAX_LINE_BYTES, Header
from gate.formats.margins import ColumnTotals, classify_last_record, may_end_in_totals
from gate.formats.scan import MERGE_CONFLICT, WRONG_ENCODING
from gate.formats.values import SPACES
from gate.text.phrases import format_count

CONFLICT_MARKER = "<<<<<<< "
BOM = "\ufeff"

type Record = tuple[int, list[str]]  # the number of its first line, and its cells


def normalize_csv(file: File, path: Path, header: Header, output_path: Path) -> int:
    """Write the rows to `output_path` as plain CSV, and return an upper bound on a record's size in bytes."""
    skipped_before = dict(file.skipped_records)
    try:
        with output_path.open("w", encoding="utf-8", newline="") as output:
            records = _read_records(file, path, header)
            if may_end_in_totals(path):
                records = _remove_totals(file, header, records)
            writer = csv.writer(output, lineterminator="\n")
            max_length = max((writer.writerow(cells) for _, cells in records), default=0)
    except _BadQuoteError as error:
        if header.dialect.delimiter not in "\t|":
            raise file.create_error(*error.args) from None
        file.skipped_records.clear()
        file.skipped_records.update(skipped_before)
        return normalize_csv(file, path, replace(header, dialect=replace(header.dialect, is_quoted=False)), output_path)
    return min(4 * int(max_length), output_path.stat().st_size) + 16


def _remove_totals(file: File, header: Header, records: Iterable[Record]) -> Iterator[Record]:
    columns = [ColumnTotals() for _ in header.names]
    last_record = None
    for record in records:
        if last_record:
            yield last_record
            for column, cell in zip(columns, last_record[1], strict=True):
                column.add_cell(cell)
        last_record = record
    if last_record is None:
        return
    line, cells = last_record
    text = header.dialect.delimiter.join(cells)
    match classify_last_record(cells, columns):
        case "row":
            yield last_record
        case "totals":
            file.report_skipped("totals", text, line)
        case "ambiguous":
            cause = f"{quote_record(text)} is either a row or the sum of the rows above it"
            raise file.create_error(f"{cause}; remove it or, if it is a row, move it up", line)


class _BadQuoteError(Exception):
    pass


def _read_records(file: File, path: Path, header: Header) -> Iterator[Record]:
    """Yield each row at the header's width. Empty rows and the repeated headers of joined files are skipped_before."""
    width, delimiter = len(header.names), header.dialect.delimiter
    is_pandas_series = width == 1 and header.names[0].isdigit()  # whose heading, 0, is also a position
    has_header = (header.lines > 0 or file.table.columns is not None) and not is_pandas_series
    header_cells = _normalize_cells(header.cells or header.names) if has_header else []
    sorted_header = sorted(header_cells)
    reader = header.dialect.reader(_decode_lines(file, path, header.lines), strict=True)
    line = header.lines + 1
    try:
        for cells in reader:
            content = "".join(cells)
            if not content.strip(SPACES):
                if len(cells) > 1 or cells == [""]:
                    file.report_skipped("empty row", delimiter.join(cells), line)
            elif header_cells and header_cells[-1] in content and sorted(_normalize_cells(cells)) == sorted_header:
                text = delimiter.join(cells).removeprefix(BOM)
                if _normalize_cells(cells) != header_cells:
                    cause = f"{quote_record(text)} repeats the header in another order"
                    raise file.create_error(f"{cause}; name the joined files separately", line)
                file.report_skipped("repeated header", text, line)
            elif len(cells) == 1 and content.startswith(CONFLICT_MARKER) and "\n" not in content:
                raise file.create_error(MERGE_CONFLICT, line)
            elif len(cells) > width and "".join(cells[width:]).strip(SPACES):
                mismatch = f"this line has {format_count(len(cells), 'field')} where the table has {width:,}"
                advice = "put a value that contains the delimiter in double quotes"
                raise file.create_error(f"{mismatch}: {quote_record(delimiter.join(cells))}; {advice}", line)
            else:
                yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
            line = header.lines + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise file.create_error(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB", line) from None
        record = quote_record(read_line(path, line))
        raise _BadQuoteError(f"a double quote that opens a value in {record} is never properly closed", line) from None


def _normalize_cells(cells: Iterable[str]) -> list[str]:
    """A byte-order mark inside a joined file hides the first cell's opening quote from the parser."""
    return [value for cell in cells if (value := cell.strip(SPACES + '"'))]


def read_line(path: Path, line_number: int) -> str:
    with path.open("rb") as stream:
        return next(islice(stream, line_number - 1, None), b"").decode(errors="replace")


def _decode_lines(file: File, path: Path, skipped: int) -> Iterator[str]:
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            try:
                if number > skipped:
                    yield line.decode()
            except UnicodeDecodeError:
                raise file.create_error(WRONG_ENCODING, number) from None
