"""Infer the delimiter and the presence of a header from content alone, for a file that no contract describes yet."""

import re
from collections import Counter
from collections.abc import Sequence

from gate.formats.header import detect_dialect
from gate.formats.margins import parse_number
from gate.formats.scan import is_id_heading

SAMPLE_LINES = 200
MAX_HEADING_LENGTH = 60
MIN_REGULAR_SHARE = 0.9
MAX_TITLE_LINES = 3
FILE_NAME = re.compile(r".*\.[A-Za-z]\w{1,4}")
COMMON_HEADINGS = re.compile(r"(?i)label|class|target|split|fold|partition|question|answer|prompt|time(stamp)?|date")


def detect_delimiter(sample_lines: Sequence[str]) -> tuple[str, list[list[str]]] | None:
    """Return the delimiter that splits the lines into equally many fields, and the records below any title."""
    lines = [line for line in sample_lines[:SAMPLE_LINES] if line.strip()]
    for delimiter in "\t,;| ":
        records = list(detect_dialect(lines, delimiter).reader(lines))
        width_counts = Counter(map(len, records))
        width = max(width_counts, key=lambda each: (width_counts[each], each), default=1)
        title_count = next(
            (index for index, record in enumerate(records) if len(record) >= width - 1 and len(record) > 1), 0
        )
        records = records[title_count:]
        if width < 2 or title_count > MAX_TITLE_LINES:
            continue
        if delimiter == " ":
            is_regular = title_count <= 1 and width_counts[width] == len(records) and not _is_spaced_name(records)
        else:  # R's header and a line that the sample cuts off can differ
            is_regular = width_counts[width] >= MIN_REGULAR_SHARE * (len(records) - (len(records) > 2))
        if is_regular:
            return delimiter, records
    return None


def _is_spaced_name(records: Sequence[Sequence[str]]) -> bool:
    """Whether each line is one file name that contains spaces, such as `my photo.jpg`."""
    ends_in_file_name = all(FILE_NAME.fullmatch(cells[-1]) and not FILE_NAME.fullmatch(cells[0]) for cells in records)
    return ends_in_file_name and not all("/" in cells[-1] for cells in records)


def starts_with_header(records: Sequence[Sequence[str]]) -> bool | None:
    """Whether the first record differs from the others as a header does; None if nothing shows either."""
    first, *rows = records
    if len(first) > 1 and list(first) == [str(index) for index in range(len(first))]:
        return True  # pandas' default column names
    score = 0
    for index, cell in enumerate(first):
        values = [row[index].strip() for row in rows if index < len(row) and row[index].strip()]
        if cell.strip():
            score += _score_heading(cell.strip(), values)
    return score > 0 if score else None


def _score_heading(cell: str, values: Sequence[str]) -> int:
    """Return 1 if `cell` looks like the heading of `values`, -1 if it looks like one of them, and otherwise 0."""
    if cell in values or parse_number(cell) is not None or len(cell) > MAX_HEADING_LENGTH or FILE_NAME.fullmatch(cell):
        return -1
    if is_id_heading(cell) or COMMON_HEADINGS.fullmatch(cell):
        return 1
    if _mask_digits(cell) in map(_mask_digits, values) or cell.count(" ") > 3:
        return -1
    all_have_digits = bool(values) and all(re.search(r"\d", value) for value in values)
    if all_have_digits and not re.search(r"\d", cell):
        return 1
    return int(bool(values) and all(parse_number(value) is not None or FILE_NAME.fullmatch(value) for value in values))


def _mask_digits(value: str) -> str:
    return re.sub(r"\d+", "0", value)
