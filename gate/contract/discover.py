"""Find contracts, and the repository that bounds them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gate.errors import InputError
from gate.text.phrases import join_words

CONTRACT_NAME = re.compile(r"(.+\.)?split-contract\.(yaml|yml|json)")
SIMILAR_NAME = re.compile(r"split.*contr|contr.*split|split.?gate.*\.(ya?ml|json)$|^contract\.(ya?ml|json)$", re.I)
MAX_SIMILAR_FILES = 5
NO_CONTRACT = "no split-contract.yaml or NAME.split-contract.yaml found; `split-gate init --dry-run` needs none"


@dataclass(frozen=True)
class RepositoryPaths:
    """The directory that no path may leave, and the one that results name files from. Both resolved."""

    root: Path
    display_root: Path

    def format_path(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.display_root)).as_posix()


def is_contract(file_name: str) -> bool:
    return CONTRACT_NAME.fullmatch(file_name) is not None


def find_contracts(directory: Path) -> list[Path]:
    """Return every contract under `directory`, outside .git and installed packages, following no directory link."""
    contracts = []
    for parent, files in _walk_project(directory):
        contracts += [Path(parent, name) for name in files if "split-contract." in name and is_contract(name)]
    return sorted(contracts)


def find_similar_files(directory: Path) -> list[str]:
    """Return the files under `directory` that are named like a contract, relative to it."""
    paths = (Path(parent, name) for parent, files in _walk_project(directory) for name in filter(is_similar, files))
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def is_similar(path: str) -> bool:
    """Whether `path` may be meant as a contract. A workflow named after the gate is not."""
    return ".github/" not in path and SIMILAR_NAME.search(path.rpartition("/")[2]) is not None


def format_missing_contract(similar_paths: Iterable[str]) -> str:
    """Return the error message for a directory without a contract."""
    paths = sorted(filter(is_similar, similar_paths))[:MAX_SIMILAR_FILES]
    if not paths:
        return NO_CONTRACT
    return f"{NO_CONTRACT}. Similar files, which are not read under that name or path: {join_words(paths)}"


def _walk_project(directory: Path) -> Iterator[tuple[str, list[str]]]:
    for parent, subdirectories, files in os.walk(directory):
        if "pyvenv.cfg" in files and Path(parent) != directory:
            subdirectories.clear()
        subdirectories[:] = [name for name in subdirectories if name not in (".git", "node_modules")]
        yield parent, files


def find_repository_paths(path: Path) -> RepositoryPaths:
    """Return the bounds for a directory or contract: its git repository, else the working directory."""
    working_directory = Path.cwd().resolve()
    directory = (path if path.is_dir() else path.parent).resolve()
    repository = next((parent for parent in (directory, *directory.parents) if (parent / ".git").exists()), None)
    if repository:
        return RepositoryPaths(repository, working_directory)
    if directory.is_relative_to(working_directory) and not path.is_dir():
        return RepositoryPaths(working_directory, working_directory)
    return RepositoryPaths(directory, working_directory)


def find_single_contract(path: Path) -> tuple[Path, RepositoryPaths]:
    """Return the contract that a command works on: `path`, or the only one in or under that directory."""
    if not path.is_dir():
        return path, find_repository_paths(path)
    contracts = sorted(file for file in path.iterdir() if is_contract(file.name)) or find_contracts(path)
    if not contracts:
        raise InputError(str(path), format_missing_contract(find_similar_files(path)))
    if len(contracts) > 1:
        raise InputError(
            str(path), f"there are several contracts; name one, such as {join_words(map(str, contracts[:3]), 'or')}"
        )
    return contracts[0], find_repository_paths(path)
