"""Audit contract files and their reports: what the command line, the action and the Python API all run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from gate.contract.artifact import Artifact
from gate.contract.discover import (
    RepositoryPaths,
    find_contracts,
    find_repository_paths,
    find_similar_files,
    format_missing_contract,
)
from gate.contract.model import Contract
from gate.contract.read import read_artifact, read_contract
from gate.engine.database import Engine
from gate.errors import InputError, as_gate_error
from gate.model.result import Audit, Result
from gate.pipeline.redaction import redact_audit
from gate.pipeline.reports import check_reports
from gate.pipeline.session import OpenAudit, ProgressCallback, open_audit

# Replaces the embedded engine, as a cluster does. Its audit has no ledger, so nothing can be exported or compared.
type ContractAuditor = Callable[[Contract, Artifact | None, ProgressCallback | None], Audit]


class Export(Protocol):
    """A file of rows, such as `--ledger` and `--violations`, to which each contract adds its own."""

    def add(self, opened: OpenAudit) -> None: ...


def check_paths(
    paths: Sequence[Path],
    *,
    exports: Sequence[Export] = (),
    progress: ProgressCallback | None = None,
    auditor: ContractAuditor | None = None,
) -> Result:
    """Audit the contracts in `paths`, and all under the directories in it. A failure is an audit with ERROR."""
    files_by_repository: dict[RepositoryPaths, dict[Path, None]] = {}
    failures = []
    for path in paths:
        repository = find_repository_paths(path)
        files = find_contracts(path) if path.is_dir() else [path]
        if not files:
            display_path = repository.format_path(path.resolve())
            failures.append(
                Audit(display_path, InputError(display_path, format_missing_contract(find_similar_files(path))))
            )
        for file in files:
            files_by_repository.setdefault(repository, {})[file.parent.resolve() / file.name] = None
    audits = []
    for repository, unique_files in files_by_repository.items():
        audits += audit_contracts(list(unique_files), repository, exports=exports, progress=progress, auditor=auditor)
    return Result((*audits, *failures))


def audit_contracts(
    files: Sequence[Path],
    repository: RepositoryPaths,
    *,
    exports: Sequence[Export] = (),
    progress: ProgressCallback | None = None,
    auditor: ContractAuditor | None = None,
) -> list[Audit]:
    """A contract that fails does not stop the others."""
    audits = []
    with Engine() as engine:
        for file in files:
            with open_file_audit(file, repository, engine, progress, auditor) as opened:
                for export in exports:
                    export.add(opened)
                audits.append(opened.audit)
    return add_report_checks(audits, files, repository)


@contextmanager
def open_file_audit(
    file: Path,
    repository: RepositoryPaths,
    engine: Engine,
    progress: ProgressCallback | None = None,
    auditor: ContractAuditor | None = None,
) -> Iterator[OpenAudit]:
    """`open_audit` for a contract and artifact that have yet to be read."""
    contract = None
    try:
        contract = read_contract(file, repository)
        artifact = read_artifact(contract)
    except Exception as error:
        display_path = repository.format_path(file.parent.resolve() / file.name)
        failure = Audit(display_path, as_gate_error(error, display_path), contract)
    else:
        if auditor:
            yield OpenAudit(auditor(contract, artifact, progress))
            return
        with open_audit(contract, artifact, engine, progress) as opened:
            yield opened
        return
    yield OpenAudit(failure)


def add_report_checks(audits: Sequence[Audit], files: Sequence[Path], repository: RepositoryPaths) -> list[Audit]:
    """`audits` are those of the contracts in `files`."""
    try:
        is_only_contract = len(files) == 1 and _is_only_contract(files[0], repository)
        audits = check_reports(audits, is_only_contract=is_only_contract)
    except Exception as error:
        audits = [replace(audit, failure=audit.failure or as_gate_error(error, audit.path)) for audit in audits]
    return [redact_audit(audit) for audit in audits]


def _is_only_contract(file: Path, repository: RepositoryPaths) -> bool:
    """This decides only whether the repository's README is read, so the tree is searched only where that matters."""
    is_root_readme_elsewhere = file.parent.resolve() != repository.root and (repository.root / "README.md").exists()
    return not is_root_readme_elsewhere or len(find_contracts(repository.root)) <= 1
