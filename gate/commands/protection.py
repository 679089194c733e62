"""Keep a command from writing over a file that a contract reads."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from gate.contract.discover import find_contracts, find_repository_paths, is_contract
from gate.contract.fields import list_lookups
from gate.contract.model import Contract
from gate.contract.paths import PathResolver
from gate.contract.read import read_contract
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment, join_sql
from gate.errors import GateError, InputError
from gate.membership.ledger import Ledger
from gate.model.result import Result
from gate.pipeline.reports import README, list_report_patterns
from gate.pipeline.session import OpenAudit

PATH_TOKEN = re.compile(r"""[^\s,:'"{}\[\]]*\w[^\s,:'"{}\[\]]*""")


def list_non_membership_inputs(contract: Contract) -> list[str]:
    """Return the paths and globs of everything that `contract` names, except its membership."""
    tables = [*contract.source, *contract.rows.exclude]
    for lookup in list_lookups(contract):
        tables += lookup.table
    if contract.predictions:
        tables += contract.predictions.table
    return [
        contract.file_name,
        contract.artifact_name,
        *(table.path for table in tables),
        *list_report_patterns(contract, is_only_contract=True),
        *contract.dependents,
    ]


def matches_any_pattern(path: Path, resolver: PathResolver, patterns: Iterable[str]) -> bool:
    """Return whether a path, directory or glob in `patterns` includes `path`, or would once `path` exists."""
    target = Path(os.path.realpath(path))
    relative_path = PurePosixPath(Path(os.path.relpath(target, resolver.directory)).as_posix())
    for pattern in patterns:
        with suppress(GateError, OSError):  # the audit reports a pattern that cannot be resolved
            if target.is_relative_to(resolver.locate(pattern)):
                return True
            if relative_path.full_match(pattern) and ".." not in relative_path.parts:
                return True
            if target.exists() and any(
                _is_same_file(target, resolver.directory / n) for n in resolver.list_row_files(pattern)
            ):
                return True
    return False


def is_row_file(path: Path, ledger: Ledger) -> bool:
    """Return whether a row names the existing file `path`: by its id, `duplicates.files` or `contamination.files`."""
    if not path.is_file():
        return False
    query = rt"""select distinct replace(name, '\', '/') from ({_build_row_file_names_sql(ledger)})
                 where suffix(name, {path.name}) or suffix(name, {path.resolve().name})"""
    for (name,) in ledger.db.fetch_all(query):
        # An id is often relative to a data directory that the contract does not name.
        is_path_suffix = path.absolute().as_posix().endswith(f"/{name}")
        if is_path_suffix or _is_same_file(path, ledger.contract.paths.directory / name):
            return True
    return False


@cache_per_database
def _build_row_file_names_sql(ledger: Ledger) -> Fragment:
    contract = ledger.contract
    queries = [t"select id as name from rows"]
    if contract.duplicates and contract.duplicates.files:
        queries.append(t"select file from rows")
    if contract.contamination and (field := contract.contamination.files):
        ledger.load_columns("protected_files", lambda columns: {"file": columns.build_field_sql(field)})
        queries.append(t"select file from protected_files")
    return join_sql(queries, t" union all ")


def validate_output_paths(paths: Sequence[Path], result: Result) -> None:
    """Raise if one of `paths` is an input of an audited contract, or of another contract in the same repository."""
    contracts = {Path(audit.path).resolve(): audit.contract for audit in result.audits}
    if any(path.is_file() for path in paths):
        for root in {find_repository_paths(file).root for file in contracts}:
            for file in find_contracts(root):
                contracts.setdefault(file, None)
    for file, contract in contracts.items():
        if not file.is_file():
            continue
        resolver, patterns = _find_inputs(file, contract)
        for path in paths:
            if is_contract(path.name) or matches_any_pattern(path, resolver, patterns):
                raise build_overwrite_error(path, resolver.format_path(file.name))


def build_overwrite_error(path: Path, contract_path: str) -> InputError:
    return InputError(str(path), f"this is an input of {contract_path}, so it is not overwritten")


def _find_inputs(file: Path, contract: Contract | None) -> tuple[PathResolver, list[str]]:
    repository = find_repository_paths(file)
    try:
        contract = contract or read_contract(file, repository)
    except GateError:
        # The contract is invalid, so any word in it may be a path.
        resolver = PathResolver(file.parent, repository.root, repository.display_root)
        words = PATH_TOKEN.findall(file.read_text(encoding="utf-8", errors="replace"))
        return resolver, [file.name, "*split-artifact.json", README, str(repository.root / README), *set(words)]
    return contract.paths, [*list_non_membership_inputs(contract), *contract.membership.list_patterns()]


def _is_same_file(path: Path, other: Path) -> bool:
    return other.exists() and path.samefile(other)


class RowFileGuard:
    """Raises where a row of an audited contract names one of `paths`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._error: InputError | None = None

    def add(self, opened: OpenAudit) -> None:
        for path in self._paths:
            if opened.ledger and is_row_file(path, opened.ledger):
                self._error = self._error or build_overwrite_error(path, opened.audit.path)

    def validate(self) -> None:
        if self._error:
            raise self._error
