"""The texts that `contamination` compares, streamed from the rows' files so that memory does not grow with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from gate.contract.fields import Field
from gate.contract.rule_settings import ContaminationSettings
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.fields.columns import Columns
from gate.fields.nested import build_is_nested_sql
from gate.fields.strings import build_strings_sql
from gate.measure.row_files import read_text_file
from gate.membership.ledger import Ledger
from gate.search.arrays import Array

MAX_FILE_BYTES = 1 << 30


@contextmanager
def limit_engine_threads(db: Database) -> Iterator[None]:
    """One thread reads faster than all cores can search, and each further thread would buffer its own input."""
    thread_count = db.fetch_scalar(t"select current_setting('threads')")
    db.execute(t"set threads = 1")
    try:
        yield
    finally:
        db.execute(t"set threads = {thread_count}")


def stream_row_texts(
    ledger: Ledger, settings: ContaminationSettings, is_selected: Array
) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each position that `is_selected` with its texts, or with None if all its fields are null."""
    columns = Columns(ledger.source.columns.scans, ledger.source.columns.id_column)
    values = [columns.build_field_sql(settings.files) if settings.files else t"null"]
    values += [build_texts_sql(columns, field) for field in settings.columns]
    counts = ledger.source.counts
    for scan_index, (count, end) in enumerate(zip(counts, accumulate(counts), strict=True)):
        if not is_selected[end - count : end].any():
            continue
        for position, row in enumerate(columns.stream_file(ledger.db, scan_index, values), end - count):
            if not is_selected[position]:
                continue
            if row.count(None) == len(row):
                yield position, None
                continue
            file_name, *text_lists = row
            texts = [text for text_list in text_lists if text_list for text in text_list]
            if file_name:
                texts.append(read_text_file(ledger.contract.paths, file_name, MAX_FILE_BYTES))
            yield position, texts


def build_texts_sql(columns: Columns, field: Field) -> Fragment:
    """Build the list of the field's texts, or null where it has no value. An empty text is a value."""
    strings = build_strings_sql(columns, field)
    column = columns.get_stored_column(field)
    if column is None or column.type != "VARCHAR":
        return t"case when {columns.build_field_sql(field)} is not null then {strings} end"
    text = t"{column.sql}"
    return t"case when {build_is_nested_sql(text)} then {strings} when {text} is not null then [{text}] end"
