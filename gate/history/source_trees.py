"""The sides of a change: the working tree, or a commit."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from gate.contract.artifact import Artifact
from gate.contract.discover import RepositoryPaths, find_contracts, is_contract
from gate.contract.model import Contract
from gate.contract.paths import PathResolver, is_glob
from gate.contract.read import read_artifact
from gate.errors import GateError
from gate.history.versions import ContractVersion, get_root_relative_path, iter_matches, list_input_patterns
from gate.history.workspace import Workspace
from gate.storage.git.repository import Entry
from gate.storage.git.snapshot import Snapshot
from gate.storage.stores.session import get_pins, list_repository_patterns
lazy from gate.engine.database import Engine
lazy from gate.fields.contents import has_directory_file_contents
lazy from gate.membership.ledger import open_ledger
lazy from gate.pipeline.reports import list_report_patterns

WORD = re.compile(r"[^\s,:'\"{}\[\]]+")


class SourceTree:
    """A directory that has all its files."""

    def __init__(self, repository_paths: RepositoryPaths, named_paths: Collection[str] = ()) -> None:
        """`named_paths` are contracts, if they exist, whatever their file names."""
        self.repository_paths = repository_paths
        self._discovered_paths = [
            file.relative_to(repository_paths.root).as_posix() for file in find_contracts(repository_paths.root)
        ]
        self._paths = sorted(
            {*self._discovered_paths, *(path for path in named_paths if (repository_paths.root / path).is_file())}
        )

    @cached_property
    def versions(self) -> dict[str, ContractVersion]:
        return {path: ContractVersion.read_file(path, self.repository_paths) for path in self._paths}

    @property
    def contracts(self) -> list[Contract]:
        """The valid contracts."""
        return [version.contract for version in self.versions.values() if version.contract]

    def list_report_patterns(self, contract: Contract) -> list[str]:
        return list_report_patterns(contract, is_only_contract=len(self._discovered_paths) <= 1)

    def list_reports(self, contract: Contract | None) -> set[str]:
        return self.find_files(contract, self.list_report_patterns(contract)) if contract else set()

    def find_files(self, contract: Contract, patterns: Collection[str]) -> set[str]:
        return set(iter_matches(contract.paths, patterns))

    def list_data_files(self, version: ContractVersion) -> set[str]:
        """Return this tree's files that match the inputs of `version`, which may be of another tree."""
        root = self.repository_paths.root
        return set(iter_matches(PathResolver(root, root, root), _add_subdirectories(version.inputs)))

    def read_artifact(self, contract: Contract) -> Artifact | None:
        return read_artifact(contract)

    def format_path(self, path: str) -> str:
        """Return `path`, which starts at the root, as results name it."""
        return self.repository_paths.format_path(self.repository_paths.root / path)

    def materialize_inputs(self, contract: Contract) -> None:
        """Make the artifact, the rows and the membership readable, or raise GateError."""

    def materialize_all(self, contract: Contract) -> None:
        """Make everything that an audit reads readable, or raise GateError."""


