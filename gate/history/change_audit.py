"""Audit the contracts of a change, and add the findings of the history rules."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace

from gate.contract.artifact import Artifact
from gate.contract.model import ChangePolicy
from gate.engine.database import Engine
from gate.errors import InputError, as_gate_error
from gate.history.approval import compute_digest, find_owners
from gate.history.base_split import BaseSplit
from gate.history.origins import add_report_origins, add_split_origins
from gate.history.source_trees import CommitTree, SourceTree
from gate.history.split_changes import compare_rows, has_false_fingerprints
from gate.history.store_reads import find_read_digest, guard_store_reads, use_head_pins
from gate.history.term_changes import compare_terms, describe_added_contract
from gate.history.versions import ContractVersion, VersionPair
from gate.measure.violations import find_violations
from gate.model.changes import ChangeSummary, MembershipDiff
from gate.model.result import Approval, Audit
from gate.model.violations import RuleViolations
from gate.pipeline.contracts import ContractAuditor, Export, add_report_checks, open_file_audit
from gate.pipeline.redaction import redact_audit
from gate.pipeline.reports import find_dropped_bindings
from gate.pipeline.session import OpenAudit, ProgressCallback
from gate.rules import contract_changed, split_replaced
from gate.rules.contract_changed import ContractChange, find_lost_steps
from gate.rules.outcome import apply_rule_results
from gate.rules.rule import RuleResults, Skip
from gate.rules.split_replaced import SplitChange


@dataclass(frozen=True)
class TreeAudit:
    """Audits contracts of one tree, each once."""

    tree: SourceTree
    engine: Engine
    exports: Sequence[Export] = ()
    progress: ProgressCallback | None = None
    use_pins: Callable[[ContractVersion], AbstractContextManager[None]] = lambda _: nullcontext()
    auditor: ContractAuditor | None = None

    def audit_versions(
        self,
        versions: Sequence[ContractVersion],
        compare: Callable[[ContractVersion, OpenAudit], OpenAudit] | None = None,
    ) -> dict[str, Audit]:
        """Return the audits by path. `compare` adds to each one that has a ledger, while that is open."""
        repository = self.tree.repository_paths
        audits = [self._audit_version(version, compare) for version in versions]
        audits = add_report_checks(audits, [repository.root / version.path for version in versions], repository)
        return {version.path: audit for version, audit in zip(versions, audits, strict=True)}

    def _audit_version(
        self, version: ContractVersion, compare: Callable[[ContractVersion, OpenAudit], OpenAudit] | None
    ) -> Audit:
        repository = self.tree.repository_paths
        with ExitStack() as stack:
            try:
                stack.enter_context(self.use_pins(version))
                if version.contract:
                    self.tree.materialize_all(version.contract)
                file = repository.root / version.path
                opened = stack.enter_context(
                    open_file_audit(file, repository, self.engine, self.progress, self.auditor)
                )
                if compare and opened.ledger:
                    opened = compare(version, opened)
            except Exception as error:
                path = self.tree.format_path(version.path)
                opened = OpenAudit(redact_audit(Audit(path, as_gate_error(error, path), version.contract)))
            for export in self.exports:
                export.add(opened)
            return opened.audit


@dataclass(frozen=True)
class _Comparison:
    """What was found while the head's ledger was open. A new contract has no `base_split`."""

    split_results: RuleResults
    contract_change: ContractChange | None = None
    base_split: BaseSplit | None = None


