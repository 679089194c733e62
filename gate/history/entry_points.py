"""The entry points: a change between commits, one commit, and the working tree against a commit."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gate.contract.discover import (
    MAX_SIMILAR_FILES,
    RepositoryPaths,
    find_contracts,
    find_repository_paths,
    find_similar_files,
    format_missing_contract,
)
from gate.errors import InputError, as_gate_error
from gate.history.scope import find_affected_pairs, find_report_sharers
from gate.history.source_trees import CommitTree, SourceTree
from gate.history.versions import VersionPair, pair_versions
from gate.history.workspace import Workspace
from gate.model.result import Audit, Result
from gate.storage.git import Repository
from gate.storage.git.snapshot import Snapshot
from gate.storage.git.tree import Tree
from gate.text.phrases import join_first_words
lazy from gate.engine.database import Engine
lazy from gate.history.change_audit import ChangeAudit, TreeAudit
lazy from gate.pipeline.contracts import ContractAuditor, Export


def audit_change(
    repository: Repository,
    base: str,
    head: str,
    *,
    path: str = ".",
    workspace: Path | None = None,
    exports: Sequence[Export] = (),
) -> Result:
    """Merge two commits, and audit the contracts under `path` that this touches, with the history rules.

    No audits means that no split is touched. Raises GateError where there is no merged tree to audit.
    """
    path = posixpath.normpath(path)
    revisions = {"base": base, "head": repository.merge(base, head)}
    with _open_commits(repository, revisions, workspace, [path]) as (before, after):
        if not (before.has_path(path) or after.has_path(path)):
            return _create_error_result(
                path, "the repository has no such directory or contract; correct the action's `path`"
            )
        pairs = _select_pairs([path], pair_versions(before.versions, after.versions))
        if not pairs:
            return _create_error_result(path, _explain_missing_contract(after, workspace))
        pairs = find_affected_pairs(pairs, before, after)
        if not pairs:
            return Result(())
        report_sharers = find_report_sharers(pairs, after)
        # One request for both trees, in which the server can send a file as its difference from the other version.
        old = before.list_parsed_blobs(pair.before for pair in pairs if pair.after)
        new = after.list_parsed_blobs([*(pair.after for pair in pairs), *report_sharers])
        with ThreadPoolExecutor(1) as background:
            download = background.submit(repository.fetch_blobs, old | new)
            change = ChangeAudit(before, after, exports)  # imports DuckDB during the download
            download.result()
        return Result(tuple(change.audit_pairs(pairs, report_sharers)))


def audit_commit(
    repository: Repository,
    commit: str,
    *,
    path: str = ".",
    workspace: Path | None = None,
    exports: Sequence[Export] = (),
    auditor: ContractAuditor | None = None,
) -> Result:
    """Audit every contract under `path`. Raises GateError where the commit cannot be fetched."""
    path = posixpath.normpath(path)
    repository.fetch(commit)
    with _open_commits(repository, {"head": commit}, workspace, [path]) as (head,):
        pairs = _select_pairs([path], pair_versions({}, head.versions))
        if not pairs:
            return _create_error_result(path, _explain_missing_contract(head, workspace))
        versions = [version for pair in pairs for version in pair.versions]
        with Engine() as engine:
            tree_audit = TreeAudit(head, engine, exports, auditor=auditor)
            audits = tree_audit.audit_versions([*versions, *find_report_sharers(pairs, head)])
        return Result(tuple(audits[version.path] for version in versions))


def check_against(
    paths: Sequence[Path], base_ref: str, progress: Callable[[str], None] | None = None, exports: Sequence[Export] = ()
) -> Result:
    """Audit the working tree's contracts in or under `paths` as a change to `base_ref`. Never raises."""
    paths_by_repository: dict[RepositoryPaths, list[str]] = {}
    for path in paths:
        repository_paths = find_repository_paths(path)
        absolute_path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        paths_by_repository.setdefault(repository_paths, []).append(
            absolute_path.relative_to(repository_paths.root).as_posix()
        )
    audits: list[Audit] = []
    for repository_paths, names in paths_by_repository.items():
        try:
            audits += _check_repository(repository_paths, names, base_ref, progress, exports)
        except Exception as error:
            display_path = repository_paths.format_path(repository_paths.root / names[0])
            audits.append(Audit(display_path, as_gate_error(error, display_path)))
    return Result(tuple(audits))


def _check_repository(
    repository_paths: RepositoryPaths,
    paths: list[str],
    base_ref: str,
    progress: Callable[[str], None] | None,
    exports: Sequence[Export],
) -> list[Audit]:
    if not (repository_paths.root / ".git").exists():
        raise InputError(
            repository_paths.format_path(repository_paths.root),
            "--base compares with a commit, and this is not in a git repository",
        )
    repository, head = Repository.open_local(repository_paths.root), SourceTree(repository_paths, paths)
    with _open_commits(repository, {"base": repository.find_fork_point(base_ref)}, repository_paths.root, paths) as (
        base,
    ):
        pairs = _select_pairs(paths, pair_versions(base.versions, head.versions))
        audits = ChangeAudit(base, head, exports, progress).audit_pairs(pairs)
    for path in paths:
        if not _select_pairs([path], pairs):
            cause = "no such file"
            if (repository_paths.root / path).exists():
                cause = format_missing_contract(find_similar_files(repository_paths.root / path))
            audits += _create_error_result(repository_paths.format_path(repository_paths.root / path), cause).audits
    return audits


@contextmanager
def _open_commits(
    repository: Repository, revisions: Mapping[str, str], workspace: Path | None, named: Collection[str]
) -> Iterator[list[CommitTree]]:
    """Open a tree for each of the `revisions`, which are given by role: "base" or "head"."""
    blob_files: dict[str, Path] = {}
    with TemporaryDirectory(prefix="split-gate-") as directory:
        trees: dict[str, CommitTree] = {}
        for role, revision in revisions.items():
            snapshot = Snapshot(Tree(repository, revision), Path(directory, role), blob_files, workspace)
            untracked_data = Workspace(workspace, snapshot, is_base=role == "base") if workspace else None
            trees[role] = CommitTree(snapshot, untracked_data, named, trees.get("base"))
        yield list(trees.values())


def _select_pairs(paths: Collection[str], pairs: Sequence[VersionPair]) -> list[VersionPair]:
    """A contract that moves out of a directory is still audited with it."""
    prefixes = tuple("" if path == "." else f"{path}/" for path in paths)
    return [pair for pair in pairs if any(f"{version.path}/".startswith(prefixes) for version in pair.versions)]


def _explain_missing_contract(commit: CommitTree, workspace: Path | None) -> str:
    """Name the files of `commit` that look like a contract, and the contracts that only `workspace` has."""
    message = format_missing_contract(commit.tree.entries)
    if workspace is None:
        return message
    paths = (file.relative_to(workspace).as_posix() for file in find_contracts(workspace))
    if untracked_paths := [path for path in paths if path not in commit.tree.entries]:
        names = join_first_words(untracked_paths, MAX_SIMILAR_FILES)
        message += f". The workspace has {names}, which the commit lacks: check .gitignore, and commit it"
    return message


def _create_error_result(path: str, cause: str) -> Result:
    return Result((Audit(path, InputError(path, cause)),))
