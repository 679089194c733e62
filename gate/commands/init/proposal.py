"""A contract in the making, and its first sections: where the rows and the membership are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gate.commands.init import content, row_fields
from gate.commands.init.discovery import build_inventory
from gate.commands.init.levels import LevelProposal
from gate.commands.init.options import InitOptions
from gate.commands.init.side_tables import TableJoin, find_best_join
from gate.commands.init.yaml_text import format_flow
from gate.contract.model import get_default_role
from gate.errors import GateError, InputError
from gate.membership.detection.candidate import Candidate, Inventory, is_secondary
from gate.membership.detection.column_names import derive_noun, find_entity_noun
from gate.membership.detection.samples import ColumnSample, TableSample
from gate.text.phrases import format_subject

MAX_LEVELS = 3
MAX_SIDE_TABLES = 8
MIN_LOOKUP_SHARE = 0.9


@dataclass
class Proposal:
    candidate: Candidate
    samples: Sequence[TableSample]  # of the tables that have the rows' columns
    document: dict[str, Any]
    comments: dict[tuple[str, ...], str] = field(default_factory=dict)
    suggestions: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    levels: list[LevelProposal] = field(default_factory=list)
    join: TableJoin | None = None
    is_joined_as_source: bool = False
    has_features: bool = False

    @property
    def columns(self) -> list[ColumnSample]:
        """The columns that every partition has, with the sampled values of the first."""
        membership_column = self.document["membership"].get("column") or self.document["membership"].get("fold")
        return [
            column
            for column in self.samples[0].columns
            if column.name != membership_column and all(each.find_column(column.name) for each in self.samples)
        ]


def propose_layout(inventory: Inventory, candidate: Candidate, options: InitOptions) -> Proposal:
    """Return the sections that say where the rows and the membership are."""
    document = {"version": 1, "source": candidate.source, "rows": {}, "membership": dict(candidate.membership)}
    proposal = Proposal(candidate, candidate.samples, document)
    if "files" in candidate.membership and "fold" not in candidate.membership:
        _rename_inputs(inventory, proposal)
    _declare_partitions(proposal)
    if not proposal.columns:
        raise GateError(f"{candidate.samples[0].path} and {candidate.samples[-1].path} have no column in common")
    if candidate.membership:
        _join_side_table(inventory, proposal, options)
    _hoist_reader_options(document["membership"])
    return proposal


def _rename_inputs(inventory: Inventory, proposal: Proposal) -> None:
    renames = content.find_renames(proposal.samples)
    if not any(renames):
        return
    tables_by_partition, samples = {}, []
    partitions = proposal.document["membership"]["files"].items()
    for (name, tables), sample, rename in zip(partitions, proposal.samples, renames, strict=True):
        renamed = (
            inventory.sampler.read_with_options(sample.path, {**sample.options, "rename": rename}) if rename else sample
        )
        samples.append(renamed)
        tables_by_partition[name] = [
            renamed.build_table(each["path"] if isinstance(each, dict) else each) for each in tables
        ]
    proposal.samples = samples
    proposal.document["membership"]["files"] = tables_by_partition


def _declare_partitions(proposal: Proposal) -> None:
    """`partitions` is needed only where a name does not imply its role, or where other lists are to be ignored."""
    candidate = proposal.candidate
    partitions: dict[str, dict[str, Any]] = {
        name: {} if role == get_default_role(name) else {"role": role} for name, role in candidate.roles.items()
    }
    if combined := candidate.combined_partition:
        others = [name for name, role in candidate.roles.items() if role != "test" and name != combined]
        partitions[combined]["may_overlap"] = others
    if any(partitions.values()) or candidate.ignored_names:
        proposal.document["partitions"] = partitions
        proposal.suggestions["partitions"] = [f"{format_flow(name)}: {{}}" for name in candidate.ignored_names[:5]]
    else:
        proposal.suggestions["partitions"] = [f"{format_flow(name)}: {{}}" for name in partitions]
        if proposal.suggestions["partitions"]:
            proposal.suggestions["partitions"][-1] += "  # to require a size, write it as in {rows: 20%}"


def _hoist_reader_options(membership: dict[str, Any]) -> None:
    """Write the options that all partitions share once."""
    tables = [table for each in membership.get("files", {}).values() for table in each]
    if "table" in membership or not tables or not all(isinstance(table, dict) for table in tables):
        return
    options = [{name: value for name, value in table.items() if name != "path"} for table in tables]
    if all(each == options[0] for each in options):
        membership["files"] = {name: [table["path"] for table in each] for name, each in membership["files"].items()}
        membership.update(options[0])


def _join_side_table(inventory: Inventory, proposal: Proposal, options: InitOptions) -> None:
    """A named table, or one that has every entry of a list, is the source. Any other can give groups by lookup."""
    sampler, candidate = inventory.sampler, proposal.candidate
    used_paths = set(candidate.paths)
    required_paths = [path for path in inventory.named_paths if path not in used_paths]
    if options.source:
        required_paths[:0] = [
            path for path in sampler.paths.list_files(options.source)[:1] if path not in candidate.paths
        ]
    columns = proposal.columns
    is_list = (
        len(columns) == 1
        and "folders" not in candidate.membership
        and (not options.paths or "column" in candidate.membership)
    )
    entries = row_fields.list_id_candidates(columns) or [each for each in columns if each.is_key][:1]
    if required_paths:
        tables = [sampler.read(required_paths[0])]
    else:
        if options.paths:  # a table that was not named can still say which rows belong together
            inventory = build_inventory(sampler, replace(options, paths=()))
        tables = [
            table
            for table in inventory.iter_tables()
            if table.path not in used_paths and len(table.columns) > 1 and not is_secondary(table.path)
            if is_list
            or any(
                find_entity_noun(each.name) and not candidate.samples[0].find_column(each.name)
                for each in table.columns
            )
        ]
    joins = (find_best_join(sampler, proposal.samples, entry, tables[:MAX_SIDE_TABLES]) for entry in entries[:2])
    join = max(filter(None, joins), key=lambda each: each.matched_share, default=None)
    for path in required_paths:
        is_used = join and path == join.table.path and (options.source or 2 * join.matched_share >= 1)
        if not is_used:
            raise InputError(
                path,
                "it is named after no partition of this split, and none of its columns has the split's entries; "
                "name it as PARTITION=PATH, or leave it out",
            )
    if join is None:
        return
    can_be_source = len(join.table.columns) > 1 and join.matched_share == 1
    is_own_table = join.table.path in inventory.partition_names and join.table.has_header and not is_list
    if required_paths or (
        is_list and can_be_source and not is_own_table and (join.key_column or not join.unmatched_row_count)
    ):
        proposal.join = join
        _use_as_source(proposal, join, options)
    elif join.key_column and join.matched_share >= MIN_LOOKUP_SHARE:
        proposal.join = join


def _use_as_source(proposal: Proposal, join: TableJoin, options: InitOptions) -> None:
    document = proposal.document
    membership = document["membership"]
    if document["source"]:
        membership["table"] = document["source"]
    document["source"] = join.table.build_table(options.source)
    proposal.samples = [join.table]
    proposal.is_joined_as_source = True
    if join.key_column not in (None, join.entry_column) and len(proposal.candidate.samples[0].columns) > 1:
        membership["rename"] = {join.entry_column: join.key_column}
    key_field = join.build_key_field(join.key_column)
    if join.key_column is None:
        membership["holds"] = "positions"
    elif join.is_key_unique:
        document["rows"]["id"] = key_field
    else:
        noun = derive_noun(join.key_column)
        proposal.levels.append(LevelProposal(noun, key_field))
        document["groups"] = {noun: key_field}
        membership["holds"] = noun
    if join.unmatched_row_count and not options.source:
        remark = f"{format_subject(join.unmatched_row_count, 'row', 'is')} in {join.table.path} but in no partition"
        membership["unused"] = "allowed"
        proposal.comments["membership", "unused"] = remark
        proposal.notes.append(f"{remark}. The contract allows that with `unused`.")


def list_lookup_fields(proposal: Proposal) -> list[tuple[ColumnSample, Any]]:
    join = proposal.join
    if join is None or proposal.is_joined_as_source:
        return []
    columns = [each for each in join.table.columns if each.is_key and find_entity_noun(each.name)]
    columns = [
        each for each in columns if each.name != join.key_column and not proposal.samples[0].find_column(each.name)
    ]
    return [(column, join.build_lookup_field(column.name)) for column in columns[:MAX_LEVELS]]
