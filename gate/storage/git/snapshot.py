"""A directory that is filled, on request, with some files of a commit."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from gate.errors import InputError
from gate.storage.git.lfs import MAX_POINTER_BYTES, LfsStore, Pointer, read_pointer
from gate.storage.git.tree import Tree


class Snapshot:
    def __init__(
        self, tree: Tree, root: Path, blob_files: dict[str, Path] | None = None, workspace: Path | None = None
    ) -> None:
        """Snapshots that share `blob_files`, the file of each blob so far, download and store a blob once.

        A Git LFS object that the checkout in `workspace` already has is not downloaded.
        """
        root.mkdir()
        self.tree = tree
        self.root = root.resolve()
        self._blob_files = {} if blob_files is None else blob_files
        self._local_lfs = LfsStore(workspace / ".git", workspace) if workspace else None
        self._created_paths: set[str] = set()
        self._written_paths: set[str] = set()
        self._created_directories: set[str] = set()

    def create_placeholders(self, paths: Iterable[str]) -> None:
        """Make the paths exist, files as empty ones: enough for a glob to find them."""
        for path in paths:
            entry = self.tree.entries.get(path)
            if path in self._created_paths or (entry and entry.is_submodule):
                continue
            self._created_paths.add(path)
            if entry and entry.is_link:
                # A link out of the repository is refused when a contract uses it. Until then it leads nowhere.
                target = self.tree.resolve_path(path, set())
                Path(self._prepare_path(path)).symlink_to(
                    self.root.parent / "outside" if target is None else self.root / target
                )
            else:
                os.close(os.open(self._prepare_path(path), os.O_CREAT | os.O_NOFOLLOW, 0o600))

    def write_files(self, paths: Iterable[str], *, resolves_lfs: bool = True) -> None:
        """Write the files with their contents. With `resolves_lfs`, a Git LFS pointer is replaced by its data."""
        entries = {path: self.tree.entries[path] for path in paths if path not in self._written_paths}
        files = {path: entry.oid for path, entry in entries.items() if entry.is_file}
        self.create_placeholders(entries.keys() - files.keys())
        unwritten = {oid: path for path, oid in files.items() if oid not in self._blob_files}
        pointers = {}
        for (size, chunks), path in zip(self.tree.repository.iter_blobs(unwritten), unwritten.values(), strict=True):
            target = self.remove_file(path)
            with target.open("wb") as file:
                file.writelines(chunks)
            if size <= MAX_POINTER_BYTES and (pointer := read_pointer(target.read_bytes(), path)):
                pointers[target] = pointer
        if pointers and resolves_lfs:
            self._resolve_pointers(pointers)
        for path, oid in files.items():
            if unwritten.get(oid) != path:
                self.link_file(path, self._blob_files.get(oid) or self.root / unwritten[oid])
        # A pointer that stays is not cached, so that a later call can still resolve it.
        unresolved = {oid for oid, path in unwritten.items() if not resolves_lfs and self.root / path in pointers}
        self._blob_files.update((oid, self.root / path) for oid, path in unwritten.items() if oid not in unresolved)
        self._written_paths.update(path for path, entry in entries.items() if entry.oid not in unresolved)

    def _resolve_pointers(self, pointers: dict[Path, Pointer]) -> None:
        missing = {
            target: pointer
            for target, pointer in pointers.items()
            if not (self._local_lfs and self._local_lfs.copy_object(pointer, target))
        }
        if missing:
            self.tree.repository.lfs.resolve_pointers(missing)

    def link_file(self, path: str, source: Path) -> None:
        """Give a path the contents of a file on disk."""
        target = self.remove_file(path)
        try:
            target.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, target)

    def remove_file(self, path: str) -> Path:
        """Remove `path` and return it for writing: it may be a hard link, through which nothing may be written."""
        target = Path(self._prepare_path(path))
        target.unlink(missing_ok=True)
        return target

    def _prepare_path(self, path: str) -> str:
        """Create the parent of `path`, and return the full path. A crafted tree can have `..` or a link in it."""
        directory = f"{self.root}/{path}".rpartition("/")[0]
        if directory not in self._created_directories:
            if os.path.realpath(directory) != directory:
                raise InputError(path, "this path, or a link on it, leads outside the repository")
            Path(directory).mkdir(parents=True, exist_ok=True)
            self._created_directories.add(directory)
        return f"{self.root}/{path}"
