"""The ledger: every eligible row with its groups and its partitions, for any membership form.

Its database has these relations:

rows            position, id, group_0 ..., attributes   the source or, without one, the membership's own rows
ledger          the same, and mask                      the eligible rows
slots           slot, split, partition, role, bit,      each partition of each split, with the mask of the slots that
                separated_bits                          it may not overlap
splits          split, bits                             each split, with the mask of its slots
mask_sizes      mask, row_count                         each mask in the ledger
masks           mask, slot, split, partition, role      the slots of each such mask
row_partitions  ledger joined to masks                  a record per row and slot
entries         key, mask, entry                        a numbered record per entry of the membership
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import duckdb

from gate.contract.artifact import Artifact
from gate.contract.model import Contract
from gate.contract.read import raise_validation_errors
from gate.contract.validation import find_unknown_isolated
from gate.engine.database import Database, Engine
from gate.engine.templates import Fragment, build_values_sql
from gate.fields.columns import Columns, Selection
from gate.fields.lookups import create_lookup_tables
from gate.fields.references import get_id_column, get_listed_level, validate_patterns
from gate.membership.inputs import Inputs
from gate.membership.layout import Layout
from gate.membership.loading import LoadOptions, load_split
from gate.membership.matching import create_ledger
from gate.membership.rows import SourceRelation


@dataclass(frozen=True, kw_only=True)
class Ledger:
    contract: Contract
    db: Database
    inputs: Inputs
    layout: Layout
    source: SourceRelation
    has_unique_ids: bool
    entry_key: Fragment | None  # what entries name a row by; None where each row has its own placement
    by_position: bool  # the entries are positions in the source
    lists_each_split: bool  # the membership lists a row once for every split
    is_as_written: bool  # opened with `as_written`
    is_respelled: bool  # opening with `as_written` would give other values or partitions

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @property
    def engine(self) -> Engine:
        return self.db.engine

    @property
    def lists_groups(self) -> bool:
        return get_listed_level(self.contract) is not None

    @property
    def row_count_sql(self) -> Fragment:
        """The aggregate that counts rows: the distinct ids, plus the records that have none."""
        return t"count(*)" if self.has_unique_ids else t"(count(distinct id) + count(*) - count(id))"

    def load_columns(self, name: str, selection: Selection) -> None:
        """Read more columns of `rows` from its files into the relation `name`, which also has `position`."""
        table = f"{name}_stored"
        columns = Columns(self.source.columns.scans, get_id_column(self.contract))
        columns.load(self.db, table, selection(columns))
        self.db.execute(t"create view {name:identifier} as select rowid as position, * from {table:identifier}")


def open_ledger(
    contract: Contract,
    artifact: Artifact | None,
    engine: Engine,
    *,
    source_only: bool = False,
    as_written: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Ledger:
    """With `source_only`, and while the contract is planned, no membership is read and the layout has no splits.

    With `as_written`, the spellings of one value stay distinct, as they did for the figures of the first artifacts.
    """
    options = LoadOptions(source_only=source_only or contract.stage == "planned", as_written=as_written)
    try:
        return load_ledger(Inputs(Database(engine), contract), artifact, options, progress)
    except duckdb.OutOfMemoryException, duckdb.InterruptException:
        raise
    except duckdb.Error:
        # Copying the files one at a time gives an error that names the damaged one.
        return load_ledger(Inputs(Database(engine), contract), artifact, replace(options, in_place=False), progress)


def load_ledger(
    inputs: Inputs, artifact: Artifact | None, options: LoadOptions, progress: Callable[[str], None] = lambda _: None
) -> Ledger:
    """The ledger owns the database of `inputs`, which a failure closes."""
    db, contract = inputs.db, inputs.contract
    try:
        validate_patterns(db, contract)
        progress("reading")
        create_lookup_tables(db, contract, inputs)
        loaded = load_split(inputs, artifact, options)
        if loaded.layout.slots:
            partition_names = [slot.name for slot in loaded.layout.get_partitions(0)]
            raise_validation_errors(contract, find_unknown_isolated(contract, partition_names))
        progress("matching the membership to the rows")
        has_unique_ids = create_ledger(db, contract, loaded)
        create_slots(db, contract, loaded.layout)
    except BaseException:
        db.close()
        raise
    return Ledger(
        contract=contract,
        db=db,
        inputs=inputs,
        layout=loaded.layout,
        source=loaded.source,
        has_unique_ids=has_unique_ids,
        entry_key=loaded.entry_key,
        by_position=loaded.by_position,
        lists_each_split=loaded.lists_each_split,
        is_as_written=options.as_written,
        is_respelled=loaded.is_respelled,
    )


def create_slots(db: Database, contract: Contract, layout: Layout) -> None:
    """The masks of each split are those of the first, shifted, so the SQL does not grow with the split count."""
    partitions = layout.get_partitions(0) if layout.slots else ()
    build_mask_sql = layout.build_mask_sql
    rows = [
        (slot.index, slot.name, slot.role, build_mask_sql([slot]), build_mask_sql(layout.get_separated_slots(slot)))
        for slot in partitions
    ]
    values = build_values_sql(rows or [(0, "", "", build_mask_sql(), build_mask_sql())])
    shift_type = t"ubigint" if layout.has_integer_masks else t"integer"
    shift = t"cast(split * {len(partitions)} as {shift_type})"
    splits = t"(select cast(range as integer) as split from range({len(layout.split_names)}))"
    # Each mask of a fold column is in every split, so a table would grow with the cube of the fold count.
    masks_type = t"view" if contract.membership.is_fold_column and not layout.has_integer_masks else t"table"
    db.execute(t"""
        create table slots as
        select split * {len(partitions)} + slot as slot, split, partition, role, bit << {shift} as bit,
               separated_bits << {shift} as separated_bits
        from {splits} cross join {values} as first_split (slot, partition, role, bit, separated_bits)
        order by 1 limit {len(layout.slots)};
        create table splits as select split, {build_mask_sql(partitions)} << {shift} as bits from {splits};
        create table mask_sizes as select mask, count(*) as row_count from ledger group by mask;
        create {masks_type} masks as select mask, slot, split, partition, role
        from mask_sizes join slots on {layout.build_has_slot_sql()};
        create view row_partitions as from ledger join masks using (mask)""")
