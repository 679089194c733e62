"""A shard's ledger: by id it is built as in the embedded engine, and by any other key from such ledgers' rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from gate.cluster.inputs import ENTRIES, DescribedInputs, detach_scan
from gate.cluster.reading import FILE_SPAN, SharedTables
from gate.cluster.worker import Shard, scan_parquet_bytes
from gate.contract.model import Contract
from gate.engine.database import Database, Engine
from gate.engine.templates import Fragment
from gate.fields.columns import Columns, Expressions
from gate.fields.spellings import SpellingMap, ValueColumn
from gate.membership.inputs import Inputs
from gate.membership.layout import Layout
from gate.membership.ledger import Ledger, create_slots, load_ledger
from gate.membership.rows import SourceRelation


class ShardInputs(DescribedInputs):
    """Fills each relation with the rows that the shard received.

    Those of the rows are also in `stored_received`, with their extras, `scan_index` and `row_index`.
    """

    def __init__(self, db: Database, tables: SharedTables, read_table: Callable[[str], Fragment]) -> None:
        super().__init__(db, tables.catalog)
        self._tables = tables
        self._read_table = read_table

    def create_view(self, columns: Columns, name: str, select: Expressions, *, in_place: bool) -> tuple[int, ...]:
        counts = self._tables.row_counts[name]
        received = t"{name + '_received':identifier}"
        position = t"[{list(accumulate(counts, initial=0))}][scan_index + 1] + row_index"
        # Entries are numbered without gaps, because they index a bit string.
        number = t"row_number() over (order by position) - 1" if name == ENTRIES else t"position"
        self.db.execute(t"""
            create view {received} as select * replace ({position} as position)
            from (select *, position // {FILE_SPAN} as scan_index, position % {FILE_SPAN} as row_index
                  from {self._read_table(name)});
            create table {name:identifier} as
            select {number} as position, {[t"{alias:identifier}" for alias in select]} from {received}""")
        self.record_row_counts(columns.scans, counts)
        return counts

    def create_spelling_map(self, column: ValueColumn, files: Sequence[tuple[str, int]]) -> SpellingMap | None:
        table = self._tables.spelling_tables.get(column.name)
        return SpellingMap(scan_parquet_bytes(self.db.engine, table)) if table else None


def open_id_ledger(tables: SharedTables, engine: Engine, read_table: Callable[[str], Fragment]) -> Ledger:
    return load_ledger(ShardInputs(Database(engine), tables, read_table), None, tables.options)


def open_shard_ledger(tables: SharedTables, shard: Shard) -> Ledger:
    return open_id_ledger(tables, shard.db.engine, shard.read_table)


def build_extended_rows_sql(columns: Sequence[str], extras: Sequence[str]) -> Fragment:
    """Build a query for `columns` of a ledger by id, and for `extras` of its rows."""
    values = [t"ledger.{name:identifier}" for name in columns]
    if not extras:
        return t"select {values} from ledger"
    values += [t"received.{name:identifier}" for name in extras]
    return t"select {values} from ledger join stored_received as received using (position)"


@dataclass(frozen=True)
class LedgerFactory:
    """What all shards' ledgers have in common."""

    contract: Contract
    layout: Layout
    source: SourceRelation
    has_unique_ids: bool

    @classmethod
    def from_ledger(cls, ledger: Ledger, *, has_unique_ids: bool) -> LedgerFactory:
        columns = ledger.source.columns
        source = replace(ledger.source, columns=Columns(list(map(detach_scan, columns.scans)), columns.id_column))
        return cls(ledger.contract, ledger.layout, source, has_unique_ids)

    def select_level(self, index: int) -> LedgerFactory:
        """In a shard by group, that group's level is the contract's only one."""
        return replace(self, contract=replace(self.contract, levels=self.contract.levels[index : index + 1]))

    def restore_masks(self, relation: Fragment) -> Fragment:
        """Parquet stores a bit string as text."""
        if self.layout.has_integer_masks:
            return relation
        return t"(select * replace (cast(mask as bit) as mask) from {relation})"

    def open_ledger(self, engine: Engine, relation: Fragment) -> Ledger:
        """The ledger has the rows of `relation`, and no entries."""
        db = Database(engine)
        db.execute(t"create table ledger as from {self.restore_masks(relation)}")
        return self._create_ledger(db)

    def open_empty_ledger(self, engine: Engine) -> Ledger:
        return self.open_ledger(engine, t"(select {self.layout.build_mask_sql()} as mask limit 0)")

    def open_counted_ledger(self, engine: Engine, relation: Fragment) -> Ledger:
        """Like `open_ledger`, where each row of `relation` stands for `record_count` equal rows."""
        db = Database(engine)
        db.execute(t"""create view ledger as select counted.* exclude (record_count)
                       from {self.restore_masks(relation)} as counted, range(counted.record_count)""")
        return self._create_ledger(db)

    def _create_ledger(self, db: Database) -> Ledger:
        create_slots(db, self.contract, self.layout)
        return Ledger(
            contract=self.contract,
            db=db,
            inputs=Inputs(db, self.contract),
            layout=self.layout,
            source=self.source,
            has_unique_ids=self.has_unique_ids,
            entry_key=None,
            by_position=False,
            lists_each_split=False,
            is_as_written=False,
            is_respelled=False,
        )
