"""An input file: its format, its bytes as plain text, and its digest."""

import hashlib
import io
import mmap
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gate.contract.artifact import Json
from gate.contract.paths import PathResolver
from gate.contract.tables import Table
from gate.contract.text import detect_encoding, reject_lfs_pointer
from gate.engine.database import Engine
from gate.errors import InputError
from gate.formats.compression import DECOMPRESSION_ERRORS, SIGNATURE_BYTES, detect_codec
from gate.formats.scan import normalize_column_name
from gate.model.measurements import SkippedRecords
from gate.storage.stores.session import fetch_stored_files, is_stored
lazy from gate.formats.format import Format
lazy from gate.formats.registry import select_format

MAX_QUOTED_CHARACTERS = 80
CHUNK_BYTES = 1 << 18
MAX_EXPANSION = 100  # a compressed file may grow this many times, or to FREE_EXPANSION if that is more
FREE_EXPANSION = 4 << 20
MAX_ROWS_PER_BYTE = 100  # a run of equal values takes no space, so a tiny file can declare any number of rows
FREE_ROWS = 10_000_000
SAMPLE_LINES = 1000
SIGNATURES = {
    b"PAR1": "it is Parquet, so set `format: parquet`",
    b"PK\x03\x04": "it is a zip archive; unpack it or, for a workbook, set `format: xlsx`",
    b"ARROW1": "it is an Arrow file, so set `format: arrow`",
    b"\xff\xff\xff\xff": "it looks like an Arrow stream, so set `format: arrow`",
    b"\xd0\xcf\x11\xe0": "it is an old or encrypted workbook; save it as .xlsx",
}


@dataclass(frozen=True)
class File:
    name: str  # relative to the contract
    display_path: str
    path: Path
    table: Table
    skipped_records: dict[str, SkippedRecords] = field(default_factory=dict, compare=False)  # by kind
    pin: Json | None = field(default=None, compare=False)  # the version of a stored file
    digest: str | None = None  # set where `path` was converted from a Delta or Iceberg table

    @classmethod
    def from_name(cls, paths: PathResolver, name: str, table: Table) -> File:
        return cls(name, paths.format_path(name), paths.resolve_file(name), table)

    @cached_property
    def format(self) -> Format:
        return select_format(self)

    @property
    def is_text(self) -> bool:
        return self.format.is_text

    def get_stored_name(self, name: str) -> str:
        """Return the name that the contract's column `name` has in this file, before `rename`."""
        old_names = {normalize_column_name(new_name): old_name for old_name, new_name in self.table.rename}
        return old_names.get(normalize_column_name(name), name)

    def create_error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(self.display_path, cause, line)

    def report_skipped(self, kind: str, text: str, line: int | None = None, count: int = 1) -> None:
        """Add `count` records that are not rows to the result, which quotes the first of each `kind`."""
        if first := self.skipped_records.get(kind):
            self.skipped_records[kind] = replace(first, count=first.count + count)
        else:
            self.skipped_records[kind] = SkippedRecords(self.display_path, kind, count, line, truncate_record(text))

    def compute_digest(self) -> str:
        """SHA-256 of the content, so neither line ends, a byte-order mark nor compression count."""
        if self.digest:
            return self.digest
        digest = hashlib.sha256()
        for chunk in self._read_chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def get_plain_path(self, engine: Engine) -> Path:
        """Return the path of the content, uncompressed and, for text, as UTF-8 with LF line ends."""
        with self.path.open("rb") as raw:
            start = raw.read(64)
            reject_lfs_pointer(start, self.display_path)
            if not start and not (self.format.is_bare_list or self.table.columns):  # those need no header
                raise self.create_error("the file is empty")
            is_stored_plain = not detect_codec(start) and self._get_encoding(start) in (None, "utf-8")
            if is_stored_plain and not (self.is_text and contains(self.path, b"\r", b"\0")):
                return self.path
        copy = engine.create_scratch_path()
        with copy.open("wb") as out:
            for chunk in self._read_chunks():
                if self.is_text and b"\0\0" in chunk:  # scraped text can contain a single NUL
                    raise self.create_error(describe_binary_data(start))
                out.write(chunk)
        return copy

    def read_sample(self) -> tuple[bytes, list[str]]:
        """Return the first bytes of the decompressed content and, unless they are binary data, their whole lines."""
        data = next(self._read_chunks(decode=False), b"")
        encoding = detect_encoding(data) if self.table.encoding in (None, "utf-8") else self.table.encoding
        text = data.decode(encoding or "utf-8", errors="replace")
        if "\0\0" in text or data.startswith(tuple(SIGNATURES)):
            return data, []
        lines = list(io.StringIO(text, newline=None))
        if len(data) == CHUNK_BYTES and len(lines) > 1:
            lines.pop()
        return data, lines[:SAMPLE_LINES]

    def encode_text(self, text: str) -> bytes:
        try:
            return text.encode(self.table.encoding or "utf-8")
        except UnicodeEncodeError as error:
            raise self.create_error(f"an entry cannot be written as {error.encoding}") from None

    def validate_row_count(self, row_count: int, stored_bytes: int) -> None:
        if row_count > max(FREE_ROWS, MAX_ROWS_PER_BYTE * stored_bytes):
            limit = f"the limit of {MAX_ROWS_PER_BYTE} for each of its bytes"
            raise self.create_error(f"it claims {row_count:,} rows, more than {limit}")

    def validate_archive_size(self, archive: zipfile.ZipFile) -> None:
        self.validate_expansion(sum(member.file_size for member in archive.infolist()), self.path.stat().st_size)

    def _get_encoding(self, start: bytes) -> str | None:
        if not self.is_text:
            return None
        return detect_encoding(start) if self.table.encoding in (None, "utf-8") else self.table.encoding

    def _read_chunks(self, *, decode: bool = True) -> Iterator[bytes]:
        codec = None
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(self.path.open("rb"))
                codec = detect_codec(raw.peek(SIGNATURE_BYTES))
                stream = stack.enter_context(codec.open(raw)) if codec else raw
                size = 0
                for chunk in self._decode_chunks(stream, decode):
                    size += len(chunk)
                    if codec:
                        self.validate_expansion(size, self.path.stat().st_size)
                    yield chunk
        except DECOMPRESSION_ERRORS as error:
            if codec is None:
                raise
            raise self.create_error(f"the {codec.name} data is damaged: {error}") from None
        except UnicodeError as error:
            raise self.create_error(f"the text is damaged or has another encoding: {error}") from None

    def _decode_chunks(self, stream: io.BufferedReader, decode: bool) -> Iterator[bytes]:
        encoding = self._get_encoding(stream.peek(4)[:4]) if decode else None
        if encoding in ("utf-8", "utf-8-sig"):
            stream.read(3 if encoding == "utf-8-sig" else 0)
            while chunk := stream.read(CHUNK_BYTES):
                if b"\r" in chunk:
                    chunk += stream.read(1) if chunk.endswith(b"\r") and stream.peek(1).startswith(b"\n") else b""
                    chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield chunk
        elif encoding:
            text = io.TextIOWrapper(stream, encoding)
            yield from (piece.encode() for piece in iter(lambda: text.read(CHUNK_BYTES), ""))
        else:
            yield from iter(lambda: stream.read(CHUNK_BYTES), b"")

    def validate_expansion(self, expanded_bytes: int, stored_bytes: int) -> None:
        if expanded_bytes > max(FREE_EXPANSION, MAX_EXPANSION * stored_bytes):
            raise self.create_error(
                f"it expands to more than the limit of {MAX_EXPANSION} times its size; store it unpacked"
            )