@dataclass(frozen=True)
class ChangeAudit:
    base: CommitTree
    head: SourceTree
    exports: Sequence[Export] = ()
    progress: ProgressCallback | None = None
    _comparisons: dict[str, _Comparison] = field(default_factory=dict)  # by the head's path

    def audit_pairs(
        self, pairs: Sequence[VersionPair], report_sharers: Collection[ContractVersion] = ()
    ) -> list[Audit]:
        """Return an audit for each pair. `report_sharers` are measured too: a claim is false only if false for all."""
        return guard_store_reads(pairs, self.base, self.head, lambda pairs: self._audit_pairs(pairs, report_sharers))

    def _audit_pairs(self, pairs: Sequence[VersionPair], report_sharers: Collection[ContractVersion]) -> list[Audit]:
        pairs_by_path = {pair.after.path: pair for pair in pairs if pair.after}
        with Engine() as engine, ExitStack() as base_ledgers:

            def compare(version: ContractVersion, opened: OpenAudit) -> OpenAudit:
                pair = pairs_by_path.get(version.path)
                return self._compare_versions(pair.before, version, opened, base_ledgers) if pair else opened

            def use_pins(version: ContractVersion) -> AbstractContextManager[None]:
                return use_head_pins(version, pairs_by_path.get(version.path), self.base, self.head)

            versions = [*(pair.versions[-1] for pair in pairs_by_path.values()), *report_sharers]
            head_audit = TreeAudit(self.head, engine, self.exports, self.progress, use_pins)
            audits = head_audit.audit_versions(versions, compare)
            pair_audits = [self._add_history_rules(pair, audits) for pair in pairs]
        # A claim that looks false may be about a split that could not be measured.
        if any(claim.status == "false" for audit in pair_audits for claim in audit.claims):
            return pair_audits + [audits[other.path] for other in report_sharers if audits[other.path].failure]
        return pair_audits

    def _compare_versions(
        self, before: ContractVersion | None, after: ContractVersion, opened: OpenAudit, base_ledgers: ExitStack
    ) -> OpenAudit:
        audit, ledger = opened.audit, opened.ledger
        assert ledger is not None
        if before is None:
            results: RuleResults = [Skip("the base has no such split")]
            if has_false_fingerprints(self.head, opened, None):
                change = SplitChange(
                    ledger.contract, audit.artifact, None, MembershipDiff(), has_false_fingerprints=True
                )
                results = list(split_replaced.RULE.evaluate(change, RuleViolations()))
            self._comparisons[after.path] = _Comparison(results)
            return replace(opened, audit=replace(audit, change=ChangeSummary("added")))

        base_split = BaseSplit(self.base, before, audit, ledger, base_ledgers)
        policy = before.contract.changes if before.contract else ChangePolicy(train="approval")
        rows = compare_rows(base_split, opened, policy)
        base_artifact = None
        with suppress(InputError):  # `rows.diff` reports it
            base_artifact = base_split.artifact
        old, new = base_split.contract, ledger.contract
        # The base's dependents count too, so that a change cannot shorten the list.
        dependents = self.base.find_files(old, old.dependents) | self.head.find_files(new, new.dependents)
        split_change = SplitChange(
            new,
            audit.artifact,
            base_artifact,
            rows.diff,
            tuple(map(self.head.format_path, sorted(dependents))) or tuple(map(new.paths.format_path, new.dependents)),
            is_restored=_is_restored(base_artifact, audit) and old.membership == new.membership,
            has_false_fingerprints=has_false_fingerprints(self.head, opened, base_split),
        )
        split_findings = list(split_replaced.RULE.evaluate(split_change, RuleViolations()))
        contract_change = replace(
            compare_terms(self.base, self.head, before, after, audit, ledger),
            is_artifact_deleted=_is_artifact_deleted(base_artifact, audit.artifact) and not split_findings,
            lost_steps=find_lost_steps(base_artifact, audit.artifact),
            dropped_bindings=find_dropped_bindings(audit, base_artifact),
        )
        self._comparisons[after.path] = _Comparison(split_findings, contract_change, base_split)

        audit = add_split_origins(opened, base_split, rows.ledger_diff.changed_rows if rows.ledger_diff else None)
        violations = dict(opened.violations)
        query = rows.ledger_diff.build_violations_sql() if self.exports and rows.ledger_diff else None
        if table := find_violations(ledger, query):
            violations[split_replaced.RULE.name] = table
        return OpenAudit(replace(audit, change=rows.summary), ledger, violations)

    def _add_history_rules(self, pair: VersionPair, audits: dict[str, Audit]) -> Audit:
        """`audits` have their reports' findings, by the head's path."""
        if pair.after is None:
            path = self.head.format_path(pair.versions[0].path)
            audit = Audit(path, change=ChangeSummary("retired"))
            return self._add_approval(pair, audit, ContractChange(path, is_retired=True))
        audit, comparison = audits[pair.after.path], self._comparisons.get(pair.after.path)
        if comparison is None or audit.measurements is None:
            return audit
        if comparison.base_split:
            audit = add_report_origins(audit, comparison.base_split)
        change = comparison.contract_change
        if change is None:
            change = describe_added_contract(self.base, self.head, pair.after, audit, audits.values())
        return self._add_approval(pair, audit, change, comparison.split_results)

    def _add_approval(
        self, pair: VersionPair, audit: Audit, change: ContractChange, split_results: RuleResults | None = None
    ) -> Audit:
        """Add the history rules' findings, and the approval that would lift them."""
        contract_findings = contract_changed.RULE.evaluate(change, RuleViolations())
        audit = apply_rule_results(audit, contract_changed.RULE, contract_findings)
        if split_results is not None:
            audit = apply_rule_results(audit, split_replaced.RULE, split_results)
        if not any(finding.approvable for finding in audit.findings):
            return audit
        before, after = pair.before, pair.after
        lost_reports = None
        if before and after:
            lost_reports = sorted(self.base.list_reports(before.contract) - self.head.list_reports(after.contract))
        digest = compute_digest(
            before and (before.digest, self.base.list_inputs(before), self._get_recorded_id(before)),
            after and after.digest,
            _get_digests(audit),
            audit.artifact and audit.artifact.membership_sha256,
            lost_reports,
            change.is_artifact_deleted,
            change.lost_steps,
            *change.dropped_bindings,
        )
        approvable_rules = {finding.rule for finding in audit.findings if finding.approvable}
        if approvable_rules == {contract_changed.RULE.name} and not change.old_term_findings:
            # Reading the stored tables showed nothing new, so the approval to read them covers the change.
            digest = find_read_digest(pair, self.base, self.head) or digest
        return replace(audit, approval=Approval(digest, find_owners(pair, self.base.versions.values())))

    def _get_recorded_id(self, before: ContractVersion) -> str | None:
        """The id covers the base's inline lists, and its data outside git."""
        with suppress(InputError):
            if before.contract and (artifact := self.base.read_artifact(before.contract)):
                return artifact.derived_id
        return None


def _is_artifact_deleted(before: Artifact | None, after: Artifact | None) -> bool:
    return before is not None and (after is None or bool(before.files and not after.files))


def _is_restored(base_artifact: Artifact | None, audit: Audit) -> bool:
    if not (base_artifact and base_artifact.files and audit.artifact):
        return False
    recorded = (base_artifact.digests, base_artifact.membership_sha256)
    return (_get_digests(audit), audit.artifact.membership_sha256) == recorded


def _get_digests(audit: Audit) -> dict[str, str]:
    return {name: file.sha256 for name, file in audit.measurements.files.items()} if audit.measurements else {}
