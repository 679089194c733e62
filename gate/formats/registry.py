"""Every file format, and the choice of one for a file."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from gate.engine.database import Database
from gate.formats.arrays import NpyFormat, NpzFormat
from gate.formats.arrow import ArrowFormat
from gate.formats.coco import CocoFormat
from gate.formats.compression import get_codec_by_suffix, remove_codec_suffix
from gate.formats.conll import ConllFormat
from gate.formats.delimited import CsvFormat, ListFormat, TsvFormat
from gate.formats.documents import JsonFormat, JsonLinesFormat, YamlFormat
from gate.formats.fasta import FastaFormat
from gate.formats.files import File
from gate.formats.format import Detection, Document, Format, Sample
from gate.formats.parquet import ParquetFormat
from gate.formats.pickles import PickleFormat
from gate.formats.workbook import WorkbookFormat
from gate.text.phrases import join_words

# In the order of detection: a specific format comes before a general one that would also match.
FORMATS: tuple[Format, ...] = (
    ParquetFormat(),
    ArrowFormat(),
    NpyFormat(),
    NpzFormat(),
    WorkbookFormat(),
    PickleFormat(),
    FastaFormat(),
    CocoFormat(),
    JsonLinesFormat(),
    JsonFormat(),
    YamlFormat(),
    ConllFormat(),
    TsvFormat(),
    CsvFormat(),
    ListFormat(),
)
FORMATS_BY_NAME = {each.name: each for each in FORMATS}
FORMATS_BY_EXTENSION = {extension: each for each in FORMATS for extension in each.extensions}
DEFAULT_FORMAT = FORMATS_BY_NAME["csv"]  # which also reads a one-column list


def select_format(file: File) -> Format:
    """Return the format that the contract names for `file` or, by default, that of its extension."""
    if file.table.format:
        return FORMATS_BY_NAME[file.table.format]
    extension = PurePosixPath(remove_codec_suffix(file.name.lower())).suffix
    by_extension = FORMATS_BY_EXTENSION.get(extension, DEFAULT_FORMAT)
    return DEFAULT_FORMAT if by_extension.is_overridden_by_delimiter(file) else by_extension


def detect_format(file: File) -> Detection | None:
    """Return the format that the content of `file` has, or None for an empty file or unknown binary data."""
    sample = Sample(*file.read_sample())
    return next(filter(None, (each.detect(file, sample) for each in FORMATS)), None)


def validate_writable(file: File, document: Document) -> None:
    if file.table.where:
        raise file.create_error("`make` cannot write a file that has `where`; remove `where`, or name another file")
    if document.shape not in file.format.writable_shapes:
        names = sorted(each.name for each in FORMATS if document.shape in each.writable_shapes)
        raise file.create_error(f"`make` cannot write this as {file.format.name}; use {join_words(names, 'or')}")


def encode_documents(db: Database, documents: Sequence[tuple[File, Document]]) -> dict[str, bytes]:
    """Return the content of each file by name. Documents that name members of one file are written together."""
    documents_by_name: dict[str, list[tuple[File, Document]]] = {}
    for file, document in documents:
        documents_by_name.setdefault(file.name, []).append((file, restore_column_names(file, document)))
    contents = {}
    for name, file_documents in documents_by_name.items():
        data = file_documents[0][0].format.encode(db, file_documents)
        codec = get_codec_by_suffix(name)
        contents[name] = codec.compress(data) if codec else data
    return contents


def restore_column_names(file: File, document: Document) -> Document:
    """Return `document` with the column names that `file` has before `rename`."""
    parts = [{file.get_stored_name(name): values for name, values in part.items()} for part in document.parts]
    return Document(document.shape, parts)
