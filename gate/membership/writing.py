"""What the forms share for storing a new split: its entries, its documents and its output files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gate.contract.artifact import Json
from gate.contract.fields import FieldPart
from gate.contract.model import Contract, GroupLevel, Membership
from gate.contract.paths import is_glob
from gate.contract.tables import Tables
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.references import get_id_column, get_id_field, get_listed_level, list_column_names
from gate.formats.files import File
from gate.formats.format import Document
from gate.formats.scan import normalize_column_name
from gate.membership.layout import create_membership_error
from gate.membership.ledger import Ledger
from gate.text.phrases import format_count, join_first_words

type PartitionIndices = NDArray[np.int16]  # for each row, the index of its partition; -1 if it has none
type ColumnValues = NDArray[Any]


@dataclass(frozen=True)
class MembershipOutput:
    documents: Sequence[tuple[File, Document]] = ()
    artifact_lists: Json | list[Json] | None = None
    source_column: ColumnValues | None = None  # a value for every source row, excluded ones too


@dataclass(frozen=True)
class NewSplit:
    """Each array has a value for each row of `ledger`, in the order of the source."""

    contract: Contract
    ledger: Ledger
    partition_names: Sequence[str]
    assignments: Sequence[PartitionIndices]  # one for each split

    @cached_property
    def entries(self) -> dict[str, ColumnValues]:
        """The columns that name each row in the membership, by heading. An id keeps the source's spelling."""
        contract = self.contract
        if level := get_listed_level(contract):
            group = t"{f'group_{contract.levels.index(level)}':identifier}"
            return {_get_group_heading(level): self._fetch_values(group)}
        if contract.membership.holds == "positions" or not self.ledger.source.has_id:
            return {"position": self._fetch_values(t"position")}
        id_field = get_id_field(contract)
        if id_field == (FieldPart(id_field[0].column),):
            return {get_id_column(contract): self._fetch_values(t"id")}
        names = list(dict.fromkeys(part.column or get_id_column(contract) for part in id_field))
        is_computed = any(part.combination or part.lookup for part in id_field)
        if is_computed or (len(names) > 1 and not self._supports_several_columns()):
            return {"id": self._fetch_values(t"id")}
        aliases = {name: f"part_{index}" for index, name in enumerate(names)}
        table = self.ledger.engine.create_name("id_parts")
        self.ledger.load_columns(table, lambda columns: {aliases[name]: columns.build_text_sql(name) for name in names})
        relation = t"ledger join {table:identifier} using (position)"
        return {name: self._fetch_values(t"{alias:identifier}", relation) for name, alias in aliases.items()}

    def validate_single_split(self, alternatives: str) -> None:
        if (split_count := len(self.assignments)) > 1:
            cause = f"{self.contract.membership.form} stores one split, and the splitter gives {split_count:,}"
            remedy = f"use {alternatives}, or keep one with the splitter's `split: 0`"
            raise create_membership_error(self.contract, f"{cause}; {remedy}")

    def build_list_document(self, is_member: NDArray[np.bool_]) -> Document:
        return Document("list", [self._select_rows(self.entries, is_member)])

    def build_lists(self) -> list[Json]:
        """Return for each split a list of entries per partition."""
        (heading,) = self.entries
        return [
            {
                name: self._select_rows(self.entries, assignment == index)[heading]
                for index, name in enumerate(self.partition_names)
            }
            for assignment in self.assignments
        ]

    def build_column_output(self, values: ColumnValues) -> MembershipOutput:
        """Store `values` in the membership's column. An unassigned row has the empty string."""
        contract = self.contract
        name = contract.membership.column
        assert name is not None
        if contract.membership.table:
            (file,) = self.resolve_output_files(contract.membership.table, 1)
            columns = self._select_rows({**self.entries, name: values}, values != "")
            return MembershipOutput([(file, Document("table", [columns]))])
        other_names = list_column_names(replace(contract, membership=Membership()))
        if normalize_column_name(name) in map(normalize_column_name, other_names):
            cause = f'the contract also reads the column "{name}", so `make` will not overwrite it'
            raise create_membership_error(contract, cause)
        source_values = np.full(sum(self.ledger.source.counts), "", object)
        source_values[self._fetch_values(t"position")] = values
        return MembershipOutput(source_column=source_values)

    def resolve_output_files(self, tables: Tables, file_count: int) -> list[File]:
        """Return the `file_count` files to write. The one `*` of a glob becomes the split's index."""
        paths = self.contract.paths
        if len(tables) == 1 and is_glob(tables[0].path):
            names = self._expand_glob(tables[0].path, file_count)
            tables = tuple(replace(tables[0], path=name) for name in names)
        if len(tables) != file_count:
            cause = f"it names {format_count(len(tables), 'file')} where `make` writes {file_count:,}"
            raise create_membership_error(self.contract, cause)
        return [File(table.path, paths.format_path(table.path), paths.locate(table.path), table) for table in tables]

    def _expand_glob(self, pattern: str, file_count: int) -> list[str]:
        paths = self.contract.paths
        if pattern.count("*") != 1 or is_glob(pattern.replace("*", "")):
            cause = f"`make` cannot name files after {pattern}; use a path, or a glob with one *"
            raise create_membership_error(self.contract, cause)
        names = [pattern.replace("*", str(index)) for index in range(file_count)]
        output_paths = set(map(paths.locate, names))
        if others := [name for name in paths.list_matches(pattern) if paths.locate(name) not in output_paths]:
            cause = f"{pattern} also matches {join_first_words(others, 3)}, which would join the split; move them"
            raise create_membership_error(self.contract, cause)
        return names

    def _supports_several_columns(self) -> bool:
        """Whether every output file can have a column for each part of a composite id."""
        membership, paths = self.contract.membership, self.contract.paths
        tables = [table for tables in membership.files.values() for table in tables]
        if not tables:
            return membership.column is not None
        return all(File(table.path, table.path, paths.directory, table).format.stores_columns for table in tables)

    def _select_rows(self, columns: dict[str, ColumnValues], is_selected: NDArray[np.bool_]) -> Json:
        """Where the entries are groups, only the first row of each group is kept."""
        indices = np.flatnonzero(is_selected)
        if get_listed_level(self.contract):
            groups = next(iter(columns.values()))[indices].astype(str)
            _, first_indices = np.unique(groups, return_index=True)
            indices = indices[np.sort(first_indices)]
        return {name: values[indices].tolist() for name, values in columns.items()}

    def _fetch_values(self, value: Fragment, relation: Fragment = t"ledger") -> ColumnValues:
        query = t"select {value} as value from {relation} order by position"
        return np.asarray(self.ledger.db.fetch_arrays(query)["value"])


def _get_group_heading(level: GroupLevel) -> str:
    first_part = level.field[0]
    if len(level.field) == 1 and first_part.column and not (first_part.pattern or first_part.lookup):
        return first_part.column
    return level.name


def resolve_source_contract(contract: Contract) -> Contract:
    """Return `contract` with the source to split. A membership table with no source beside it is the source."""
    membership = contract.membership
    if membership.has_path_entries:
        raise create_moved_files_error(contract)
    if contract.source:
        return contract
    if not membership.column or membership.files:
        raise InputError(contract.path, "drawing a split needs a `source`: the table of all rows")
    return replace(contract, source=membership.table, membership=replace(membership, table=()))


def create_moved_files_error(contract: Contract) -> InputError:
    cause = "membership.folders: the gate moves no files; list them in a `source`, and use `membership.files`"
    return InputError(contract.path, cause, contract.get_line("membership"))
