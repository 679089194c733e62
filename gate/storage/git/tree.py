"""The paths of one commit, searched without touching the disk."""

import fnmatch
import os
import posixpath
import re
from collections import defaultdict
from functools import cache, cached_property

from gate.contract.paths import is_glob
from gate.storage.git.repository import Entry, Repository

MAX_LINK_HOPS = 40  # as on Linux
MAX_LINK_BYTES = 4096


class Tree:
    def __init__(self, repository: Repository, revision: str) -> None:
        self.repository = repository
        self.entries = repository.list_entries(revision)
        self.find_entries = cache(self._find_entries)
        self._link_targets: dict[str, str] = {}

    @cached_property
    def directories(self) -> dict[str, list[str]]:
        """The names in each directory. The root is ""."""
        names: dict[str, list[str]] = defaultdict(list, {"": []})
        for path in self.entries:
            is_new = True
            while path and is_new:
                path, _, name = path.rpartition("/")
                is_new = path not in names
                names[path].append(name)
        return dict(names)

    def _find_entries(self, directory: str, pattern: str) -> dict[str, Entry]:
        """Return the files that `pattern` matches, and the links and submodules that are traversed to reach them."""
        traversed: set[str] = set()
        matches = [self.resolve_path(posixpath.join(directory, pattern), traversed)]
        if is_glob(pattern) and matches[0] not in self.entries:
            matches = list(self._expand_glob(directory, posixpath.normpath(pattern).split("/"), traversed))
        return {path: self.entries[path] for path in (*traversed, *matches) if path in self.entries}

    def resolve_path(self, path: str, traversed: set[str]) -> str | None:
        """Return the target of `path`, or None if it is outside. Links and submodules are added to `traversed`."""
        current = ""
        remaining_parts = path.split("/")
        hop_count = 0
        while remaining_parts:
            part = remaining_parts.pop(0)
            if path.startswith("/") or (part == ".." and not current) or hop_count > MAX_LINK_HOPS:
                return None
            if part in ("", ".", ".."):
                current = posixpath.dirname(current) if part == ".." else current
                continue
            current = posixpath.join(current, part)
            entry = self.entries.get(current)
            if entry and not entry.is_file:
                traversed.add(current)
            if entry and entry.is_link:
                path = self._read_link(current)
                current = posixpath.dirname(current)
                remaining_parts = [*path.split("/"), *remaining_parts]
                hop_count += 1
        return current

    def _expand_glob(self, directory: str, parts: list[str], traversed: set[str]) -> set[str | None]:
        """As PathResolver does: * skips hidden names, and ** follows no link."""
        matches: set[str | None] = {directory}
        for part in [*parts, "*"] if parts[-1] == "**" else parts:
            directories = [match for match in matches if match is not None and match in self.directories]
            if part == "**":
                matches = self._add_subdirectories(directories)
            else:
                paths = (path for directory in directories for path in self._list_children(directory, part))
                matches = {path if self._is_plain_file(path) else self.resolve_path(path, traversed) for path in paths}
        return matches

    def _add_subdirectories(self, directories: list[str]) -> set[str | None]:
        seen: set[str | None] = set()
        while directories:
            if (directory := directories.pop()) in self.directories and directory not in seen:
                seen.add(directory)
                directories += self._list_children(directory, "*")
        return seen

    def _list_children(self, directory: str, part: str) -> list[str]:
        prefix = directory and directory + "/"
        if not is_glob(part):
            return [prefix + part]
        match_name = re.compile(fnmatch.translate(part)).match
        visible = (name for name in self.directories[directory] if part[0] == "." or name[:1] != ".")
        return [prefix + name for name in visible if match_name(name)]

    def _is_plain_file(self, path: str) -> bool:
        return path in self.entries and self.entries[path].is_file

    def _read_link(self, path: str) -> str:
        if not self._link_targets:  # all in one request: a directory of data can have a link for every row
            links = [link for link, entry in self.entries.items() if entry.is_link]
            blobs = self.repository.iter_blobs([self.entries[link].oid for link in links])
            for (size, chunks), link in zip(blobs, links, strict=True):
                self._link_targets[link] = os.fsdecode(b"".join(chunks)) if size <= MAX_LINK_BYTES else "/"
        return self._link_targets[path]
