"""Add or replace one column of the user's own table."""

from collections.abc import Sequence

from gate.commands.files import edit_text
from gate.fields.references import list_column_names
from gate.formats.compression import detect_codec
from gate.formats.csv_editing import ADVICE
from gate.formats.files import File
from gate.membership.exclusions import read_kept_flags
from gate.membership.ledger import Ledger


def encode_with_column(ledger: Ledger, file: File, name: str, values: Sequence[str]) -> bytes:
    """Return the content of `file` with `values`, one for each row, in the column `name`."""
    expected_names = list_column_names(ledger.contract)
    new_values: Sequence[str | None] = values
    if file.table.where:  # the other rows may belong to another contract, so their cells are kept
        flags = read_kept_flags(ledger.db, file, expected_names)
        new_values = [value if is_kept else None for value, is_kept in zip(values, flags, strict=True)]
    stored_names = set(map(file.get_stored_name, expected_names))
    path = file.get_plain_path(ledger.engine)
    edit = file.format.create_column_editor(file, path, stored_names, file.get_stored_name(name), new_values)
    if edit is None:
        raise file.create_error(f"`make` adds a column only to a CSV or TSV table; {ADVICE}")
    data = file.path.read_bytes()
    codec = detect_codec(data)
    edited = edit_text(codec.decompress(data) if codec else data, file.table.encoding, file.display_path, edit)
    return codec.compress(edited) if codec else edited
