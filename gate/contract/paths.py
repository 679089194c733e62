"""Resolve the paths and globs of a contract to files. No other code turns a contract's path into a file."""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from gate.errors import InputError
from gate.text.phrases import suggest_name

IGNORED_FILE_NAMES = ("Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS")  # left by Windows, macOS and Spark
DATASET_STATE_FILE = "state.json"  # in a directory that Hugging Face's `save_to_disk` wrote
DATASET_SHARDS = "data-*-of-*.arrow"

type EntryKind = Literal["file", "directory", "link"]


class DirectoryTree(Protocol):
    """What glob expansion needs from a directory on disk or in a commit. Names are relative to the glob's start."""

    def list_entries(self, prefix: str) -> Iterable[tuple[str, EntryKind]]:
        """List the directory `prefix`, which is empty or ends in `/`. Anything else has no entries."""

    def can_enter_link(self, name: str) -> bool:
        """Whether the link `name` leads to a directory that does not contain it."""

    def is_file_link(self, name: str) -> bool:
        """Whether the link `name` leads to anything but a directory."""


def is_glob(name: str) -> bool:
    return any(character in name for character in "*?[")


def get_natural_sort_key(name: str) -> list[str | int]:
    """Sort key under which `fold_2` comes before `fold_10`."""
    return [int(run) if index % 2 else run for index, run in enumerate(re.split(r"([0-9]{1,18})", name))]


def expand_glob(tree: DirectoryTree, parts: tuple[str, ...]) -> set[str]:
    """Return the files that match the glob with the segments `parts`.

    Wildcards skip hidden names. Unlike the `glob` module's, `**` follows no link, which could loop or leave the root.
    """
    matches: set[str] = set()
    visited = set()  # repeated `**` reach a directory in exponentially many ways
    pending = [("", parts)]
    while pending:
        prefix, remaining = state = pending.pop()
        if state in visited:
            continue
        visited.add(state)
        part, rest = remaining[0], remaining[1:]
        if rest and not is_glob(part):
            pending.append((f"{prefix}{part}/", rest))
            continue
        if part == "**":
            pending.append((prefix, rest or ("*",)))
        match_name = re.compile(fnmatch.translate(part)).match
        for entry_name, kind in tree.list_entries(prefix):
            is_hidden = entry_name in IGNORED_FILE_NAMES or (entry_name[0] == "." and part[0] != ".")
            if is_hidden or not match_name(entry_name):
                continue
            name = prefix + entry_name
            if part == "**":
                if kind == "directory":
                    pending.append((name + "/", remaining))
            elif rest:
                if kind == "directory" or (kind == "link" and tree.can_enter_link(name)):
                    pending.append((name + "/", rest))
            elif kind == "file" or (kind == "link" and tree.is_file_link(name)):
                matches.add(name)
    return matches


@dataclass(frozen=True)
class PathResolver:
    """Resolves a contract's paths. Its own three paths are absolute and have no links."""

    directory: Path  # where the contract's paths start
    root: Path  # which they must not leave
    display_root: Path  # to which the paths in results are relative

    def format_path(self, name: str | Path) -> str:
        return Path(os.path.relpath(self.directory / name, self.display_root)).as_posix()

    def locate(self, name: str) -> Path:
        """Return the real path of `name`, which need not exist. Raise if it is outside `root` or inside .git."""
        if "\0" in name:
            raise InputError(name, "a path cannot contain a null character")
        path = Path(os.path.realpath(self.directory / name))
        if not path.is_relative_to(self.root):
            raise InputError(name, "this path, or a link on it, leads outside the repository")
        if ".git" in (part.casefold() for part in path.relative_to(self.root).parts):
            raise InputError(name, "a contract cannot name a file inside .git")
        return path

    def locate_all(self, names: Iterable[str]) -> dict[str, Path]:
        """Like `locate` for each of `names`, but resolve each directory only once."""
        locate_directory = functools.cache(self.locate)
        paths = {}
        for name in names:
            directory, _, file_name = name.rpartition("/")
            path = locate_directory(directory) / file_name
            is_plain = file_name.casefold() not in ("..", ".git") and not path.is_symlink()
            paths[name] = path if is_plain else self.locate(name)
        return paths

    def resolve_file(self, name: str) -> Path:
        path = self.locate(name)
        if path.is_file():
            return path
        if path.exists():
            raise InputError(self.format_path(name), "this is not a file; name a file, or a glob such as folder/*.csv")
        if "\\" in name or "://" in name:
            raise InputError(name, "no such file; a path starts at the contract, has / between folders and is no URL")
        sibling_names = os.listdir(path.parent) if path.parent.is_dir() else []  # noqa: PTH208
        raise InputError(self.format_path(name), "no such file" + suggest_name(path.name, sibling_names[:1000]))

    def list_matches(self, pattern: str) -> list[str]:
        """Return the files that a path or glob names, relative to the contract and in natural order."""
        if self.locate(pattern).is_file():
            return [Path(os.path.relpath(self.directory / pattern, self.directory)).as_posix()]
        if self._is_saved_dataset(pattern):
            prefix = Path(os.path.relpath(self.directory / pattern, self.directory)).as_posix()
            return self.list_matches(f"{glob.escape(prefix)}/{DATASET_SHARDS}")
        if not is_glob(pattern):
            return []
        parts = Path(os.path.relpath(self.directory / pattern, self.directory)).parts
        # `1.jpg` and `01.jpg` have one natural key, and the order of a set differs between processes.
        return sorted(sorted(expand_glob(self, parts)), key=get_natural_sort_key)

    def list_files(self, pattern: str) -> list[str]:
        """Like `list_matches`, but raise if no file matches."""
        names = self.list_matches(pattern)
        if not names and not is_glob(pattern):
            self.resolve_file(pattern)
        if not names:
            raise InputError(self.format_path(pattern), "this glob matches no file")
        shard = re.search(r"-of-([0-9]{1,9})\.arrow$", names[0])
        if shard and len(names) != int(shard[1]) and self._is_saved_dataset(pattern):
            cause = f"the saved dataset has {len(names):,} of its {int(shard[1]):,} shards"
            raise InputError(self.format_path(pattern), cause)
        return names

    def list_row_files(self, pattern: str) -> list[str]:
        """Like `list_matches`, but a directory stands for every file under it."""
        return self.list_matches(f"{pattern.rstrip('/')}/**" if self.locate(pattern).is_dir() else pattern)

    def _is_saved_dataset(self, name: str) -> bool:
        return (self.locate(name) / DATASET_STATE_FILE).is_file()

    def list_entries(self, prefix: str) -> Iterable[tuple[str, EntryKind]]:
        directory = self.locate(prefix)
        if not directory.is_dir():
            return
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.is_symlink():
                    yield entry.name, "link"
                elif entry.is_file():
                    yield entry.name, "file"
                elif entry.is_dir():
                    yield entry.name, "directory"

    def can_enter_link(self, name: str) -> bool:
        if not (self.directory / name).is_dir():
            return False
        return not self.locate(name.rpartition("/")[0]).is_relative_to(self.locate(name))

    def is_file_link(self, name: str) -> bool:
        return not self.locate(name).is_dir()
