"""The split as it was last committed with its artifact, with which `record` can compare every row."""

import posixpath
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from gate.contract.artifact import Artifact
from gate.contract.discover import RepositoryPaths
from gate.contract.model import Contract
from gate.contract.read import read_artifact, read_contract
from gate.engine.database import Engine
from gate.errors import GateError
from gate.measure.fingerprints import PartitionHasher
from gate.measure.usage import sample_used_rows
from gate.membership.ledger import Ledger, open_ledger
from gate.storage.git import Repository
from gate.storage.git.command import Git, GitError
from gate.storage.git.snapshot import Snapshot
from gate.storage.git.tree import Tree


@dataclass(frozen=True)
class CommittedSplit:
    artifact: Artifact
    ledger: Ledger  # of exactly the files that `artifact` records


def find_artifact_commit(contract: Contract, artifact: Artifact | None = None) -> str | None:
    """Return the last commit that changed the contract's artifact; None if there is none, or it lacks `artifact`."""
    git, pathspec = Git(contract.paths.directory), f":(literal){contract.artifact_name}"
    try:
        commit = git.run("log", "-1", "--format=%H", "--", pathspec)
        if commit and artifact:
            text = artifact.id or "version"
            if git.run_optional("grep", "-q", "-F", "-e", text, commit, "--", pathspec) is None:
                return None
    except GitError:
        return None
    return commit or None


@contextmanager
def open_committed_split(contract: Contract, engine: Engine) -> Iterator[CommittedSplit | None]:
    """Yield None outside git, and where the artifact's last commit lacks the data that it records."""
    with ExitStack() as stack:
        try:
            committed = _open_committed_split(contract, engine, stack)
        except GateError:
            committed = None
        yield committed


def add_samples(artifact: Artifact, ledger: Ledger) -> Artifact:
    """Return `artifact`, which has no `samples`, measured again on `ledger`, the data that it records."""
    hasher = PartitionHasher(ledger)
    fingerprints = hasher.measure_fingerprints()
    if fingerprints.keys() != artifact.fingerprints.keys():
        return artifact
    used_rows = sample_used_rows(hasher, artifact)
    return replace(artifact, fingerprints=fingerprints, samples=hasher.measure_samples(), used_rows=used_rows)


def _open_committed_split(contract: Contract, engine: Engine, stack: ExitStack) -> CommittedSplit | None:
    commit = find_artifact_commit(contract)
    if commit is None:
        return None
    temporary_directory = stack.enter_context(TemporaryDirectory(prefix="split-gate-"))
    tree = Tree(Repository.open_local(contract.paths.root), commit)
    snapshot = Snapshot(tree, Path(temporary_directory, "committed"))
    directory = "/".join(contract.paths.directory.relative_to(contract.paths.root).parts)
    for name in (contract.file_name, contract.artifact_name):
        snapshot.write_files(tree.find_entries(directory, name))
    contract_path = snapshot.root / posixpath.join(directory, contract.file_name)
    committed_contract = read_contract(contract_path, RepositoryPaths(snapshot.root, snapshot.root))
    artifact = read_artifact(committed_contract)
    if artifact is None or any("pin" in file for file in artifact.files.values()):
        return None
    for table in committed_contract.list_tables():
        snapshot.write_files(tree.find_entries(directory, table.path))
    for pattern in committed_contract.membership.list_directory_patterns():
        snapshot.create_placeholders(
            tree.find_entries(directory, pattern) | tree.find_entries(directory, f"{pattern}/**")
        )
    ledger = stack.enter_context(open_ledger(committed_contract, artifact, engine))
    digests = {name: file.sha256 for name, file in ledger.inputs.describe_files().items()}
    return CommittedSplit(artifact, ledger) if digests == artifact.digests else None
