"""Write the contract, its schema, the artifact and the workflows: all of them, or none."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gate.commands.files import open_transaction, write_atomically
from gate.commands.init.draft import SCHEMA_PATH, Draft
from gate.commands.record import record_split
from gate.contract.discover import RepositoryPaths
from gate.contract.model import Contract
from gate.contract.paths import PathResolver
from gate.contract.schema import SCHEMAS
from gate.errors import GateError, InputError
from gate.model.result import Audit, Result
from gate.pipeline.contracts import add_report_checks
from gate.pipeline.evaluation import run_rule
from gate.pipeline.session import OpenAudit
from gate.rules import artifact_stale, unrecorded
from gate.rules.outcome import apply_rule_results
from gate.rules.rule import RuleContext


@dataclass(frozen=True)
class InitResult:
    result: Result
    written_paths: tuple[str, ...] = ()
    kept_paths: tuple[str, ...] = ()  # they existed already


def create_empty_contract(repository: RepositoryPaths, name: str | None, *, must_be_new: bool) -> Contract:
    """Return a contract in the working directory."""
    paths = PathResolver(repository.display_root, repository.root, repository.display_root)
    stem = f"{name}.split-contract" if name else "split-contract"
    for file_name in (f"{stem}.yaml", f"{stem}.yml", f"{stem}.json"):
        if must_be_new and os.path.lexists(paths.directory / file_name):
            cause = "it exists, and init overwrites nothing; edit it, or draft another with --name NAME"
            raise InputError(file_name, cause)
    return Contract(paths, f"{stem}.yaml", name)


def preview_draft(draft: Draft, repository: RepositoryPaths) -> InitResult:
    """Return the result without the warning that there is no artifact, which `init` would write."""
    audit = draft.opened.audit
    audit = replace(audit, findings=tuple(each for each in audit.findings if each.rule != unrecorded.RULE.name))
    checks = {rule: check for rule, check in audit.checks.items() if rule != unrecorded.RULE.name}
    return InitResult(_check_reports(draft, replace(audit, checks=checks), repository))


def install_draft(draft: Draft, repository: RepositoryPaths, workflow_texts: Mapping[str, str]) -> InitResult:
    """`workflow_texts` has each workflow by its path in the repository."""
    contract, paths = draft.contract, draft.contract.paths
    artifact_path = paths.directory / contract.artifact_name
    schema_path = repository.root / SCHEMA_PATH
    workflows = {repository.root / name: text for name, text in workflow_texts.items()}
    kept_paths = [path for path in (artifact_path, *workflows) if os.path.lexists(path)]
    texts = {paths.directory / contract.file_name: draft.text}
    if workflows.keys().isdisjoint(kept_paths):  # one workflow of a pair has no effect
        texts |= workflows
    if not os.path.lexists(schema_path):
        texts[schema_path] = (SCHEMAS / "contract.schema.json").read_text(encoding="utf-8")
    written_paths = list(texts)
    audit = draft.opened.audit
    with open_transaction():
        for path, text in texts.items():
            if os.path.lexists(path):
                cause = "it was created while init was running, and init overwrites nothing"
                raise InputError(repository.format_path(path), cause)
            write_atomically(paths.locate(str(path)), text.encode())
        if contract.stage == "active" and artifact_path not in kept_paths:
            audit = _record_artifact(draft.opened)
            written_paths.insert(1, artifact_path)
        result = _check_reports(draft, audit, repository)
    format_path = repository.format_path
    return InitResult(result, tuple(map(format_path, written_paths)), tuple(map(format_path, kept_paths)))


def _check_reports(draft: Draft, audit: Audit, repository: RepositoryPaths) -> Result:
    (audit,) = add_report_checks([audit], [draft.contract.paths.directory / draft.contract.file_name], repository)
    if audit.error:
        raise GateError(f"{audit.error}\nnothing was written")
    return Result((audit,))


def _record_artifact(opened: OpenAudit) -> Audit:
    """Record the split without reading the rows again, and return the audit that a later `check` gives."""
    audit, ledger = opened.audit, opened.ledger
    assert ledger is not None and audit.measurements is not None
    artifact = record_split(ledger.contract, measured=(ledger, audit.measurements)).artifact
    context = RuleContext(ledger.contract, artifact, audit.measurements)
    for rule in (unrecorded.RULE, artifact_stale.RULE):
        audit = apply_rule_results(audit, rule, run_rule(rule, context, ledger)[0])
    return replace(audit, artifact=artifact)
