"""The base's version of one contract's split. Each part is read at most once, and only if something needs it."""

import filecmp
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import cached_property

from gate.contract.artifact import Artifact
from gate.contract.model import Contract
from gate.errors import GateError
from gate.formats.files import list_table_files
from gate.history.source_trees import CommitTree, has_row_file_rules
from gate.history.versions import ContractVersion
from gate.membership.ledger import Ledger, open_ledger
from gate.model.result import Audit
from gate.pipeline.contracts import add_report_checks
from gate.pipeline.session import audit_ledger
from gate.storage.stores.session import get_pins, use_pins


class BaseSplit:
    def __init__(
        self, tree: CommitTree, version: ContractVersion, head_audit: Audit, head_ledger: Ledger, stack: ExitStack
    ) -> None:
        """`stack` closes the base's ledger."""
        self._tree, self._head_audit, self._stack = tree, head_audit, stack
        self._head_contract, self._engine = head_ledger.contract, head_ledger.engine
        self._is_valid = version.contract is not None
        # An invalid contract cannot say how to read the base's data, so its repair does.
        self.contract = version.contract or replace(
            head_ledger.contract, paths=version.paths, file_name=version.file_name
        )

    @cached_property
    def artifact(self) -> Artifact | None:
        """Raises InputError if it is invalid."""
        return self._tree.read_artifact(self.contract)

    @property
    def has_artifact(self) -> bool:
        return bool(self._tree.find_files(self.contract, [self.contract.artifact_name]))

    @property
    def has_untracked_files(self) -> bool:
        return self.artifact is not None and self._tree.has_untracked_files(self.contract, self.artifact)

    @cached_property
    def has_same_data(self) -> bool:
        """Whether the head reads the same bytes in the same way. Raises InputError if the base's are unavailable.

        A field that now reads another column is a change of contract only.
        """
        old, new = self.contract, self._head_contract
        self._materialize_inputs()
        if _describe_layout(old, self.artifact) != _describe_layout(new, self._head_audit.artifact):
            return False
        with self._use_pins():
            old_files = list_table_files(old.paths, old.list_tables())
        new_files = list_table_files(new.paths, new.list_tables())
        if [file.name for file in old_files] != [file.name for file in new_files]:
            return False
        return all(
            before.path == after.path or filecmp.cmp(before.path, after.path, shallow=False)
            for before, after in zip(old_files, new_files, strict=True)
        )

    @cached_property
    def ledger(self) -> Ledger:
        """Raises InputError if the base's data is unavailable or invalid."""
        self._materialize_inputs()
        contract = self.contract
        has_copies = any(finding.rule in ("duplicates", "near-duplicates") for finding in self._head_audit.findings)
        if contract.rows.id and not has_copies:
            contract = replace(contract, duplicates=False)  # contents take long to hash
        with self._use_pins():
            return self._stack.enter_context(open_ledger(contract, self.artifact, self._engine))

    @cached_property
    def audit(self) -> Audit | None:
        """The audit without the reports; None if it fails. Valid only for the rules that the head has findings of."""
        if not self._is_valid:
            return None
        try:
            if self._has_same_inputs():
                return replace(self._head_audit, contract=self.contract)
            with self._use_pins():
                self._tree.materialize_all(self.contract)
                return audit_ledger(self.ledger, self.artifact).audit
        except GateError:
            return None

    @cached_property
    def report_audit(self) -> Audit | None:
        """`audit` with the reports."""
        if self.audit is None:
            return None
        try:
            self._tree.materialize_reports(self.contract)
        except GateError:
            return None
        file = self.contract.paths.directory / self.contract.file_name
        return add_report_checks([self.audit], [file], self._tree.repository_paths)[0]

    def _use_pins(self) -> AbstractContextManager[None]:
        return use_pins(self.contract.paths, self.artifact, is_required=True)

    def _has_same_inputs(self) -> bool:
        contract = self.contract
        if contract != self._head_contract or contract.predictions or has_row_file_rules(contract):
            return False
        return self.artifact == self._head_audit.artifact and self.has_same_data

    def _materialize_inputs(self) -> None:
        """Without one of its shards the base would look smaller, and the loss of that shard like no change."""
        self._tree.materialize_inputs(self.contract)
        directory_patterns = self.contract.membership.list_directory_patterns()
        if self.artifact:
            for name in sorted(self.artifact.files.keys() - get_pins(self.artifact).keys() - set(directory_patterns)):
                self.contract.paths.resolve_file(name)


def _describe_layout(contract: Contract, artifact: Artifact | None) -> object:
    return (
        (contract.stage, contract.source, contract.membership, contract.rows.exclude, contract.time.format),
        {partition.name: partition.role for partition in contract.partitions},
        [contract.paths.list_row_files(pattern) for pattern in contract.membership.list_directory_patterns()],
        artifact and artifact.membership,
    )
