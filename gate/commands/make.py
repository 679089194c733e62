"""Draw the split once, write it where the contract names it, and record it. All of that happens, or none."""

import re
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from gate.commands.files import edit_text, open_transaction, write_atomically
from gate.commands.make_extension import EXTENSIBLE_SPLITTERS, extend_assignment
from gate.commands.make_membership import Assignment, encode_membership
from gate.commands.make_splitter import resolve_splitter
from gate.commands.plan import SourceAnalysis, analyze_source
from gate.commands.record import ReasonRequiredError, record_split
from gate.commands.store_writes import reject_stored_membership
from gate.contract.artifact import Artifact, Json
from gate.contract.model import Contract
from gate.contract.read import read_artifact
from gate.contract.splitter import format_stages, parse_recorded_stages, parse_required_stages
from gate.engine.database import Engine
from gate.errors import InputError
from gate.measure.row_arrays import RowArrays
from gate.membership.layout import MAX_SPLITS
from gate.membership.ledger import open_ledger
from gate.membership.planned import find_existing_membership
from gate.membership.writing import resolve_source_contract
from gate.model.result import Audit, Finding
from gate.pipeline.evaluation import run_rule
from gate.pipeline.session import ProgressCallback
from gate.rules import group_identity, row_identity
from gate.rules.rule import RuleContext
from gate.solve.rows import UNASSIGNED, CannotDrawError
from gate.solve.splitters import draw_splits, get_library_versions
from gate.solve.witness import can_have_unused_rows
from gate.text.phrases import format_count, join_words


@dataclass(frozen=True)
class MakeResult:
    artifact: Artifact
    written: list[str]
    added_row_count: int = 0  # by `--extend`


def make_split(
    contract: Contract, reason: str | None, progress: ProgressCallback, *, extend: bool = False
) -> MakeResult | Audit:
    """For an infeasible contract, return the audit that explains why."""
    if contract.splitter is None:
        raise InputError(contract.path, "it names no splitter; add one, such as `splitter: {name: constrained}`")
    reject_stored_membership(contract)
    sourced = resolve_source_contract(contract)
    if extend:
        _validate_extension(sourced)
    else:
        validate_replacement(sourced, reason)
    with analyze_source(sourced, progress) as analysis:
        _validate_identities(contract, analysis)
        feasibility = analysis.audit.feasibility
        if feasibility and feasibility.status == "infeasible":
            return analysis.audit
        progress("drawing")
        added_row_count = 0
        try:
            if extend:
                assignment, record, added_row_count = extend_assignment(sourced, read_artifact(contract), analysis)
            else:
                assignment, record = _draw_assignment(contract, analysis)
        except CannotDrawError as error:
            cause = f"{format_stages(parse_required_stages(contract.splitter))}: {error}"
            raise InputError(contract.path, cause, contract.get_line("splitter")) from None
        if added_row_count and contract.changes.held_out == "approval":
            reason = reason or f"make --extend added {format_count(added_row_count, contract.row_noun)}"
        progress("writing")
        return replace(
            write_split(contract, assignment, reason=reason, splitter=record), added_row_count=added_row_count
        )


def write_split(contract: Contract, assignment: Assignment, *, reason: str | None, splitter: Json | None) -> MakeResult:
    """Store a split where the contract names it, and record it. The ledger of `drawn` must be open."""
    files, inline = encode_membership(resolve_source_contract(contract), assignment)
    written = [contract.paths.format_path(name) for name in (*files, contract.artifact_name)]
    if contract.stage == "planned":
        files[contract.file_name] = _activate_contract(contract)
    active = replace(contract, stage="active")
    with open_transaction():
        for name, data in files.items():
            contract.paths.locate(name)  # raises for a path outside the repository
            write_atomically(contract.paths.directory / name, data)
        if not is_stored(active, Artifact(written[-1], membership=inline), assignment):
            cause = "membership: this form cannot store the split that was drawn; `holds: positions` in `lists` can"
            raise InputError(contract.path, cause, contract.get_line("membership"))
        environment = get_library_versions(parse_recorded_stages(splitter)) if splitter else None
        recorded = record_split(active, reason=reason, splitter=splitter, membership=inline, environment=environment)
    return MakeResult(recorded.artifact, written)


