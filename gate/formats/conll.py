"""CoNLL and CoNLL-U. A sentence is a row with the columns `text` and `tags`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from gate.engine.database import Database
from gate.formats.files import File
from gate.formats.format import Detection, Format, Sample
from gate.formats.line_blocks import NEWLINE, Indices, LineBlock, RecordTable, create_text_array, read_blocks
from gate.formats.scan import Scan
from gate.text.phrases import format_count

DOCUMENT_START = "-DOCSTART-"
CONLLU_FIELD_COUNT = 10
CONLLU_TOKEN = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")
TAG = re.compile(r"[A-Z][\w$+|:/-]*|[^\w\s]+")
MIN_DETECTED_SENTENCES = 2


@dataclass(frozen=True)
class TokenLayout:
    delimiter: str
    field_count: int
    form_index: int = 0
    tag_index: int = -1
    is_conllu: bool = False


CONLLU_LAYOUT = TokenLayout("\t", CONLLU_FIELD_COUNT, form_index=1, tag_index=3, is_conllu=True)


class ConllFormat(Format):
    name = "conll"
    extensions = (".conll", ".conllu")
    content_columns = ("text",)

    def detect(self, file: File, sample: Sample) -> Detection | None:
        """Without CoNLL-U's ten fields, require blank lines between runs of tokens, and tags in the last field."""
        layout = _detect_layout(sample.lines)
        if layout.is_conllu:
            has_sentences = any(not line.strip() or line.startswith("#") for line in sample.lines)
            return Detection(self) if has_sentences else None
        runs = [list(run) for is_token, run in groupby(sample.lines, _is_token_line) if is_token]
        tokens = [_split_fields(line, layout.delimiter) for run in runs for line in run]
        if len(runs) < MIN_DETECTED_SENTENCES or len(tokens) < 2 * len(runs) or layout.field_count < 2:
            return None
        has_tags = all(len(fields) == layout.field_count and TAG.fullmatch(fields[-1]) for fields in tokens)
        has_words = all(" " not in fields[layout.form_index] for fields in tokens) if has_tags else False
        return Detection(self) if has_words else None

    def is_overridden_by_delimiter(self, file: File) -> bool:
        return bool(file.table.delimiter or file.table.columns)

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        layout = _detect_layout(file.read_sample()[1])
        if ".conllu" in Path(file.name.lower()).suffixes[-2:]:
            layout = CONLLU_LAYOUT
        table = RecordTable(db, ("text", "tags"))
        first_line = 1
        for data, is_last in read_blocks(file, path, b"\n\n"):
            block = LineBlock(file, data, first_line)
            block.validate_encoding()
            tokens = _TokenLines(block, layout)
            if tokens.has_padding():
                tokens = _TokenLines(LineBlock(file, _remove_padding(data, layout), first_line), layout)
            tokens.insert_sentences(table, is_last=is_last)
            first_line += len(tokens.starts)
        return table.create_scan(file, {"text": t"text", "tags": t"tags"})


