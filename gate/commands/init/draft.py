"""From the command's options to an audited contract. Nothing is written."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from gate.commands.init.content import describe_field
from gate.commands.init.discovery import (
    build_inventory,
    create_unsplit_candidate,
    describe_unused_files,
    list_candidates,
)
from gate.commands.init.options import InitOptions
from gate.commands.init.proposal import Proposal, list_lookup_fields, propose_layout
from gate.commands.init.rule_proposals import add_rules
from gate.commands.init.statistics import Profiler
from gate.commands.init.yaml_text import format_contract
from gate.contract.model import Contract
from gate.contract.read import parse_contract, read_artifact
from gate.engine.database import Database, Engine
from gate.errors import GateError
from gate.membership.detection.column_names import AMBIGUOUS_ENTITY_NOUNS
from gate.membership.detection.sampler import Sampler
from gate.membership.ledger import Ledger, open_ledger
from gate.model.result import Audit
from gate.pipeline.session import OpenAudit, ProgressCallback, open_audit
from gate.text.phrases import format_count, join_first_words

SCHEMA_PATH = ".github/split-contract.schema.json"
MAX_EXAMPLES = 3
MAX_CHANCE_SHARE = 0.1  # of held-out prompts that may resemble a training prompt


@dataclass(frozen=True)
class Draft:
    proposal: Proposal
    contract: Contract
    text: str
    opened: OpenAudit
    unused_files: list[str]  # a line for each reason


@contextmanager
def open_draft(empty_contract: Contract, options: InitOptions, progress: ProgressCallback) -> Iterator[Draft]:
    """`empty_contract` has the location of the contract. The audit's ledger stays open for `record`."""
    artifact = read_artifact(empty_contract)
    with Engine() as engine:
        progress("detecting the split")
        sampler = Sampler(Database(engine), empty_contract.paths, options.reader_options, options.list_column_names())
        inventory = build_inventory(sampler, options)
        has_stored_lists = artifact is not None and artifact.membership is not None
        candidates = [] if has_stored_lists else list_candidates(inventory, options)
        candidate = candidates[0] if candidates else create_unsplit_candidate(inventory, options)
        proposal = propose_layout(inventory, candidate, options)
        if not candidates and not has_stored_lists:
            proposal.document["stage"] = "planned"
        progress("measuring the columns")
        _measure_and_add_rules(empty_contract, proposal, options, engine)
        if "stage" in proposal.document:
            proposal.suggestions["partitions"] = [
                "train: {}",
                f"test: {{{'groups' if proposal.levels else 'rows'}: 20%}}",
            ]
            proposal.suggestions["splitter"] = ["name: constrained", "random_state: 0"]
        used_paths = set(candidate.paths)
        has_lookup = any(isinstance(level.field, dict) and "lookup" in level.field for level in proposal.levels)
        if proposal.join and (proposal.is_joined_as_source or has_lookup):
            used_paths.add(proposal.join.table.path)
        unused_files = describe_unused_files(inventory, candidates, used_paths)
        sampler.db.close()
        while True:
            _, contract = _parse_proposal(empty_contract, proposal)
            with open_audit(contract, artifact, engine, progress) as opened:
                if _revise_proposal(proposal, opened.audit, options):
                    continue
                if opened.audit.error or opened.ledger is None:
                    raise GateError(f"{opened.audit.error}\nnothing was written")
                _validate_comparison(proposal, opened.audit)
                _suggest_time_order(proposal, opened.ledger)
                _suggest_kfold(proposal, opened.ledger)
                text, _ = _parse_proposal(empty_contract, proposal)
                yield Draft(proposal, contract, text, opened, unused_files)
                return


def _parse_proposal(empty_contract: Contract, proposal: Proposal) -> tuple[str, Contract]:
    paths = empty_contract.paths
    text = f"# yaml-language-server: $schema={paths.format_path(paths.root / SCHEMA_PATH)}\n"
    text += format_contract(proposal.document, proposal.comments, proposal.suggestions)
    return text, parse_contract(text, paths, empty_contract.file_name)