def is_stored(contract: Contract, artifact: Artifact | None, assignment: Assignment) -> bool:
    """Whether the membership reads as exactly this split."""
    with Engine() as engine, open_ledger(contract, artifact, engine) as ledger:
        rows, layout = RowArrays(ledger), ledger.layout
        is_alike = len(layout.split_names) == len(assignment.splits) and len(layout.get_partitions(0)) == len(
            assignment.names
        )
        return is_alike and all(
            np.array_equal(rows.get_assignment(index), indices) for index, indices in enumerate(assignment.splits)
        )


def validate_replacement(contract: Contract, reason: str | None) -> None:
    """Files that are recorded but absent may be drawn again: `record` refuses them if they come out differently."""
    existing = _find_existing_split(contract)
    if existing and not (reason or "").strip():
        is_extensible = contract.splitter and contract.splitter.name in EXTENSIBLE_SPLITTERS
        extension = " add only the new rows with `make --extend` or," if is_extensible else ""
        raise ReasonRequiredError(contract.path, f"there is a split already ({existing});{extension} to replace it,")


def _validate_identities(contract: Contract, analysis: SourceAnalysis) -> None:
    context = RuleContext(contract, None, analysis.measurements)
    rules = [row_identity.RULE]
    if all(waiver.rule != group_identity.RULE.name for waiver in contract.waivers):
        rules.append(group_identity.RULE)
    for rule in rules:
        for finding in run_rule(rule, context, analysis.ledger)[0]:
            if isinstance(finding, Finding) and finding.severity == "error":
                cause = f"{finding.message} ({join_words(finding.examples)}); repair the source first"
                raise InputError(contract.path, cause, contract.get_line("source"))


def _validate_extension(contract: Contract) -> None:
    assert contract.splitter is not None
    if contract.splitter.name not in EXTENSIBLE_SPLITTERS:
        cause = f"--extend needs the splitter {join_words(EXTENSIBLE_SPLITTERS, 'or')}, not {contract.splitter.name}"
        raise InputError(contract.path, cause, contract.get_line("splitter"))
    if contract.stage == "planned" or not _find_existing_split(contract):
        raise InputError(contract.path, "there is no split to extend; run `split-gate make` without --extend")


def _find_existing_split(contract: Contract) -> str | None:
    artifact = read_artifact(contract) if contract.membership.is_in_artifact else None
    with Engine() as engine:
        return find_existing_membership(contract, artifact, engine)


def _draw_assignment(contract: Contract, analysis: SourceAnalysis) -> tuple[Assignment, Json]:
    rows = RowArrays(analysis.ledger)
    record, names = resolve_splitter(contract, analysis, rows)
    draws = draw_splits(contract, record, rows, rows.get_order(record.get("row_order", "source")))
    splits = [indices.astype(np.int16) for indices in islice(draws, MAX_SPLITS + 1)]
    if len(splits) > MAX_SPLITS:
        raise CannotDrawError(f"it gives more than the limit of {MAX_SPLITS:,} splits")
    if not all(index in indices for indices in splits for index in range(len(names))):
        raise CannotDrawError("it leaves a partition empty")
    unused_count = max(int((indices == UNASSIGNED).sum()) for indices in splits)
    if unused_count and not can_have_unused_rows(contract):
        unused = format_count(unused_count, contract.row_noun)
        raise CannotDrawError(f"it leaves {unused} in no partition; set `unused: allowed` under `membership`")
    return Assignment(rows, names, splits), record


def _activate_contract(contract: Contract) -> bytes:
    def activate(text: str) -> str:
        lines = text.splitlines(keepends=True)
        start = (contract.get_line("stage") or 1) - 1
        rest = re.sub(r"""(\bstage["']?\s*:\s*["']?)planned""", r"\1active", "".join(lines[start:]), count=1)
        if rest == "".join(lines[start:]):
            raise InputError(contract.path, "set `stage: active` before the split is drawn", contract.get_line("stage"))
        return "".join(lines[:start]) + rest

    return edit_text(contract.paths.resolve_file(contract.file_name).read_bytes(), None, contract.path, activate)