def _is_token_line(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(DOCUMENT_START)


def _split_fields(line: str, delimiter: str) -> list[str]:
    return [field for field in line.strip(" \t\n").replace("\t", delimiter).split(delimiter) if field]


def _detect_layout(sample_lines: Sequence[str]) -> TokenLayout:
    lines = [line.strip(" \t\n") for line in sample_lines if _is_token_line(line)]
    first_token = next((line for line in lines if not line.startswith("#")), "")
    if CONLLU_TOKEN.fullmatch(first_token):
        return CONLLU_LAYOUT
    delimiter = "\t" if lines and all("\t" in line for line in lines[:-1] or lines) else " "
    tokens = [_split_fields(line, delimiter) for line in lines]
    field_counts = Counter(map(len, tokens))
    field_count = max(field_counts, key=field_counts.__getitem__, default=1)
    first_fields = [fields[0] for fields in tokens if len(fields) == field_count]
    is_numbered = field_count > 2 and first_fields[0] in ("0", "1") and all(map(str.isdigit, first_fields))
    return TokenLayout(delimiter, field_count, form_index=int(is_numbered))


def _remove_padding(data: bytes, layout: TokenLayout) -> bytes:
    """Remove the space around each line and, where spaces separate the fields, all but one between them."""
    if layout.delimiter == " ":
        data = re.sub(rb"  +", b" ", data.replace(b"\t", b" "))
    return b"\n".join([line.strip(b" \t") for line in data.split(b"\n")])


class _TokenLines:
    """The lines of a block, split into fields."""

    def __init__(self, block: LineBlock, layout: TokenLayout) -> None:
        self.block = block
        self.layout = layout
        self.field_ends = np.flatnonzero((block.bytes == ord(layout.delimiter)) | (block.bytes == NEWLINE))
        last_fields = np.flatnonzero(block.bytes[self.field_ends] == NEWLINE)
        self.first_fields = np.concatenate(([0], last_fields[:-1] + 1))
        self.field_counts = last_fields - self.first_fields + 1
        self.ends = self.field_ends[last_fields]
        self.starts = np.concatenate(([0], self.ends[:-1] + 1))
        self.first_bytes = block.bytes[self.starts]

    def has_padding(self) -> bool:
        edges = np.concatenate((self.first_bytes, self.block.bytes[self.ends - 1]))
        if ((edges == ord(" ")) | (edges == ord("\t"))).any():
            return True
        return self.layout.delimiter == " " and (b"\t" in self.block.data or b"  " in self.block.data)

    def insert_sentences(self, table: RecordTable, *, is_last: bool) -> None:
        is_boundary = (self.first_bytes == NEWLINE) | self._find_document_starts()
        is_token = ~is_boundary
        if self.layout.is_conllu:
            is_token &= self.first_bytes != ord("#")
        self._validate_field_counts(is_token)
        if is_last and not is_boundary.all():
            last_line = int(np.flatnonzero(~is_boundary)[-1])
            if not is_token[last_line]:
                raise self.block.create_error(last_line, "is a comment that no sentence follows; the file is truncated")
        lines = np.flatnonzero(is_token)
        if self.layout.is_conllu:
            lines = self._remove_non_words(lines)
        if not len(lines):
            return
        starts_sentence = np.diff(np.cumsum(is_boundary)[lines], prepend=-1) > 0
        if self.layout.is_conllu:
            self._validate_sentence_starts(lines, starts_sentence)
        arrays = {"text": self._join_field(lines, starts_sentence, self.layout.form_index)}
        if self.layout.field_count == 1:
            table.insert(arrays, t"text, null")
        else:
            arrays["tags"] = self._join_field(lines, starts_sentence, self.layout.tag_index % self.layout.field_count)
            table.insert(arrays, t"text, tags")

    def _find_document_starts(self) -> NDArray[np.bool_]:
        is_document_start = np.zeros(len(self.starts), bool)
        marker = DOCUMENT_START.encode()
        for index in np.flatnonzero(self.first_bytes == marker[0]).tolist():
            if self.block.data.startswith(marker, self.starts[index]):
                is_document_start[index] = True
                self.block.file.report_skipped("document marker", DOCUMENT_START, self.block.first_line + index)
        return is_document_start

    def _validate_field_counts(self, is_token: NDArray[np.bool_]) -> None:
        is_invalid = is_token & (self.field_counts != self.layout.field_count)
        if is_invalid.any():
            index = int(is_invalid.argmax())
            actual = format_count(int(self.field_counts[index]), "field")
            expected = f"a CoNLL-U token has {CONLLU_FIELD_COUNT}, separated by tabs"
            if not self.layout.is_conllu:
                expected = f"the other tokens have {self.layout.field_count:,}"
            raise self.block.create_error(index, f"has {actual} where {expected}")

    def _remove_non_words(self, lines: Indices) -> Indices:
        """Remove the multiword ranges (`1-2`) and empty nodes (`1.1`) from the token `lines`."""
        starts, ends = self._get_field_range(lines, 0)
        id_bytes = self.block.gather(starts, ends + 1)
        offsets = np.cumsum(ends + 1 - starts)
        is_marker = (id_bytes == ord("-")) | (id_bytes == ord("."))
        is_invalid = ~is_marker & (id_bytes != ord("\t")) & ((id_bytes < ord("0")) | (id_bytes > ord("9")))
        if is_invalid.any():
            index = int(lines[np.searchsorted(offsets, is_invalid.argmax(), "right")])
            raise self.block.create_error(index, "does not start with a CoNLL-U token id such as 1, 1-2 or 1.1")
        return np.delete(lines, np.searchsorted(offsets, np.flatnonzero(is_marker), "right"))

    def _validate_sentence_starts(self, lines: Indices, starts_sentence: NDArray[np.bool_]) -> None:
        starts, ends = self._get_field_range(lines, 0)
        is_merged = (ends - starts == 1) & (self.first_bytes[lines] == ord("1")) & ~starts_sentence
        if is_merged.any():
            raise self.block.create_error(
                int(lines[is_merged.argmax()]), "starts a sentence, but follows no blank line"
            )

    def _get_field_range(self, lines: Indices, field_index: int) -> tuple[Indices, Indices]:
        fields = self.first_fields[lines] + field_index
        starts = self.field_ends[fields - 1] + 1 if field_index else self.starts[lines]
        return starts, self.field_ends[fields]

    def _join_field(self, lines: Indices, starts_sentence: NDArray[np.bool_], field_index: int) -> Any:
        """Return an Arrow array with the field's values in each sentence, joined by spaces."""
        starts, ends = self._get_field_range(lines, field_index)
        has_space = np.append(~starts_sentence[1:], False)
        ends = ends + has_space  # the separator after the field becomes the space
        data = self.block.gather(starts, ends)
        data[(data == NEWLINE) | (data == ord("\t"))] = ord(" ")
        return create_text_array(data, np.add.reduceat(ends - starts, np.flatnonzero(starts_sentence)))
