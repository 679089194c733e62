"""The files that rows name under `duplicates.files` or `contamination.files`."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import batched, chain
from pathlib import Path

from gate.contract.paths import PathResolver
from gate.contract.text import read_text, reject_lfs_pointer
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger
from gate.search.threads import map_in_threads
from gate.text.progress import track_progress

EMPTY_DIGEST = hashlib.sha256().hexdigest()
FILES_PER_BATCH = 32

type FileReader[T] = Callable[[Path, str], T]  # takes a file's path and its display path


@cache_per_database
def get_file_digests(ledger: Ledger) -> Fragment:
    """Return a table (file, digest) for the files of the assigned rows. An empty file has no content."""
    db = ledger.db
    query = t"select distinct file from ledger where file is not null and bit_count(mask) > 0 order by file"
    names = [name for (name,) in db.fetch_all(query)]
    digests = read_files(ledger.contract.paths, names, _compute_digest, "Hashing")
    db.execute(
        t"""create table file_digests as
            from (select unnest(string_split(?, chr(0))) as file, unnest(string_split(?, ' ')) as digest)
            where digest not in ({EMPTY_DIGEST}, '')""",
        "\0".join(names),
        " ".join(digests),
    )
    return t"file_digests"


def read_file[T](paths: PathResolver, name: str, read: FileReader[T]) -> T:
    name = name.replace("\\", "/")  # as in a list that was written on Windows
    return read(paths.resolve_file(name), paths.format_path(name))


def read_text_file(paths: PathResolver, name: str, max_bytes: int) -> str:
    return read_file(paths, name, lambda path, display_path: read_text(path, display_path, max_bytes))


def read_files[T](paths: PathResolver, names: Sequence[str], read: FileReader[T], description: str) -> Iterable[T]:
    """Read on every core, in order. `description` labels the progress bar."""

    def read_batch(batch: Sequence[str]) -> list[T]:
        return [read_file(paths, name, read) for name in batch]

    batches = map_in_threads(read_batch, batched(names, FILES_PER_BATCH, strict=False))
    return track_progress(chain.from_iterable(batches), description, len(names), "files")


def _compute_digest(path: Path, display_path: str) -> str:
    with path.open("rb") as file:
        reject_lfs_pointer(file.peek(64)[:64], display_path)
        return hashlib.file_digest(file, "sha256").hexdigest()
