"""Arrow IPC, as a file (Feather 2) or as a stream, which Hugging Face's `save_to_disk` writes."""

import io
import os
import struct
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
lazy import nanoarrow
lazy from nanoarrow.c_array_stream import CArrayStream
lazy from nanoarrow.ipc import InputStream

from gate.engine.arrow import execute_with_arrow
from gate.engine.database import Database
from gate.formats.files import File
from gate.formats.format import Detection, Format, Sample
from gate.formats.scan import MAX_COLUMNS, TOO_MANY_COLUMNS, Scan, scan_typed_relation

FILE_SIGNATURE = b"ARROW1"
MESSAGE_START = b"\xff\xff\xff\xff"
END_OF_STREAM = MESSAGE_START + bytes(4)
FEATHER_1_SIGNATURE = b"FEA1"
DAMAGED = "this is not a whole Arrow file"


class ArrowFormat(Format):
    name = "arrow"
    extensions = (".arrow", ".arrows", ".feather")
    is_text = False

    def detect(self, file: File, sample: Sample) -> Detection | None:
        return Detection(self) if sample.data.startswith((FILE_SIGNATURE + b"\0", MESSAGE_START)) else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        table = db.engine.create_name("arrow")
        with path.open("rb") as stream:
            messages = _open_messages(file, stream)
            try:
                batches = _read_batches(file, messages, path.stat().st_size)
                statement = t"create table {table:identifier} as from arrow_batches"
                row_count = execute_with_arrow(db, statement, "arrow_batches", batches)
            except duckdb.OutOfMemoryException, duckdb.InterruptException:
                raise
            except (RuntimeError, ValueError, duckdb.Error) as error:
                detail = str(error).partition("\n")[0][:200]
                raise file.create_error(f"{DAMAGED}: {detail}") from None
        scan = scan_typed_relation(db, file.display_path, t"{table:identifier}")
        if scan.find_column("rowid"):
            return scan
        return replace(scan, numbered=(t"rowid", row_count))


def _open_messages(file: File, stream: BinaryIO) -> BinaryIO:
    """A file is a stream between a signature and a footer. The end marker shows that no batch was cut off."""
    start = stream.read(128)
    if start.startswith(FEATHER_1_SIGNATURE):
        raise file.create_error("this is Feather version 1; save it as Feather version 2 or Parquet")
    is_file = start.startswith(FILE_SIGNATURE)
    if not is_file and not start.startswith(MESSAGE_START):
        raise file.create_error(f"{DAMAGED}: it does not start with an Arrow schema")
    stream.seek(max(stream.seek(0, os.SEEK_END) - len(END_OF_STREAM), 0))
    if not stream.read().endswith(FILE_SIGNATURE if is_file else END_OF_STREAM):
        raise file.create_error(f"{DAMAGED}: it has no end marker, so it was truncated or its writer was not closed")
    first_message = start.removeprefix(FILE_SIGNATURE).lstrip(b"\0")
    if first_message.startswith(MESSAGE_START):
        stream.seek(len(start) - len(first_message))
        return stream
    stream.seek(0)
    return _add_schema_prefix(file, stream.read())


def _add_schema_prefix(file: File, data: bytes) -> BinaryIO:
    """polars writes a file's schema without the message prefix. The schema ends where the next message starts."""
    start = len(FILE_SIGNATURE) + 2
    end = data.find(MESSAGE_START, start)
    if end < 0:
        raise file.create_error(f"{DAMAGED}: it does not start with an Arrow schema")
    schema = data[start:end] + bytes(-(end - start) % 8)
    messages = io.BytesIO(b"".join([data[:start], MESSAGE_START, struct.pack("<i", len(schema)), schema, data[end:]]))
    messages.seek(start)
    return messages


def _read_batches(file: File, stream: BinaryIO, stored_bytes: int) -> Any:
    """Read and validate every record batch, and return them as one Arrow stream."""
    is_stream = stream.tell() == 0
    batches = []
    row_count = 0
    with InputStream.from_readable(stream) as source, nanoarrow.c_array_stream(source) as reader:
        schema = reader.get_schema()
        if schema.n_children > MAX_COLUMNS:
            raise file.create_error(TOO_MANY_COLUMNS)
        for batch in reader:
            row_count += len(batch)
            file.validate_row_count(row_count, stored_bytes)
            batches.append(batch)
    if is_stream and stream.read(1):
        raise file.create_error(f"{DAMAGED}: data follows its end marker; name joined files separately")
    return nanoarrow.ArrayStream(CArrayStream.from_c_arrays(batches, schema))
