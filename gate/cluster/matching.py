"""The tasks of a shard by id, which has each row together with its entries."""

from dataclasses import dataclass, replace

from gate.cluster.errors import create_unsupported_error
from gate.cluster.labels import get_level_channel, send_labels
from gate.cluster.ledgers import ShardInputs, open_shard_ledger
from gate.cluster.reading import SharedTables
from gate.cluster.times import send_times
from gate.cluster.worker import Shard
from gate.engine.templates import Fragment
from gate.measure.group_members import build_group_sql, has_list_groups
from gate.measure.mismatch import find_mismatch
from gate.measure.rows import RowCounts, count_rows
from gate.membership.ledger import Ledger
from gate.membership.loading import list_placements, load_tables
from gate.model.measurements import Mismatch
from gate.rules.group_identity import build_lookalike_shard_sql

CELLS = "cells"  # the channel


@dataclass(frozen=True)
class MatchResult:
    rows: RowCounts
    has_unique_ids: bool
    is_respelled: bool

    def merge(self, other: MatchResult) -> MatchResult:
        return replace(
            self,
            rows=self.rows.merge(other.rows),
            has_unique_ids=self.has_unique_ids and other.has_unique_ids,
            is_respelled=self.is_respelled or other.is_respelled,
        )


def list_shard_placements(tables: SharedTables, shard: Shard) -> list[str]:
    inputs = ShardInputs(shard.db, tables, shard.read_table)
    loaded = load_tables(inputs, None, tables.options)
    return list_placements(inputs, loaded) if loaded.stored.column else []


def match_rows(tables: SharedTables, shard: Shard) -> MatchResult:
    """Count the rows, and send them on for the passes by group, label and time."""
    with open_shard_ledger(tables, shard) as ledger:
        contract = ledger.contract
        for index, level in enumerate(contract.levels):
            if contract.membership.repeats_allowed and has_list_groups(ledger, index):
                raise create_unsupported_error(contract, "a repeated row in several groups", "groups", level.name)
            _send_level(ledger, shard, index, build_group_sql(index))
        if contract.rows.label:
            send_labels(ledger, shard)
            if not contract.levels:
                _send_level(ledger, shard, 0, t"null::varchar")
        if contract.rows.time:
            send_times(ledger, shard)
        return MatchResult(count_rows(ledger), ledger.has_unique_ids, ledger.is_respelled)


def find_shard_mismatch(tables: SharedTables, rows: RowCounts, shard: Shard) -> Mismatch | None:
    with open_shard_ledger(tables, shard) as ledger:
        return find_mismatch(ledger, bool(rows.unknown_by_split), bool(rows.missing_by_split))


def send_cells(tables: SharedTables, has_unique_ids: bool, shard: Shard) -> None:
    """Send the solver the count of each combination of groups and mask. It needs ids only to drop repeated ones."""
    with open_shard_ledger(tables, shard) as ledger:
        columns = [t"mask", *map(build_group_sql, range(len(ledger.contract.levels)))]
        if not has_unique_ids:
            columns += [t"position", t"id"]
        shard.send_table(
            ledger.db, CELLS, CELLS, t"select {columns}, count(*) as record_count from ledger group by all", None
        )


def _send_level(ledger: Ledger, shard: Shard, index: int, group: Fragment) -> None:
    """Rows without a group are spread by id, which is what they are counted by."""
    label = [t"label"] if ledger.contract.rows.label else []
    rows = t"select {[t'position', t'id', t'mask', *label]}, {group} as group_0 from ledger"
    key = t"coalesce({build_lookalike_shard_sql(t'group_0')}, id, cast(position as varchar))"
    channel = get_level_channel(index)
    shard.send_table(ledger.db, channel, channel, rows, key)
