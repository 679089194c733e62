"""Decide once, for all shards, how a column is respelled.

Shards by canonical value select the spellings that bear on the decision. One task then applies the embedded engine's
`create_spelling_map` to those.
"""

from collections.abc import Sequence
from functools import partial

from gate.cluster.errors import create_unsupported_error
from gate.cluster.inputs import ROWS
from gate.cluster.reading import BY_ID, FILE_SPAN, ReadResult
from gate.cluster.stages import Cluster
from gate.cluster.worker import Shard, write_parquet
from gate.contract.model import Contract
from gate.fields.canonical import DECIMAL
from gate.fields.spellings import (
    LABEL_SAMPLE_ROWS,
    ValueColumn,
    build_is_number_sql,
    build_value_key_sql,
    create_spelling_map,
)

CHANNEL = "spelling"
MAX_RESPELLED_VALUES = 200_000  # the driver passes the map to each shard


def create_spelling_tables(cluster: Cluster, read: ReadResult, paths: Sequence[str]) -> dict[str, bytes]:
    """Return the map of each column that changes. `paths` are the files of the rows."""
    tables = {}
    for column in read.noncanonical_columns:
        spellings = cluster.map_shards(read.stage, [BY_ID], partial(_send_spellings, column))
        selected = cluster.map_shards(spellings, [CHANNEL], _select_spellings)
        create_table = partial(_create_table, read.tables.catalog.contract, column, paths)
        if table := cluster.gather_shards(selected, CHANNEL, create_table).results[0]:
            tables[column.name] = table
    return tables


def _send_spellings(column: ValueColumn, shard: Shard) -> None:
    """Whether 1.10 equals 1.1 also depends on whether there is a 1.9, so those share a `family`."""
    values = t"(select position, {column.name:identifier} as spelling from {shard.read_table(ROWS)})"
    shard.db.execute(rt"""
        create table spellings as
        select *, {build_value_key_sql(column, "padded")} as key, regexp_replace(key, '\.9$', '.1') as family
        from (select spelling, min(position) as position from {values}
              where spelling is not null group by spelling, position // {FILE_SPAN})""")
    shard.send_table(shard.db, CHANNEL, "spellings", t"from spellings", t"family")
    # A label's first rows decide whether it is continuous.
    first_rows = t"from {values} order by position limit {LABEL_SAMPLE_ROWS if column.is_label else 0}"
    shard.send_table(shard.db, CHANNEL, "first_rows", first_rows, None)


def _select_spellings(shard: Shard) -> None:
    """Keep the values that have two spellings, missing markers, and an example of each notation in each file."""
    notation = t"""position // {FILE_SPAN}, {build_is_number_sql(t"key")},
                   if(regexp_full_match(spelling, {DECIMAL}), strlen(split_part(spelling, '.', 2)), null)"""
    shard.db.execute(t"""
        create table selected as with spellings as materialized (from {shard.read_table("spellings")})
        select position, spelling from spellings
        where key is null
            or family in (select family from spellings group by family, key having min(spelling) <> max(spelling))
            or position in (select min(position) from spellings where key is not null group by {notation})""")
    shard.send_table(shard.db, CHANNEL, "spellings", t"from selected", None)
    first_rows = t"from {shard.read_table('first_rows')} order by position limit {LABEL_SAMPLE_ROWS}"
    shard.send_table(shard.db, CHANNEL, "first_rows", first_rows, None)


def _create_table(contract: Contract, column: ValueColumn, paths: Sequence[str], shard: Shard) -> bytes | None:
    db = shard.db
    db.execute(t"""
        create table selected as select position, spelling as {column.name:identifier}
        from (select * from {shard.read_table("first_rows")} union select * from {shard.read_table("spellings")})
        order by position""")
    spelling_map = create_spelling_map(db, t"selected", column, [(path, FILE_SPAN) for path in paths])
    if spelling_map is None or spelling_map.table is None:
        return None
    if db.fetch_scalar(t"select count(*) from {spelling_map.table}") > MAX_RESPELLED_VALUES:
        feature = f"{column.contract_key} with over {MAX_RESPELLED_VALUES:,} values in two spellings (7 and 7.0)"
        raise create_unsupported_error(contract, feature, *column.contract_key.split(".", 1), remedy="spell them alike")
    return write_parquet(db, t"from {spelling_map.table}").read_bytes()
