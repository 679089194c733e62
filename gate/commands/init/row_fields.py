"""Propose the id, the label and the time."""

import re
from collections.abc import Sequence
from typing import Any

from gate.commands.init.statistics import Profiler
from gate.membership.detection.column_names import LABEL, ROW_ID, TIME, find_entity_noun, has_id_suffix, match_name
from gate.membership.detection.samples import ColumnSample

MAX_ID_CANDIDATES = 3
NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}.*")


def list_id_candidates(columns: Sequence[ColumnSample]) -> list[ColumnSample]:
    """Return the columns that may identify a row, most likely first."""
    ranks = {}
    for index, column in enumerate(columns):
        if match_name(LABEL, column.name) or not (column.is_key or column.kind == "date"):
            continue
        if match_name(ROW_ID, column.name):
            ranks[column.name] = 0
        elif has_id_suffix(column.name) or column.kind == "path":
            ranks[column.name] = 2 if find_entity_noun(column.name) else 1
        elif index == 0 and column.kind != "integer" and column.is_mostly_distinct:
            ranks[column.name] = 3
    candidates = [each for each in columns if each.name in ranks and (each.is_mostly_distinct or each.kind == "path")]
    return sorted(candidates, key=lambda column: ranks[column.name])[:MAX_ID_CANDIDATES]


def select_id(profiler: Profiler, columns: Sequence[ColumnSample], content: Sequence[Any]) -> ColumnSample | None:
    """Return the first candidate that is unique in each partition and has one meaning in all of them."""
    candidates = list_id_candidates(columns)
    for column in candidates:
        statistics = profiler.measure(column.name)
        is_entity = find_entity_noun(column.name) is not None
        if not statistics.is_unique_in_partitions or (is_entity and statistics.has_groups):
            continue
        if not statistics.crossing_count:
            return column
        if column.kind == "date":  # a boundary day in both partitions is a fault; a panel's dates are no ids
            if 20 * statistics.crossing_count <= statistics.held_out_count:
                return column
            continue
        if profiler.is_partition_counter(column.name) and (content or len(candidates) > 1):
            continue
        other_content = [field for field in content if field != column.name]
        if column.kind == "path" or not other_content or (column.kind == "token" and statistics.is_mostly_isolated):
            return column
        # An id that is reused for other content is local to its file.
        if 2 * profiler.measure([column.name, *other_content]).crossing_count >= statistics.crossing_count:
            return column
    # A table of boxes or captions has several lines for each file.
    return next(
        (each for each in candidates if each.kind == "path" and not profiler.measure(each.name).missing_count), None
    )


def select_label(columns: Sequence[ColumnSample]) -> ColumnSample | None:
    """Prefer a name of one word, and classes in words to their numbers."""
    candidates = [
        column
        for column in columns
        if match_name(LABEL, column.name) and column.kind in ("integer", "number", "token")
        if column.kind != "token" or not column.is_mostly_distinct or column.distinct_count < 10
    ]
    return min(candidates, key=lambda column: ("_" in column.name, column.kind != "token"), default=None)


def select_time(columns: Sequence[ColumnSample]) -> tuple[ColumnSample, str | None] | None:
    """Return the time column and, if its dates need one, their format. Ambiguous dates are not proposed."""
    for column in columns:
        is_unix_time = column.kind == "integer" and all(len(value) in (9, 10, 13) for value in column.values)
        if not match_name(TIME, column.name) or not (column.kind == "date" or is_unix_time):
            continue
        dates = [match for value in column.values if (match := NUMERIC_DATE.fullmatch(value))]
        if not dates:
            return column, None
        if any(int(date[1]) > 12 for date in dates):
            return column, dates[0][2].join(("%d", "%m", "%Y"))
        if any(int(date[3]) > 12 for date in dates):
            return column, dates[0][2].join(("%m", "%d", "%Y"))
    return None
