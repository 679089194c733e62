"""Digests of the files under `membership.folders`, for the default duplicate check."""

import functools
import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.formats.scan import scan_values
from gate.membership.ledger import Ledger

MAX_POINTER_BYTES = 1024
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s.*?oid sha256:([0-9a-f]{64})\s+size (\d+)", re.DOTALL)
# Leak-free splits repeat these in each partition.
METADATA_NAME = re.compile(
    r"(readme|licen[cs]e|copying|notice)(\..*)?|_*(classes|labels|labelmap|placeholder|init_*)\.(txt|names|csv|py|pbtxt)"
    r"|placeholder|dataset_info\.json|state\.json|_success"
)
ANNOTATION_DIRECTORY = re.compile(r"(.*[_-])?(labels|masks|annotations)|label|annotation")
ANNOTATION_SUFFIXES = (".txt", ".xml", ".json", ".lab", ".cls")


def create_directory_digests(ledger: Ledger) -> Fragment:
    """Return a relation (position, content) of the files that may have a copy. Only equal sizes are hashed."""
    db, directory = ledger.db, ledger.contract.paths
    entries = t"listed anti join excluded on key = id" if ledger.contract.rows.exclude else t"listed"
    files = t"(select path as name, position from {entries} join placements using (placement))"
    names = _drop_auxiliary_files([name for (name,) in db.fetch_all(t"select distinct name from {files}")])
    sizes, digests = {}, {}
    try:
        paths = directory.locate_all(names)
        for name, path in paths.items():
            sizes[name], digests[name] = _read_size_and_digest(path)
        size_counts = Counter(sizes.values())
        candidates = [name for name in names if sizes[name] and size_counts[sizes[name]] > 1]
        records = [f"{digests[name] or _hash_file(paths[name])}{name}" for name in candidates]
    except OSError as error:
        cause = f"the file cannot be read to compare it with others ({error.strerror}); `duplicates: false` skips that"
        raise InputError(directory.format_path(str(error.filename)), cause) from None
    table = scan_values(db, ledger.contract.path, records).relation
    return t"""(select position, content from {files}
                join (select left(entry, 64) as content, entry[65:] as name from {table}) using (name))"""


def _drop_auxiliary_files(names: Collection[str]) -> list[str]:
    """Drop metadata, and the annotations of other files: two images may well have one label file or an empty mask."""

    @functools.cache
    def is_annotation_directory(directory: str) -> bool:
        return any(map(ANNOTATION_DIRECTORY.fullmatch, directory.split("/")))

    file_names, stems, annotations = {}, {}, set()
    for name in names:
        directory, _, file_names[name] = name.lower().rpartition("/")
        stems[name], suffix = posixpath.splitext(file_names[name])
        if suffix in ANNOTATION_SUFFIXES or stems[name].endswith("_mask") or is_annotation_directory(directory):
            annotations.add(name)
    sample_stems = {stem for name, stem in stems.items() if name not in annotations}

    def is_auxiliary(name: str) -> bool:
        stem = stems[name]
        if name in annotations and not sample_stems.isdisjoint((stem, stem.rpartition("_")[0])):
            return True
        return METADATA_NAME.fullmatch(file_names[name]) is not None

    return [name for name in names if not is_auxiliary(name)]


def _read_size_and_digest(path: Path) -> tuple[int, str | None]:
    """Return the content's size (0 if blank), and its SHA-256 if the file is small or an LFS pointer."""
    if not path.exists():  # the target of a link whose content is not fetched, which git-annex names by its digest
        return 1, hashlib.sha256(bytes(path)).hexdigest()
    size = path.stat().st_size
    if size > MAX_POINTER_BYTES:
        return size, None
    content = path.read_bytes()
    if pointer := LFS_POINTER.match(content):
        return int(pointer[2]), pointer[1].decode()
    return size if content.strip() else 0, hashlib.sha256(content).hexdigest()


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
