"""Data that git does not track, from the directory where a job or a user has put it.

A file must have its recorded digest before it is parsed, or a contract could quote the job's secrets in an error.
"""

import hashlib
import os
import posixpath
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gate.contract.model import Contract
from gate.contract.paths import PathResolver, get_natural_sort_key
from gate.contract.read import read_artifact
from gate.contract.tables import Table
from gate.errors import GateError, InputError
from gate.history.versions import get_root_relative_path, iter_matches
from gate.storage.git import Repository
from gate.storage.git.snapshot import Snapshot
from gate.storage.stores.session import is_stored
lazy from gate.formats.files import File
lazy from gate.membership.directory_listing import compute_listing_digest

UNRECORDED_MESSAGE = "git does not track this, so the artifact must have its digest; run `split-gate record`"
MISMATCH_MESSAGE = "git does not track this, and the copy in the workspace does not match the artifact's digest"


class Workspace:
    def __init__(self, root: Path, snapshot: Snapshot, *, is_base: bool) -> None:
        """The workspace has the data of the change, of which the base's may be a part."""
        self._root, self._snapshot, self._is_base = root.resolve(), snapshot, is_base

    def link_inputs(self, contract: Contract) -> None:
        """Add to the snapshot the recorded inputs that the commit lacks."""
        artifact = read_artifact(contract)
        digests = artifact.digests if artifact else {}
        for table in contract.list_tables():
            if not is_stored(table):
                self._link_table(contract, table, digests)
        for pattern in contract.membership.list_directory_patterns():
            self._link_listing(contract, pattern, digests)

    def has_untracked_inputs(self, contract: Contract) -> bool:
        resolver = self._create_resolver(contract)
        tables = [table for table in contract.list_tables() if not is_stored(table)]
        names = [name for table in tables for name in resolver.list_matches(table.path)]
        names += [
            name
            for pattern in contract.membership.list_directory_patterns()
            for name in resolver.list_row_files(pattern)
        ]
        return bool(self._find_untracked(contract, names))

    def has_changed_inputs(self, contract: Contract, digests: Mapping[str, str]) -> bool:
        """Whether an untracked input was edited, added or removed since `digests` were recorded.

        Raises InputError for a mismatch, as `link_inputs` does. The snapshot must list the tracked inputs.
        """
        if not digests:
            return False
        self.link_inputs(contract)
        file_names = digests.keys() - contract.membership.list_directory_patterns()
        return not all(contract.paths.locate(name).is_file() for name in file_names)

    def link_row_files(
        self, contract: Contract, names: Iterable[str], parsed: Iterable[tuple[Contract, list[str]]]
    ) -> None:
        """No artifact has their digests, so none may match what any contract names to be `parsed`."""
        resolver = self._create_resolver(contract)
        untracked = self._find_untracked(contract, names)
        linked = {path: resolver.locate(name) for name, path in untracked.items() if resolver.locate(name).is_file()}
        for path, source in linked.items():
            self._snapshot.link_file(path, source)
        parsed_paths = (path for other, patterns in parsed for path in iter_matches(other.paths, patterns))
        if conflicts := sorted(
            linked.keys() & {self._snapshot.tree.resolve_path(path, set()) for path in parsed_paths}
        ):
            for path in conflicts:
                self._snapshot.remove_file(path)
            raise InputError(conflicts[0], "git does not track this, so it cannot be both a row's file and an input")

    def link_predictions(self, contract: Contract) -> None:
        """No artifact has their digests, so `contract` must be one that is already merged, and no link is followed."""
        resolver = self._create_resolver(contract)
        for table in contract.predictions.table if contract.predictions else ():
            with suppress(InputError):  # predictions never block; the audit warns that they are absent
                for name, path in self._find_untracked(contract, resolver.list_matches(table.path)).items():
                    if (
                        path == get_root_relative_path(resolver, name)
                        and resolver.resolve_file(name) == self._root / path
                    ):
                        self._snapshot.link_file(path, self._root / path)

    def _link_table(self, contract: Contract, table: Table, digests: Mapping[str, str]) -> None:
        if contract.paths.locate(table.path).is_file():
            return
        resolver, present = self._create_resolver(contract), set(contract.paths.list_matches(table.path))
        # An earlier call that failed may have linked some of the untracked files already.
        has_tracked_files = len(self._find_untracked(contract, present)) < len(present)
        for name, path in self._find_untracked(contract, set(resolver.list_matches(table.path)) - present).items():
            if name not in digests:
                if has_tracked_files or self._is_base:
                    continue  # a glob that git fills may also match what the job left behind
                raise InputError(path, UNRECORDED_MESSAGE)
            file = File.from_name(resolver, name, table)
            if file.compute_digest() == digests[name]:
                self._snapshot.link_file(path, file.path)
            elif self._is_base and file.is_text and (size := _find_prefix_size(file.path, digests[name])):
                os.truncate(shutil.copyfile(file.path, self._snapshot.remove_file(path)), size)
            else:
                raise InputError(path, MISMATCH_MESSAGE)

    def _link_listing(self, contract: Contract, pattern: str, digests: Mapping[str, str]) -> None:
        present, recorded = contract.paths.list_row_files(pattern), digests.get(pattern)
        if present and recorded in (None, compute_listing_digest(present, recorded)):
            return
        linked = self._find_untracked(
            contract, set(self._create_resolver(contract).list_row_files(pattern)).difference(present)
        )
        if (
            linked
            and compute_listing_digest(sorted({*present, *linked}, key=get_natural_sort_key), recorded) != recorded
        ):
            raise InputError(
                get_root_relative_path(contract.paths, pattern), MISMATCH_MESSAGE if recorded else UNRECORDED_MESSAGE
            )
        self._snapshot.create_placeholders(linked.values())

    def _create_resolver(self, contract: Contract) -> PathResolver:
        directory = self._root / get_root_relative_path(contract.paths, ".")
        return replace(contract.paths, directory=directory, root=self._root, display_root=self._root)

    def _find_untracked(self, contract: Contract, names: Iterable[str]) -> dict[str, str]:
        """Return the path of each name that neither the commit nor the workspace's own checkout tracks."""
        directory, tree = get_root_relative_path(contract.paths, "."), self._snapshot.tree
        paths = ((name, tree.resolve_path(posixpath.join(directory, name), set())) for name in sorted(names))
        return {
            name: path for name, path in paths if path and path not in tree.entries and path not in self._tracked_paths
        }

    @cached_property
    def _tracked_paths(self) -> Collection[str]:
        """A checkout of another commit must not supply a file that a change deletes."""
        if self._is_base or not (self._root / ".git").exists():
            return ()
        try:
            return Repository.open_local(self._root).list_entries("HEAD")
        except GateError:
            return ()  # it has no commit yet


def _find_prefix_size(path: Path, recorded: str) -> int | None:
    """Return the size of the prefix of a text file that has the digest `recorded`, if rows were only appended."""
    digest, size = hashlib.sha256(), 0
    with path.open("rb") as file:
        for line in file:
            text = line.removesuffix(b"\n").removesuffix(b"\r")
            digest.update(text)
            is_found = digest.hexdigest() == recorded
            digest.update(b"\n")
            if is_found or digest.hexdigest() == recorded:
                return size + len(text if is_found else line)
            size += len(line)
    return None