def truncate_record(text: str) -> str:
    text = text.strip("\n").encode(errors="replace").decode()
    return text if len(text) <= MAX_QUOTED_CHARACTERS else text[: MAX_QUOTED_CHARACTERS - 1] + "…"


def quote_record(text: str) -> str:
    return f'"{truncate_record(text)}"'


def describe_binary_data(start: bytes) -> str:
    known = (advice for signature, advice in SIGNATURES.items() if start.startswith(signature))
    return f"this is binary data, not text; {next(known, 'the file is damaged or has another format')}"


def list_table_files(paths: PathResolver, tables: tuple[Table, ...]) -> list[File]:
    """Return each file, or each `key`, `sheet` or `where` of it, once, however many globs match it."""
    files: dict[tuple[object, ...], File] = {}
    for table in tables:
        for file in _list_files(paths, table):
            files[file.name, table.key, table.sheet, table.where] = file
    return list(files.values())


def _list_files(paths: PathResolver, table: Table) -> list[File]:
    if not is_stored(table):
        return [File.from_name(paths, name, table) for name in paths.list_files(table.path)]
    files = []
    for stored in fetch_stored_files(paths, table):
        file_table = replace(table, format="parquet") if stored.digest else table
        files.append(
            File(stored.name, stored.display_path, stored.path, file_table, pin=stored.pin, digest=stored.digest)
        )
    return files


def matches_pattern(path: Path, pattern: bytes) -> bool:
    """Whether the regular expression `pattern` matches anywhere in the file, which must not be empty."""
    with path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.search(pattern, content) is not None


def contains(path: Path, *needles: bytes) -> bool:
    """Whether the file contains any of `needles`, which have at most 8 bytes."""
    with path.open("rb", buffering=0) as file:
        last = b""
        while chunk := file.read(CHUNK_BYTES):
            # A search for one byte is several times as fast, and usually decides.
            candidates = (needle for needle in needles if needle[-1] in chunk)
            if any(needle in chunk or needle in last + chunk[:8] for needle in candidates):
                return True
            last = chunk[-8:]
    return False