def _measure_and_add_rules(empty_contract: Contract, proposal: Proposal, options: InitOptions, engine: Engine) -> None:
    """A lookup table is loaded only for a contract that uses it, so each candidate lookup is a level here."""
    lookups = {f"lookup_{index}": field for index, (_, field) in enumerate(list_lookup_fields(proposal))}
    document: dict[str, Any] = {**proposal.document, "groups": {**proposal.document.get("groups", {}), **lookups}}
    needs_id = "table" in document["membership"] or len(proposal.samples[0].columns) == 1
    if needs_id and not document["source"] and proposal.columns[0].is_key and proposal.samples[0].has_rows:
        document["rows"] = {"id": proposal.columns[0].name}
    _, contract = _parse_proposal(empty_contract, replace(proposal, document=document))
    contract = replace(contract, duplicates=False)
    try:
        ledger = open_ledger(contract, None, engine, source_only=not proposal.candidate.membership)
    except GateError:
        if not lookups:
            raise
        proposal.join = None  # a key has two values
        _measure_and_add_rules(empty_contract, proposal, options, engine)
        return
    with ledger:
        add_rules(proposal, Profiler(ledger), options)


def _revise_proposal(proposal: Proposal, audit: Audit, options: InitOptions) -> bool:
    """Change what the audit shows not to fit the data, and return whether there was such a setting."""
    document = proposal.document
    membership = document["membership"]
    if audit.error:
        duplicates = document.get("duplicates")
        optional_settings = [
            (document["rows"], "time", options.time is None),
            (duplicates, "files", isinstance(duplicates, dict)),
            (document, "contamination", bool(duplicates)),
            (document["rows"], "label", options.label is None),
        ]
        for section, key, is_proposed in optional_settings:
            if is_proposed and section and section.pop(key, None):
                proposal.notes.append(f"`{key}` is not in the contract: {audit.error.splitlines()[0]}")
                if key == "time":
                    document.pop("time", None)
                return True
        return False
    splits = audit.measurements.splits if audit.measurements else ()
    repeat_count = max((split.repeated_count - split.repeated_across for split in splits), default=0)
    if repeat_count and "repeats" not in membership:
        membership["repeats"] = "allowed"
        remark = f"{format_count(repeat_count, 'id')} listed more than once inside a partition"
        proposal.comments["membership", "repeats"] = remark
        return True
    return _allow_forecast_overlap(proposal, audit) or _tighten_coverage(proposal, audit)


def _allow_forecast_overlap(proposal: Proposal, audit: Audit) -> bool:
    """A split by time forecasts the same stores or sensors. Patients and speakers remain a question."""
    splits = audit.measurements.splits if audit.measurements else ()
    periods = [each.period for split in splits[:1] for each in split.partitions if each.period]
    if len(periods) < 2 or any(period.first <= periods[0].last for period in periods[1:]):
        return False
    is_changed = False
    for noun, level in proposal.document["groups"].items():
        if isinstance(level, dict) and level.get("isolate") == "undecided" and noun in AMBIGUOUS_ENTITY_NOUNS:
            level["isolate"] = []
            proposal.comments["groups", noun] = "the split is by time, so overlap is intended"
            is_changed = True
    return is_changed


def _tighten_coverage(proposal: Proposal, audit: Audit) -> bool:
    """Prompts in one style resemble each other, so a few partial matches with no exact copy are not yet a leak."""
    settings = proposal.document.get("contamination")
    if not settings or "coverage" in settings or "duplicates" not in proposal.document or not audit.measurements:
        return False
    errors = [finding for finding in audit.errors if finding.rule != "undecided-overlap"]
    match_count = max((finding.count or 0 for finding in errors), default=0)
    held_out_count = sum(each.rows for each in audit.measurements.splits[0].partitions if each.role != "train")
    if {finding.rule for finding in errors} != {"contamination"} or match_count > MAX_CHANCE_SHARE * held_out_count:
        return False
    settings["coverage"] = "95%"
    remark = f"the default, 80%, matches {format_count(match_count, 'held-out row')}, such as {errors[0].examples[0]}"
    proposal.comments["contamination", "coverage"] = remark
    proposal.notes.append(f"`contamination.coverage` is 95%; {remark}.")
    return True


