"""Array operations for text formats whose records span lines. A Python loop over the lines would be far slower."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

lazy import nanoarrow
lazy import numpy as np
lazy from numpy.typing import NDArray

from gate.engine.arrow import execute_with_arrow
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.formats.files import File, quote_record
from gate.formats.scan import MERGE_CONFLICT, WRONG_ENCODING, Column, Scan

BLOCK_BYTES = 2 << 20
MAX_RECORD_BYTES = 256 << 20
NEWLINE = ord("\n")
BYTE_ORDER_MARK = "\ufeff".encode()

type Indices = NDArray[np.int64]


class LineBlock:
    """Whole records of a file. `data` ends with a line end."""

    def __init__(self, file: File, data: bytes, first_line: int) -> None:
        self.file = file
        self.data = data
        self.first_line = first_line
        self.bytes = np.frombuffer(data, np.uint8)

    def get_line(self, index: int) -> str:
        return self.data.split(b"\n", index + 1)[index].decode(errors="replace")

    def create_error(self, index: int, cause: str) -> InputError:
        """Return an error that quotes the line at `index`."""
        line = self.get_line(index)
        message = MERGE_CONFLICT if line.startswith("<<<<<<< ") else f"{quote_record(line)} {cause}"
        return self.file.create_error(message, self.first_line + index)

    def validate_encoding(self) -> None:
        try:
            self.data.decode()
        except UnicodeDecodeError as error:
            line_number = self.first_line + self.data.count(b"\n", 0, error.start)
            raise self.file.create_error(WRONG_ENCODING, line_number) from None

    def gather(self, starts: Indices, ends: Indices) -> NDArray[np.uint8]:
        """Concatenate the ascending, disjoint byte ranges from `starts` to `ends`."""
        boundaries = np.empty(2 * len(starts) + 2, np.int64)
        boundaries[0], boundaries[-1] = 0, len(self.bytes)
        boundaries[1:-1:2] = starts
        boundaries[2:-1:2] = ends
        is_selected = np.zeros(len(boundaries) - 1, bool)
        is_selected[1::2] = True
        return self.bytes[np.repeat(is_selected, np.diff(boundaries))]


def read_blocks(file: File, path: Path, boundary: bytes) -> Iterator[tuple[bytes, bool]]:
    """Yield blocks of whole records, and whether each is the last. `boundary` is a line end and the byte after it."""
    pieces: list[bytes] = []
    with path.open("rb") as stream:
        while piece := stream.read(BLOCK_BYTES) + stream.readline(MAX_RECORD_BYTES):
            if BYTE_ORDER_MARK[0] in piece:  # of a joined file
                piece = piece.replace(b"\n" + BYTE_ORDER_MARK, b"\n").removeprefix(BYTE_ORDER_MARK)
            end = piece.rfind(boundary) + 1
            if end and stream.peek(1):
                yield b"".join([*pieces, piece[:end]]), False
                pieces = []
                piece = piece[end:]
            pieces.append(piece)
            if sum(map(len, pieces)) > MAX_RECORD_BYTES:
                raise file.create_error(f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
    yield b"".join(pieces).removesuffix(b"\n") + b"\n", True


def create_text_array(data: NDArray[np.uint8], lengths: Indices) -> Any:
    """Return an Arrow array of the consecutive texts in `data` that have `lengths`."""
    offsets = np.concatenate(([0], np.cumsum(lengths)), dtype=np.int64)
    return nanoarrow.c_array_from_buffers(nanoarrow.large_string(), len(lengths), [None, offsets, data])


class RecordTable:
    """A table of text columns, filled block by block."""

    def __init__(self, db: Database, column_names: tuple[str, ...]) -> None:
        self.db = db
        self.column_names = column_names
        self.name = db.engine.create_name("records")
        self.row_count = 0
        definitions = [t"{name:identifier} varchar" for name in column_names]
        db.execute(t"create table {self.name:identifier} ({definitions})")

    def insert(self, arrays: Mapping[str, Any], values: Fragment) -> None:
        """Append the rows that `values` computes from the Arrow `arrays`."""
        children = list(arrays.values())
        schema = nanoarrow.struct({name: array.schema for name, array in arrays.items()})
        batch = nanoarrow.c_array_from_buffers(schema, len(children[0]), [None], children=children)
        statement = t"insert into {self.name:identifier} select {values} from record_block"
        self.row_count += execute_with_arrow(self.db, statement, "record_block", nanoarrow.ArrayStream(batch))

    def create_scan(self, file: File, expressions: Mapping[str, Fragment]) -> Scan:
        """`expressions` gives the SQL of each of the scan's columns."""
        columns = tuple(Column(name, expression) for name, expression in expressions.items())
        relation = t"{self.name:identifier}"
        return Scan(file.display_path, relation, columns, numbered=(t"rowid", self.row_count))
