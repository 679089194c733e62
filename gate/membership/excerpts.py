"""Read more columns of a few rows, without parsing the whole of their files again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from gate.engine.templates import Fragment
from gate.fields.columns import Columns, Selection
from gate.formats.scan import Scan
from gate.membership.ledger import Ledger

MAX_COPIED_ROWS = 20_000  # of one file; for more, DuckDB's pass over all rows is the quicker
BLOCK_BYTES = 1 << 16


def load_excerpt(ledger: Ledger, name: str, chosen: Fragment, selection: Selection) -> None:
    """Like `Ledger.load_columns`, for the rows whose `position` is in the table `chosen`."""
    rows = ledger.source
    starts = accumulate(rows.counts, initial=0)
    scans = [
        excerpt
        for scan, start, count in zip(rows.columns.scans, starts, rows.counts, strict=False)
        if (excerpt := _scan_excerpt(ledger, scan, chosen, start, count))
    ]
    columns = Columns(rows.columns.scans, rows.columns.id_column)
    select = selection(columns)  # of all files, which together decide each column's type
    columns.scans = scans
    columns.load(ledger.db, f"{name}_stored", select)
    ledger.db.execute(t"""
        create view {name:identifier} as select * exclude (rank)
        from (select rowid as rank, * from {name + "_stored":identifier})
        join (select position, row_number() over (order by position) - 1 as rank from {chosen}) using (rank)""")


def _scan_excerpt(ledger: Ledger, scan: Scan, chosen: Fragment, start: int, count: int) -> Scan | None:
    """Scan the file's chosen rows in order, or return None if it has none."""
    db = ledger.db
    numbers = t"(select position - {start} as n from {chosen} where n between 0 and {count - 1})"
    row_indices = [n for (n,) in db.fetch_all(t"from {numbers} order by n limit {MAX_COPIED_ROWS + 1}")]
    if not row_indices:
        return None
    if scan.stored_in:  # loading the ledger has already validated this scan
        scan = replace(scan, create_fallback_scan=None, build_non_row_sql=None)
    if scan.stored_in and scan.build_relation and len(row_indices) <= MAX_COPIED_ROWS:
        path, header_line_count = scan.stored_in
        lines, line_count = _read_lines(
            path, [*range(header_line_count), *(header_line_count + n for n in row_indices)]
        )
        if line_count == header_line_count + count:  # so no line is blank, and no value spans lines
            copy = ledger.engine.create_scratch_path()
            copy.write_bytes(b"".join(lines))
            return replace(scan, relation=scan.build_relation(copy))
    # A bit set and not a join, which could reorder the rows.
    bits = ledger.engine.create_name("chosen")
    db.execute(t"set variable {bits:identifier} = (select bitstring_agg(n, 0, {count - 1}) from {numbers})")
    is_chosen = t"get_bit(getvariable({bits}), cast(row_number() over () - 1 as integer)) = 1"
    return scan.transform(lambda each: replace(each, relation=t"(from {each.relation} qualify {is_chosen})"))


def _read_lines(path: Path, numbers: Sequence[int]) -> tuple[list[bytes], int]:
    """Return the lines with the ascending indices `numbers`, and the file's line count."""
    selected_lines: list[bytes] = []
    line_count = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES) + file.readline():
            line_end_count = len(block) - len(block.replace(b"\n", b""))  # three times as fast as `count`
            end = line_count + line_end_count + (not block.endswith(b"\n"))
            lines: list[bytes] = []
            while len(selected_lines) < len(numbers) and numbers[len(selected_lines)] < end:
                lines = lines or block.split(b"\n")
                selected_lines.append(lines[numbers[len(selected_lines)] - line_count] + b"\n")
            line_count = end
    return selected_lines, line_count