def list_comparisons(proposal: Proposal, audit: Audit) -> list[str]:
    """Return what the audit compared between the partitions."""
    document = proposal.document
    comparisons = []
    if document["rows"].get("id") or document["membership"].get("holds") or not proposal.candidate.membership:
        comparisons.append("ids")
    if audit.contract:
        levels = audit.contract.levels
        comparisons += [f"{level.name} groups" for level in levels if level.isolate is None or level.is_undecided]
    duplicates = document.get("duplicates")
    if isinstance(duplicates, dict) and duplicates:
        if ("duplicates", "columns") in proposal.comments:
            comparisons.append("file names")
        elif "columns" in duplicates:
            comparisons.append(describe_field(duplicates["columns"]))
        if "files" in duplicates:
            comparisons.append("file bytes")
    elif audit.checks["duplicates"].outcome != "skipped":
        comparisons.append("file bytes" if "folders" in document["membership"] else "whole rows")
    if contamination := document.get("contamination"):
        is_named = isinstance(duplicates, dict) and duplicates.get("columns") == contamination["columns"]
        subject = "the same" if is_named else describe_field(contamination["columns"])
        comparisons.append(f"{subject} inside longer training texts")
    return comparisons


def _validate_comparison(proposal: Proposal, audit: Audit) -> None:
    if audit.verdict != "ACCEPT" or list_comparisons(proposal, audit):
        return
    if not proposal.has_features:
        raise GateError(
            "the rows have no id, group or content to compare, so no verdict would be meaningful; "
            "give --id or --group\nnothing was written"
        )
    proposal.notes.append("The rows have no id, and too few distinct values to tell a copy from a coincidence.")


def _suggest_time_order(proposal: Proposal, ledger: Ledger) -> None:
    """Count the held-out rows that are not later than every row of train."""
    if not proposal.document["rows"].get("time") or not ledger.layout.slots:
        return
    held_out_count, early_count, examples, overlap_share = ledger.db.fetch_one(t"""
        with train as (select split, min(time) as first_time, max(time) as last_time
                       from row_partitions where role = 'train' group by split)
        select count(*), count(*) filter (time <= last_time),
               min(coalesce(id, 'row ' || position), {MAX_EXAMPLES + 1}) filter (time <= last_time),
               avg((time between first_time and last_time)::integer)
        from row_partitions join train using (split) where role <> 'train' and time is not null""")
    if not held_out_count:
        return
    remark = "every held-out row is later than train"
    if early_count:
        remark = f"{early_count:,} of {format_count(held_out_count, 'held-out row')} would break it, "
        remark += f"such as {join_first_words(examples[:MAX_EXAMPLES], MAX_EXAMPLES)}"
    proposal.suggestions["time"] = [f"ordered: true  # {remark}"]
    if overlap_share <= 0.1:
        proposal.notes.append(f"The split follows time. To require that, uncomment `ordered: true`: {remark}.")


def _suggest_kfold(proposal: Proposal, ledger: Ledger) -> None:
    if len(ledger.layout.split_names) < 2 or "fold" in proposal.document["membership"] or not ledger.source.has_id:
        return
    role = next((slot.role for slot in ledger.layout.slots if slot.role != "train"), "test")
    is_kfold = ledger.db.fetch_scalar(t"""
        select bool_and(held_out_count = 1) from (
            select count(*) filter (role = {role}) as held_out_count from row_partitions
            where role in ('train', {role}) group by id)""")
    if is_kfold:
        proposal.comments["membership",] = "each row is held out exactly once; `scheme: kfold` would require that"