class CommitTree(SourceTree):
    """A directory that gets a commit's files as they are needed."""

    def __init__(
        self, snapshot: Snapshot, workspace: Workspace | None, named_paths: Collection[str], base: CommitTree | None
    ) -> None:
        """Only the contracts of `base`, where there is one, can have the workspace's predictions read."""
        self._snapshot, self._workspace, self._merged_tree = snapshot, workspace, base or self
        self.tree = tree = snapshot.tree
        # A virtual environment is known by its pyvenv.cfg, and the contracts in one do not count.
        snapshot.create_placeholders(path for path in tree.entries if path.endswith("pyvenv.cfg"))
        contracts = [path for path in tree.entries if "split-contract." in path and is_contract(Path(path).name)]
        snapshot.write_files(self._find_entries("", [*contracts, *named_paths]))
        super().__init__(RepositoryPaths(snapshot.root, snapshot.root), named_paths)

    def find_files(self, contract: Contract, patterns: Collection[str]) -> set[str]:
        self._snapshot.create_placeholders(self._find_entries(_get_directory(contract), patterns))
        return super().find_files(contract, patterns)

    def has_path(self, path: str) -> bool:
        """Whether the path is a directory or a contract, and not behind a link."""
        return path == "." or path in self.tree.directories or (path in self.versions and path in self.tree.entries)

    def has_untracked_files(self, contract: Contract, artifact: Artifact) -> bool:
        """Whether the commit lacks an input that `artifact` records."""
        directory = _get_directory(contract)
        return not all(
            self._find_entries(directory, [name]) or self._find_entries(directory, [f"{name}/**"])
            for name in artifact.files
        )

    def list_data_files(self, version: ContractVersion) -> set[str]:
        self._snapshot.create_placeholders(self._find_entries("", _add_subdirectories(version.inputs)))
        return super().list_data_files(version)

    def read_artifact(self, contract: Contract) -> Artifact | None:
        self._write_files(contract, [contract.artifact_name])
        return super().read_artifact(contract)

    def materialize_reports(self, contract: Contract) -> None:
        self._write_files(contract, self.list_report_patterns(contract))

    def materialize_files(self, paths: Collection[str]) -> list[Path]:
        """Write the regular files among `paths`, which start at the root, and return them."""
        paths = [path for path in paths if self.tree.entries[path].is_file]
        self._snapshot.write_files(paths)
        return [self._snapshot.root / path for path in paths]

    def materialize_inputs(self, contract: Contract) -> None:
        self._write_files(
            contract, [contract.artifact_name, *list_repository_patterns(contract.paths, contract.list_tables())]
        )
        self._snapshot.create_placeholders(self._list_directory_entries(contract))
        if self._workspace:
            self._workspace.link_inputs(contract)

    def materialize_all(self, contract: Contract) -> None:
        self._write_files(contract, self._list_parsed_patterns(contract))
        self.materialize_inputs(contract)
        names = self.list_row_files(contract)
        self._write_files(contract, names)
        if has_directory_file_contents(contract):
            patterns = contract.membership.list_directory_patterns()
            listed_names = [name for pattern in patterns for name in contract.paths.list_row_files(pattern)]
            self._write_compared_files(contract, listed_names)
            names += listed_names
        if self._workspace and names:
            parsed = [(each, self._list_parsed_patterns(each)) for each in self.contracts]
            self._workspace.link_row_files(contract, names, parsed)
        if self._workspace and contract.predictions:
            for merged in self._merged_tree.contracts:
                if merged.path == contract.path:
                    self._workspace.link_predictions(merged)

    def _write_compared_files(self, contract: Contract, listed_names: Collection[str]) -> None:
        """Write the files of `folders` that may have a copy. The default duplicate check ignores empty placeholders.

        A blob's id is a digest of its bytes, so a file with an id of its own can equal only a file that is stored
        differently: in Git LFS, behind a link, or outside git. A Git LFS pointer has its data's digest.
        """
        entries = self._list_directory_entries(contract)
        has_only_blobs = all(entry.is_file for entry in entries.values()) and all(
            get_root_relative_path(contract.paths, name) in entries for name in listed_names
        )
        if has_only_blobs and not self._uses_lfs:
            oid_counts = Counter(entry.oid for entry in entries.values())
            entries = {path: entry for path, entry in entries.items() if oid_counts[entry.oid] > 1}
        self._snapshot.write_files(entries, resolves_lfs=False)

    @cached_property
    def _uses_lfs(self) -> bool:
        paths = [path for path in self.tree.entries if posixpath.basename(path) == ".gitattributes"]
        return any(b"filter=lfs" in file.read_bytes() for file in self.materialize_files(paths))

    def list_row_files(self, contract: Contract) -> list[str]:
        """Return the files that `duplicates` and `contamination` name. The inputs must be materialized."""
        has_file_column = contract.duplicates and contract.duplicates.files
        text_field = contract.contamination.files if contract.contamination else None
        if not (has_file_column or text_field):
            return []
        names = []
        with Engine() as engine, open_ledger(contract, read_artifact(contract), engine) as ledger:
            if has_file_column:
                names += ledger.db.fetch_all(t"select distinct file from ledger where file is not null")
            if text_field:
                ledger.load_columns("text_files", lambda columns: {"file": columns.build_field_sql(text_field)})
                names += ledger.db.fetch_all(t"select distinct file from text_files where file is not null")
        return [name.replace("\\", "/") for (name,) in names]

    def list_inputs(self, version: ContractVersion) -> dict[str, Entry]:
        """Return git's entries for the rows and the membership, without reading any of them."""
        if version.contract is None:
            # It cannot say what it names, so any word in it may be a path, and any file name in it may be meant.
            mentioned = {
                path: entry for path, entry in self.tree.entries.items() if posixpath.basename(path) in version.text
            }
            words = [word + ending for word in set(WORD.findall(version.text)) for ending in ("", "/**")]
            return mentioned | self._find_entries(version.directory, (word for word in words if re.search(r"\w", word)))
        contract = version.contract
        patterns = list_repository_patterns(contract.paths, contract.list_tables())
        dvc_files = _list_dvc_files([*patterns, *contract.membership.list_directory_patterns()])
        return self._find_entries(version.directory, [*patterns, *dvc_files]) | self._list_directory_entries(contract)

    def list_dependencies(self, version: ContractVersion) -> dict[str, Entry]:
        """Return git's entries for everything that the verdict depends on, except `list_row_files`."""
        contract = version.contract or Contract(version.paths, version.file_name)
        patterns = [version.file_name, *self._list_parsed_patterns(contract)]
        return (
            self.list_inputs(version) | self._find_entries(version.directory, patterns) | self._find_dvc_locks(version)
        )

    def has_stale_workspace(self, version: ContractVersion) -> bool:
        """Whether the workspace has untracked inputs of `version` that differ from the artifact's digests."""
        contract = version.contract
        if contract is None or self._workspace is None:
            return False
        try:
            if not self._workspace.has_untracked_inputs(contract):
                return False
            artifact = self.read_artifact(contract)
            self._snapshot.create_placeholders(self.list_inputs(version))
            if artifact is None:
                return False
            pins = get_pins(artifact)
            digests = {name: digest for name, digest in artifact.digests.items() if name not in pins}
            return self._workspace.has_changed_inputs(contract, digests)
        except GateError:
            return True  # the audit reports the cause

    def _find_dvc_locks(self, version: ContractVersion) -> dict[str, Entry]:
        """Return each dvc.lock above an untracked input or the contract: it pins the outputs of a DVC pipeline."""
        untracked_paths = [
            posixpath.normpath(posixpath.join(version.directory, pattern))
            for pattern in list_input_patterns(version.contract)
            if not (
                self.tree.find_entries(version.directory, pattern)
                or self.tree.find_entries(version.directory, f"{pattern}/**")
            )
        ]
        if not untracked_paths:
            return {}
        directories = {parent for path in (version.path, *untracked_paths) for parent in Path(path).parents}
        paths = ((directory / "dvc.lock").as_posix() for directory in directories)
        return {path: self.tree.entries[path] for path in paths if path in self.tree.entries}

    def list_parsed_blobs(self, versions: Iterable[ContractVersion | None]) -> set[str]:
        """Return the ids of the blobs that an audit of `versions` would parse."""
        entry_sets = (
            self._find_entries(version.directory, self._list_parsed_patterns(version.contract))
            for version in versions
            if version and version.contract
        )
        return {entry.oid for entries in entry_sets for entry in entries.values() if entry.is_file}

    def _list_parsed_patterns(self, contract: Contract) -> list[str]:
        tables = (*contract.list_tables(), *(contract.predictions.table if contract.predictions else ()))
        return [
            contract.artifact_name,
            *self.list_report_patterns(contract),
            *list_repository_patterns(contract.paths, tables),
        ]

    def _list_directory_entries(self, contract: Contract) -> dict[str, Entry]:
        patterns = contract.membership.list_directory_patterns()
        return self._find_entries(_get_directory(contract), _add_subdirectories(patterns))

    def _write_files(self, contract: Contract, patterns: Iterable[str]) -> None:
        self._snapshot.write_files(self._find_entries(_get_directory(contract), patterns))

    def _find_entries(self, directory: str, patterns: Iterable[str]) -> dict[str, Entry]:
        return {
            path: entry for pattern in patterns for path, entry in self.tree.find_entries(directory, pattern).items()
        }


def has_row_file_rules(contract: Contract) -> bool:
    """Whether a rule reads files that the artifact has no digest of."""
    settings = (contract.duplicates, contract.contamination)
    return has_directory_file_contents(contract) or any(each and each.files for each in settings)


def _add_subdirectories(patterns: Collection[str]) -> list[str]:
    """A pattern that is no glob may name a directory."""
    return [*patterns, *(f"{pattern}/**" for pattern in patterns if not is_glob(pattern))]


def _get_directory(contract: Contract) -> str:
    return posixpath.dirname(get_root_relative_path(contract.paths, contract.file_name))


def _list_dvc_files(patterns: Iterable[str]) -> list[str]:
    """Return the .dvc files that may pin each of `patterns`, or a directory above it."""
    return [f"{path.as_posix()}.dvc" for name in patterns for path in (Path(name), *Path(name).parents) if path.name]
