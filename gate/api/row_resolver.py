"""Find the source rows that a script names by id, position, mask or group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gate.api.entries import By, PartitionEntries, infer_integer_kind, read_entries, validate_by
from gate.api.values import Column, Ints, get_columns, is_frame, to_column, to_texts
from gate.commands.make_membership import Assignment, PartitionIndices
from gate.contract.artifact import Json
from gate.contract.model import ROLES, Contract, get_default_role
from gate.errors import GateError
from gate.fields.references import get_id_column, get_listed_level
from gate.formats.scan import normalize_column_name, scan_values
from gate.measure.group_members import build_group_sql
from gate.measure.row_arrays import RowArrays
from gate.membership.entries import build_listed_id_sql
from gate.membership.ledger import Ledger
from gate.model.violations import Violations
from gate.solve.rows import UNASSIGNED
from gate.text.phrases import conjugate_verb, format_count, join_words

type ListKey = tuple[int, str]  # the index of a split, and the name of the argument that has the list


@dataclass
class RowResolver:
    """Resolves entries to ranks. A row's rank is its index among the eligible rows."""

    ledger: Ledger
    by: By | None
    script_ids: Any = None  # the ids of the script's own table, if positions refer to that and not to the source
    has_splitter: bool = False

    @cached_property
    def rows(self) -> RowArrays:
        return RowArrays(self.ledger)

    def resolve_splits(self, splits: Sequence[PartitionEntries], declared_names: Sequence[str]) -> Assignment:
        contract = self.ledger.contract
        given_names = list(splits[0])
        if len(given_names) < 2 or any(split.keys() != splits[0].keys() for split in splits):
            raise GateError("every split needs the same partitions, and at least two")
        names = {given: _find_declared_name(contract, given, declared_names, given_names) for given in given_names}

        def get_sort_key(given: str) -> tuple[int, int]:
            name = names[given]
            return ROLES.index(contract.get_partition(name).role), [*declared_names, name].index(name)

        given_names.sort(key=get_sort_key)
        ranks = self.resolve_ranks(
            {(index, given): split[given] for index, split in enumerate(splits) for given in given_names}
        )
        assignments = [
            self._build_assignment({names[given]: ranks[index, given] for given in given_names})
            for index in range(len(splits))
        ]
        return Assignment(self.rows, [names[given] for given in given_names], assignments)

    def describe_row_order(self) -> Json:
        """Return the number and order of the rows that the splitter received, which replay needs."""
        row_count = len(self.rows.get_positions())
        if self._script_ranks is None or np.array_equal(self._script_ranks, np.arange(row_count)):
            return {"rows": row_count}
        return {"rows": row_count, "row_order": self.rows.get_ids()[self._script_ranks].tolist()}

    def resolve_ranks(self, lists: dict[ListKey, Any]) -> dict[ListKey, Ints]:
        """Return the ranks in each list. Integers are ids in all the lists, or positions in all."""
        row_count = sum(self.ledger.source.counts)
        if self._script_ranks is not None:
            row_count = len(self._script_ranks)
        entries = {key: self._read_entries(value, key[1], row_count) for key, value in lists.items()}
        group_ranks = self._resolve_groups(entries)
        if group_ranks is not None:
            return group_ranks

        integer_kind = validate_by(self.by)
        if integer_kind is None:
            integer_lists = [column for column, kind in entries.values() if kind is None]
            integers = np.concatenate([np.zeros(0, np.int64), *integer_lists])
            ids = self._read_integer_ids()
            integer_kind = infer_integer_kind(integers, ids, row_count, prefer_positions=self.has_splitter)
        positions = {key: column for key, (column, kind) in entries.items() if (kind or integer_kind) == "positions"}
        are_ranks = self._are_ranks(list(positions.values()), row_count)
        ranks = {}
        for key, (column, _) in entries.items():
            if key not in positions:
                ranks[key] = self._resolve_ids(column, key[1])
            elif are_ranks:
                ranks[key] = column
            else:
                ranks[key] = self._resolve_positions(column, key[1], row_count)
        return ranks

    @cached_property
    def _script_ranks(self) -> Ints | None:
        if self.script_ids is None:
            return None
        return self._resolve_ids(to_column(self.script_ids, "ids"), "ids")

    def _are_ranks(self, positions: list[Ints], row_count: int) -> bool:
        """Positions that cover exactly the number of eligible rows were drawn after the exclusions."""
        eligible_count = len(self.rows.get_positions())
        if self._script_ranks is not None or row_count == eligible_count or not positions:
            return False
        return np.array_equal(np.unique(np.concatenate(positions)), np.arange(eligible_count))

    def _resolve_groups(self, entries: dict[ListKey, tuple[Column, By | None]]) -> dict[ListKey, Ints] | None:
        """Return None unless the contract's membership lists groups and every entry is one of them."""
        contract = self.ledger.contract
        level = get_listed_level(contract)
        if level is None or self.by or self.has_splitter or self._script_ranks is not None:
            return None
        if any(kind == "positions" for _, kind in entries.values()):
            return None
        row_groups = self.rows.get_texts(t"coalesce({build_group_sql(contract.levels.index(level))}, '')").tolist()
        listed_groups = {key: set(to_texts(column)) for key, (column, _) in entries.items()}
        if not set().union(*listed_groups.values()) <= set(row_groups):
            return None
        return {key: np.flatnonzero([group in groups for group in row_groups]) for key, groups in listed_groups.items()}

    def _read_entries(self, value: Any, name: str, row_count: int) -> tuple[Column, By | None]:
        if not is_frame(value):
            return read_entries(value, name, row_count)
        columns = {normalize_column_name(key): column for key, column in get_columns(value, name).items()}
        id_name = get_id_column(self.ledger.contract)
        if self.ledger.source.has_id and normalize_column_name(id_name) in columns:
            return to_column(columns[normalize_column_name(id_name)], name), "ids"
        raise GateError(f'{name} is a frame without the id column "{id_name}"; give its ids or its positions')

    def _read_integer_ids(self) -> Ints | None:
        """Return the rows' ids if all of them are integers."""
        non_integer_query = rt"from ledger where not regexp_full_match(id, '\d{{1,18}}') limit 1"
        if not self.ledger.source.has_id or self.ledger.db.fetch_all(non_integer_query):
            return None
        ids = self.rows.get_texts(t"coalesce(id, '-1')").astype(np.int64)
        return ids if self._script_ranks is None else ids[self._script_ranks]

    def _resolve_ids(self, column: Column, name: str) -> Ints:
        if not self.ledger.has_unique_ids:
            raise GateError("some of the source's ids repeat or are empty, so they cannot name rows; repair it first")
        db = self.ledger.db
        table = self.ledger.engine.create_name("given")
        columns, key = build_listed_id_sql(self.ledger.contract, [scan_values(db, name, to_texts(column))])
        columns.load(db, table, {"key": key})
        unknown_query = t"select coalesce(key, '(empty)') from {table:identifier} anti join ledger on key = id"
        unknown = Violations.from_names([text for (text,) in db.fetch_all(unknown_query)])
        if unknown:
            subject = f"{format_count(unknown.count, 'id')} {conjugate_verb(unknown.count, 'is')}"
            raise GateError(f"{name}: {subject} not among the source's eligible rows: {join_words(unknown.examples)}")
        query = t"select position from {table:identifier} as given join ledger on key = id order by given.rowid"
        return np.searchsorted(self.rows.get_positions(), np.asarray(db.fetch_arrays(query)["position"], np.int64))

    def _resolve_positions(self, positions: Ints, name: str, row_count: int) -> Ints:
        is_known = (positions >= 0) & (positions < row_count)
        if self._script_ranks is None:
            is_known &= np.isin(positions, self.rows.get_positions())
        if not is_known.all():
            cause = f"position {positions[~is_known][0]} is not an eligible row of the {row_count:,}"
            raise GateError(f"{name}: {cause}; if the script's table is not the source, give its `ids=`")
        if self._script_ranks is None:
            return np.searchsorted(self.rows.get_positions(), positions)
        return self._script_ranks[positions]

    def _build_assignment(self, partitions: dict[str, Ints]) -> PartitionIndices:
        """Return each row's partition index, given the ranks in each partition."""
        assignment = np.full(len(self.rows.get_positions()), UNASSIGNED, np.int16)
        is_repeated = np.bincount(np.concatenate(list(partitions.values())), minlength=len(assignment)) > 1
        if repeated := (is_repeated.any() and Violations.from_names(self.rows.get_ids()[is_repeated].tolist())):
            names = join_words(name for name, ranks in partitions.items() if is_repeated[ranks].any())
            subject = f"{format_count(repeated.count, 'row')} {conjugate_verb(repeated.count, 'is')}"
            raise GateError(
                f"{subject} listed twice, in {names}: {join_words(repeated.examples)}; nothing was recorded"
            )
        for partition_index, ranks in enumerate(partitions.values()):
            assignment[ranks] = partition_index
        return assignment


def _find_declared_name(
    contract: Contract, given: str, declared_names: Sequence[str], given_names: Sequence[str]
) -> str:
    """Match by name, then by role (`val` for `validation`), then a pair's second to the only held-out partition."""
    if not declared_names:
        return given
    role = get_default_role(given)
    candidates = [
        [name for name in declared_names if name.casefold() == given.casefold()],
        [name for name in declared_names if contract.get_partition(name).role == role],
    ]
    if role != "train" and len(given_names) == 2:
        candidates.append([name for name in declared_names if contract.get_partition(name).role != "train"])
    for matches in candidates:
        if len(matches) == 1 and len(given_names) == len(declared_names):
            return matches[0]
    raise GateError(f"the contract has the partitions {join_words(declared_names)}, not {join_words(given_names)}")
