"""One version of a set of files, and the resolution of paths and globs in it."""

import glob
import hashlib
import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from gate.contract.artifact import Json
from gate.contract.paths import IGNORED_FILE_NAMES, PathResolver, get_natural_sort_key, is_glob


class FileTree(Protocol):
    """Keys are relative POSIX paths. Every method raises InputError on failure."""

    def list_keys(self, directory: str) -> list[str]:
        """Return the key of every file under `directory`, which is "" for the root."""

    def fetch_files(self, keys: Sequence[str]) -> list[Path]:
        """Return a local file with the content of each key."""

    def get_pin(self, key: str) -> Json:
        """Return what identifies the fetched version of the file or table directory `key`."""

    def get_url(self) -> str | None:
        """Return the URL that keys are relative to, if table metadata can refer to it."""


class LocalTree:
    """The repository, for Delta and Iceberg tables that have no store."""

    def __init__(self, paths: PathResolver) -> None:
        self._paths = paths
        self._fetched: dict[str, Path] = {}

    def list_keys(self, directory: str) -> list[str]:
        return self._paths.list_matches(f"{glob.escape(directory)}/**")

    def fetch_files(self, keys: Sequence[str]) -> list[Path]:
        self._fetched |= {key: self._paths.resolve_file(key) for key in keys}
        return [self._fetched[key] for key in keys]

    def get_pin(self, key: str) -> Json:
        """A commit can edit a table's files without making a new version, so the pin covers their bytes."""
        digest = hashlib.sha256()
        for _, path in sorted(self._fetched.items()):
            with path.open("rb") as file:
                if path.suffix == ".json":  # git may convert its line ends
                    digest.update(file.read().replace(b"\r\n", b"\n"))
                else:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return {"sha256": digest.hexdigest()}

    def get_url(self) -> None:
        return None


def is_safe_key(key: str) -> bool:
    """Whether `key` is relative, and has no segment that a client or server could resolve to another directory."""
    if "\\" in key or "://" in key or re.search(r"[\x00-\x1f\x7f]", key):
        return False
    return all(segment not in ("", ".", "..") for segment in key.split("/"))


def get_literal_directory(pattern: str) -> str:
    """Return the leading directories of `pattern` that have no wildcard."""
    return "/".join(itertools.takewhile(lambda segment: not is_glob(segment), posixpath.dirname(pattern).split("/")))


def filter_keys(keys: Iterable[str], pattern: str) -> list[str]:
    """Return the `keys` that `pattern` names, in the order and with the exceptions of a local glob."""
    keys = list(keys)
    if pattern in keys:
        return [pattern]
    is_match = re.compile(glob.translate(pattern, recursive=True, seps="/")).match
    matches = (key for key in keys if is_match(key) and set(key.split("/")).isdisjoint(IGNORED_FILE_NAMES))
    return sorted(matches, key=get_natural_sort_key)


def get_table_directory(path: str) -> str:
    """Return the directory of the Delta or Iceberg table at `path`, which may be an Iceberg metadata file."""
    return re.sub(r"/metadata/[^/]+\.metadata\.json$", "", path)
