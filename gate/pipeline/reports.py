"""The pipeline's last step: read each report once, and check its claims against the audits that cover it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gate.contract.artifact import Artifact, Json
from gate.contract.discover import find_contracts
from gate.contract.model import Contract
from gate.errors import GateError
from gate.model.measurements import Measurements
from gate.model.result import Audit, Finding, ReportedClaim
from gate.model.violations import RuleViolations
from gate.rules.outcome import apply_rule_results
from gate.rules.rule import Skip
lazy from gate.pipeline.report_claims import check_report, create_binder, select_bindings
lazy from gate.rules.registry import REPORT_RULES
lazy from gate.wording.bindings import Binding

README = "README.md"


def list_report_patterns(contract: Contract, *, is_only_contract: bool) -> list[str]:
    """Return the paths and globs of a contract's reports, relative to it. The default ones need not exist."""
    if contract.reports is not None:
        return list(contract.reports)
    root_readme = Path(os.path.relpath(contract.paths.root / README, contract.paths.directory)).as_posix()
    return [README, root_readme] if is_only_contract and root_readme != README else [README]


def list_report_files(contract: Contract, *, is_only_contract: bool) -> list[str]:
    """Return the reports that a contract covers, relative to the contract."""
    list_files = contract.paths.list_matches if contract.reports is None else contract.paths.list_files
    patterns = list_report_patterns(contract, is_only_contract=is_only_contract)
    return list(dict.fromkeys(name for pattern in patterns for name in list_files(pattern)))


def check_reports(audits: Sequence[Audit], *, is_only_contract: bool) -> list[Audit]:
    """Return the audits, in order, with the wording checks added."""
    checked = list(audits)
    display_paths: dict[Path, dict[int, str]] = {}  # report -> the index of each audit that covers it -> its name there
    for index, audit in enumerate(audits):
        if audit.contract and audit.measurements and audit.measurements.splits and audit.failure is None:
            paths = audit.contract.paths
            try:
                for name in list_report_files(audit.contract, is_only_contract=is_only_contract):
                    display_paths.setdefault(paths.resolve_file(name), {}).setdefault(index, paths.format_path(name))
            except GateError as error:
                checked[index] = replace(audit, failure=error)
    entries: dict[int, list[Finding | ReportedClaim]] = {}
    for path, names in display_paths.items():
        try:
            report_entries = check_report(path, next(iter(names.values())), [audits[index] for index in names])
        except GateError as error:
            for index in names:
                checked[index] = replace(checked[index], failure=checked[index].failure or error)
            continue
        for index, own_entries in zip(names, report_entries, strict=True):
            entries.setdefault(index, []).extend(own_entries)
    return [_apply_report_rules(audit, entries.get(index)) for index, audit in enumerate(checked)]


def bind_reports(contract: Contract, measurements: Measurements, previous: Sequence[Json]) -> list[Json]:
    """Return the artifact's `claims`: the `previous` ones that have not ended, and one for each other true number.

    If a report is missing or cannot be parsed, which `check` reports, `previous` is kept.
    """
    claims = []
    try:
        for name in _list_own_reports(contract):
            bindings = select_bindings(previous, contract, contract.paths.format_path(name))
            claims += [each.to_json() for each in create_binder(contract, measurements, name).bind(name, bindings)]
    except GateError:
        return list(previous)
    return claims


def describe_new_bindings(claims: Sequence[Json], previous: Sequence[Json]) -> list[str]:
    """Return one line of plain text for each of `claims` that is not among `previous`."""
    return [Binding.from_json(entry).describe() for entry in claims if entry not in previous]


def find_dropped_bindings(audit: Audit, base_artifact: Artifact | None) -> tuple[str, ...]:
    """Describe each number that `base_artifact` binds, that is still in a report, and that is no longer bound so."""
    contract, measurements = audit.contract, audit.measurements
    claims = audit.artifact.claims if audit.artifact else []
    if not (base_artifact and contract and measurements and measurements.splits):
        return ()
    if all(entry in claims for entry in base_artifact.claims):
        return ()
    dropped = []
    for name in _list_own_reports(contract):
        binder, display_path = create_binder(contract, measurements, name), contract.paths.format_path(name)
        before, after = (
            binder.resolve(select_bindings(entries, contract, display_path))
            for entries in (base_artifact.claims, claims)
        )
        dropped += [
            binding.describe()
            for number, binding in before.items()
            if number not in after or after[number].keys != binding.keys
        ]
    return tuple(dropped)


def _list_own_reports(contract: Contract) -> list[str]:
    root = contract.paths.root
    may_read_root = contract.reports is None and contract.paths.directory != root and (root / README).exists()
    return list_report_files(contract, is_only_contract=may_read_root and len(find_contracts(root)) <= 1)


def _apply_report_rules(audit: Audit, entries: list[Finding | ReportedClaim] | None) -> Audit:
    if audit.failure is not None or audit.measurements is None:
        return audit
    claims = tuple(entry for entry in entries or () if isinstance(entry, ReportedClaim))
    results: list[Finding | Skip] = [entry for entry in entries or () if isinstance(entry, Finding)]
    if all(claim.status == "ignored" for claim in claims):
        reason = "no report" if entries is None else "no claim about the split was found in the reports"
        results.append(Skip(reason if audit.measurements.splits else "the split is only planned"))
    for rule in REPORT_RULES:
        audit = apply_rule_results(audit, rule, rule.evaluate(results, RuleViolations()))
    return replace(audit, claims=claims)
