"""A contract as one side of a change has it, and which version of the base each one continues."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gate.contract.discover import RepositoryPaths
from gate.contract.model import Contract
from gate.contract.paths import PathResolver
from gate.contract.read import MAX_CONTRACT_BYTES, parse_contract
from gate.contract.text import read_text
from gate.errors import GateError, InputError, as_gate_error


@dataclass(frozen=True)
class ContractVersion:
    path: str  # from the root, like every path in this package
    paths: PathResolver
    text: str  # empty where the file cannot be read
    contract: Contract | None
    error: GateError | None = None  # why there is no contract

    @classmethod
    def read_file(cls, path: str, repository: RepositoryPaths) -> ContractVersion:
        file = repository.root / path
        text = ""
        paths = PathResolver(file.parent, repository.root, repository.display_root)
        try:
            text = read_text(paths.resolve_file(file.name), paths.format_path(file.name), MAX_CONTRACT_BYTES)
            return cls(path, paths, text, parse_contract(text, paths, file.name))
        except Exception as error:
            return cls(path, paths, text, None, as_gate_error(error, path))

    @property
    def directory(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def digest(self) -> str:
        return hashlib.sha256("\n".join([self.path, *self.text.splitlines()]).encode(errors="replace")).hexdigest()

    @property
    def inputs(self) -> frozenset[str]:
        """The paths and globs that its rows and membership come from."""
        return frozenset(get_root_relative_path(self.paths, pattern) for pattern in list_input_patterns(self.contract))


@dataclass(frozen=True)
class VersionPair:
    before: ContractVersion | None  # None: added
    after: ContractVersion | None  # None: retired

    @property
    def versions(self) -> list[ContractVersion]:
        return [version for version in (self.before, self.after) if version]


def get_root_relative_path(paths: PathResolver, name: str) -> str:
    return Path(os.path.relpath(paths.directory / name, paths.root)).as_posix()


def iter_matches(paths: PathResolver, patterns: Iterable[str]) -> Iterator[str]:
    """Yield the files that `patterns` match, from the root. The audit itself rejects a pattern that leads outside."""
    for pattern in patterns:
        with suppress(InputError):
            yield from (get_root_relative_path(paths, name) for name in paths.list_matches(pattern))


def list_input_patterns(contract: Contract | None) -> list[str]:
    return contract.list_input_patterns() if contract else []


# Signs that a contract at a new path is one that the base had at another, the strongest first.
MOVE_PREDICATES: tuple[Callable[[ContractVersion, ContractVersion], object], ...] = (
    lambda old, new: old.inputs == new.inputs and old.contract == new.contract and old.contract,
    lambda old, new: old.text == new.text,
    lambda old, new: old.contract and new.contract and old.contract.name and old.contract.name == new.contract.name,
    lambda old, new: old.inputs & new.inputs,
    lambda old, new: set(list_input_patterns(old.contract)) & set(list_input_patterns(new.contract)),
    lambda old, new: old.directory == new.directory,
)


def pair_versions(before: Mapping[str, ContractVersion], after: Mapping[str, ContractVersion]) -> list[VersionPair]:
    """Return every contract of either side, once. A move must not pass as a retirement and a fresh start."""
    removed = {path: version for path, version in before.items() if path not in after}
    origins = {path: before.get(path) for path in after}
    for is_moved in MOVE_PREDICATES:
        for path in [path for path, origin in origins.items() if origin is None]:
            if match := next((old for old in removed.values() if is_moved(old, after[path])), None):
                origins[path] = removed.pop(match.path)
    return [
        *(VersionPair(origins[path], new) for path, new in after.items()),
        *(VersionPair(old, None) for old in removed.values()),
    ]
