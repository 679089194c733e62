"""FASTA. A record is a row with the columns `name`, `description` and `sequence`."""

import re
import string
from collections.abc import Collection
from pathlib import Path

lazy import numpy as np

from gate.engine.database import Database
from gate.formats.files import File
from gate.formats.format import Detection, Format, Sample
from gate.formats.line_blocks import NEWLINE, Indices, LineBlock, RecordTable, create_text_array, read_blocks
from gate.formats.scan import Scan

# Residues, gaps and stops, and the digits and brackets of per-residue labels.
SEQUENCE_CHARACTERS = (string.ascii_letters + string.digits + "*-.~?_()[] \t").encode()
COMMENT_STARTS = b";#"


class FastaFormat(Format):
    name = "fasta"
    extensions = (".fasta", ".fa", ".faa", ".fna")
    content_columns = ("sequence",)

    def detect(self, file: File, sample: Sample) -> Detection | None:
        lines = [line.strip() for line in sample.lines if line.strip() and ord(line[0]) not in tuple(COMMENT_STARTS)]
        if len(lines) < 2 or not lines[0].startswith(">") or lines[1].encode().translate(None, SEQUENCE_CHARACTERS):
            return None
        return Detection(self)

    def is_overridden_by_delimiter(self, file: File) -> bool:
        return bool(file.table.delimiter or file.table.columns)

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        table = RecordTable(db, ("header", "sequence"))
        first_line = 1
        for data, _ in read_blocks(file, path, b"\n>"):
            block = LineBlock(file, data, first_line)
            block.validate_encoding()
            line_ends = np.flatnonzero(block.bytes == NEWLINE)
            _insert_records(table, block, line_ends)
            first_line += len(line_ends)
        name = t"split_part(header, ' ', 1)"
        description = t"nullif(header[length({name}) + 2:], '')"
        return table.create_scan(file, {"name": name, "description": description, "sequence": t"sequence"})


def _insert_records(table: RecordTable, block: LineBlock, line_ends: Indices) -> None:
    if b" \n" in block.data or b"\t" in block.data or b"\n " in block.data or block.data.startswith(b" "):
        data = re.sub(rb"(?m)^ +|(?<! ) ++$", b"", block.data.replace(b"\t", b" "))
        block = LineBlock(block.file, data, block.first_line)
        line_ends = np.flatnonzero(block.bytes == NEWLINE)
    line_starts = np.concatenate(([0], line_ends[:-1] + 1))
    first_bytes = block.bytes[line_starts]
    is_header = first_bytes == ord(">")
    is_comment = np.isin(first_bytes, tuple(COMMENT_STARTS))
    is_sequence = ~is_header & ~is_comment & (first_bytes != NEWLINE)
    if is_comment.any():
        index = int(is_comment.argmax())
        block.file.report_skipped("comment", block.get_line(index), block.first_line + index, int(is_comment.sum()))

    header_lines = np.flatnonzero(is_header)
    if is_sequence.any() and not is_header[: is_sequence.argmax()].any():
        cause = "comes before the first FASTA header (`>name`); if the file is not FASTA, set its `format`"
        raise block.create_error(int(is_sequence.argmax()), cause)
    if not len(header_lines):
        return
    sequences = block.gather(line_starts[is_sequence], line_ends[is_sequence])
    sequence_bytes = sequences.tobytes()
    if invalid_bytes := sequence_bytes.translate(None, SEQUENCE_CHARACTERS):
        is_invalid = (block.bytes == invalid_bytes[0]) & np.repeat(is_sequence, line_ends - line_starts + 1)
        index = int(np.searchsorted(line_ends, is_invalid.argmax()))
        raise block.create_error(index, "is neither a FASTA header (`>name`) nor a sequence")
    sequence_lengths = np.add.reduceat((line_ends - line_starts) * is_sequence, header_lines)
    if not sequence_lengths.all():
        index = int(header_lines[sequence_lengths.argmin()])
        raise block.create_error(index, "has no sequence; the file is truncated or the record is empty")

    header_starts, header_ends = line_starts[header_lines] + 1, line_ends[header_lines]
    arrays = {
        "header": create_text_array(block.gather(header_starts, header_ends), header_ends - header_starts),
        "sequence": create_text_array(sequences, sequence_lengths),
    }
    sequence = t"replace(sequence, ' ', '')" if b" " in sequence_bytes else t"sequence"
    table.insert(arrays, t"if(prefix(header, ' '), ltrim(header), header), {sequence}")
