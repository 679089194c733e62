"""`duplicates` on a cluster. Shards by content hash find the candidates, and one task runs the rule on those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from gate.cluster.errors import create_unsupported_error
from gate.cluster.extras import get_raw_column_name, has_listed_content
from gate.cluster.ledgers import LedgerFactory, build_extended_rows_sql, open_shard_ledger
from gate.cluster.measuring import MeasuredSplit
from gate.cluster.reading import BY_ID, SharedTables
from gate.cluster.stages import Stage
from gate.cluster.worker import Shard, scan_parquet_bytes, write_parquet
from gate.contract.fields import Field
from gate.engine.shared_tables import preset_value
from gate.engine.templates import Fragment
from gate.fields.columns import Columns
from gate.fields.contents import build_cells_sql, build_content_hash_sql, get_content_fields
from gate.formats.scan import Column, Scan
from gate.measure.content_columns import (
    ContentColumns,
    build_sampled_rows_sql,
    compute_sample_size,
    is_sampled_by_file,
    load_sample,
    select_content_columns,
)
from gate.measure.duplicate_candidates import (
    count_recurring_contents,
    get_candidate_values,
    get_candidates,
    get_hashes,
    is_recurrence_expected,
    select_candidate_values,
)
from gate.measure.violations import find_violations
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules import duplicates
from gate.rules.rule import RuleContext, Skip

CHANNEL = "content"
MAX_MASK_COUNT = 200_000  # the driver passes their sizes to each shard

type Fields = tuple[Field, ...]


@dataclass(frozen=True)
class _MaskSizes:
    table: bytes  # Parquet
    count: int

    def apply(self, factory: LedgerFactory, ledger: Ledger, name: str) -> None:
        sizes = factory.restore_masks(scan_parquet_bytes(ledger.engine, self.table))
        ledger.db.execute(t"create or replace table {name:identifier} as from {sizes}")


def find_duplicates(split: MeasuredSplit, context: RuleContext) -> RuleViolations | Skip:
    contract, factory = context.contract, split.decisions.factory
    fields = get_content_fields(contract, split.ledger.source.columns)
    if not fields:
        query = duplicates.build_query(context, split.ledger)
        return query if isinstance(query, Skip) else RuleViolations()
    content = ContentColumns(fields) if has_listed_content(contract) else _select_content(split, fields)
    candidates = _find_candidates(split, content.fields)
    task = partial(_run_rule, factory, replace(context, artifact=None), content)
    return split.cluster.gather_shards(candidates, CHANNEL, task).results[0]


def _select_content(split: MeasuredSplit, fields: Fields) -> ContentColumns:
    """Decide from a sample which columns are content, and from all rows whether the group columns are."""
    cluster, tables, factory = split.cluster, split.decisions.tables, split.decisions.factory
    sent_sizes = cluster.map_shards(split.by_id, [BY_ID], partial(_send_mask_sizes, tables))
    (sizes,) = cluster.gather_shards(sent_sizes, CHANNEL, partial(_merge_mask_sizes, factory)).results
    sample = cluster.map_shards(split.by_id, [BY_ID], partial(_send_sample, tables, factory, sizes, fields))
    (content,) = cluster.gather_shards(sample, CHANNEL, partial(_profile_sample, factory, sizes, fields)).results
    if not (ungrouped_fields := content.ungrouped_fields):
        return content
    hashed = cluster.map_shards(split.by_id, [BY_ID], partial(_send_contents, tables, ungrouped_fields))
    results = cluster.map_shards(hashed, [CHANNEL], partial(_count_recurrence, factory, ungrouped_fields)).results
    has_candidates, *counts = map(sum, zip(*results, strict=True))
    with factory.open_empty_ledger(split.ledger.engine) as ledger:
        sizes.apply(factory, ledger, "mask_sizes")
        preset_value(ledger, get_candidates, ungrouped_fields, value="candidates" if has_candidates else None)
        preset_value(ledger, count_recurring_contents, ungrouped_fields, value=counts)
        if is_recurrence_expected(ledger, ungrouped_fields):
            return replace(content, ungrouped_fields=())
    return ContentColumns(ungrouped_fields)


def _find_candidates(split: MeasuredSplit, fields: Fields) -> Stage[None]:
    hashed = split.cluster.map_shards(split.by_id, [BY_ID], partial(_send_contents, split.decisions.tables, fields))
    return split.cluster.map_shards(hashed, [CHANNEL], partial(_send_candidates, split.decisions.factory, fields))


def _send_mask_sizes(tables: SharedTables, shard: Shard) -> None:
    with open_shard_ledger(tables, shard) as ledger:
        shard.send_table(ledger.db, CHANNEL, "mask_sizes", t"from mask_sizes", None)


def _merge_mask_sizes(factory: LedgerFactory, shard: Shard) -> _MaskSizes:
    count = shard.db.fetch_scalar(t"""create table sizes as select mask, sum(row_count)::bigint as row_count
                                      from {shard.read_table("mask_sizes")} group by mask""")
    if count > MAX_MASK_COUNT:
        feature = "`duplicates` on all columns, with so many different splits,"
        raise create_unsupported_error(factory.contract, feature, "duplicates", remedy="set `duplicates.columns`")
    return _MaskSizes(write_parquet(shard.db, t"from sizes").read_bytes(), count)


def _open_raw_columns(ledger: Ledger, rows: Fragment) -> tuple[Columns, Fragment]:
    """Return the stored columns in `rows`, a part of `stored_received`, and the SQL of a row's position among them."""
    contract, source_columns = ledger.contract, ledger.source.columns
    raw_columns = [Column("\0position", t"position", "BIGINT")]
    for index, field in enumerate(get_content_fields(contract, source_columns)):
        column = source_columns.get_column(get_raw_column_name(contract, source_columns, field))
        raw_columns.append(replace(column, sql=t"{f'raw_{index}':identifier}"))
    columns = Columns([Scan(contract.path, rows, tuple(raw_columns))], source_columns.id_column)
    return columns, columns.get_column(raw_columns[0].name).sql


def _send_sample(tables: SharedTables, factory: LedgerFactory, sizes: _MaskSizes, fields: Fields, shard: Shard) -> None:
    with open_shard_ledger(tables, shard) as ledger:
        db, size = ledger.db, compute_sample_size(len(fields), sizes.count)
        sizes.apply(factory, ledger, "all_mask_sizes")
        rows = build_sampled_rows_sql(t"all_mask_sizes", size)
        if is_sampled_by_file(ledger.contract):
            rows = t"""select position, mask from stored_received join placements using (placement)
                       where row_index < {size}"""
        db.execute(t"create table sampled_rows as {rows}")
        columns, position = _open_raw_columns(ledger, t"(from stored_received semi join sampled_rows using (position))")
        columns.load(db, "cells", {"position": position, "cells": build_cells_sql(ledger.contract, columns, fields)})
        shard.send_table(
            db, CHANNEL, "sample", t"select mask, cells from cells join sampled_rows using (position)", None
        )


def _profile_sample(factory: LedgerFactory, sizes: _MaskSizes, fields: Fields, shard: Shard) -> ContentColumns:
    with factory.open_empty_ledger(shard.db.engine) as ledger:
        sizes.apply(factory, ledger, "mask_sizes")
        ledger.db.execute(t"create view content_sample as from {shard.read_table('sample')}")
        preset_value(ledger, load_sample, fields, value=None)
        return select_content_columns(ledger, fields)


def _send_contents(tables: SharedTables, fields: Fields, shard: Shard) -> None:
    with open_shard_ledger(tables, shard) as ledger:
        db, contract = ledger.db, ledger.contract
        names = ["position", "id", "mask", *(f"group_{index}" for index in range(len(contract.levels)))]
        if has_listed_content(contract):
            extras = list(select_candidate_values(contract, fields, ledger.source.columns))
            rows = build_extended_rows_sql([*names, "content_hash"], extras)
        else:
            columns, position = _open_raw_columns(ledger, t"stored_received")
            selection = select_candidate_values(contract, fields, columns)
            selection.pop("file_index", None)
            selection["content_hash"] = build_content_hash_sql(contract, columns, fields, db)
            columns.load(db, "contents", {"position": position, **selection})
            rows = t"""select * exclude (scan_index), scan_index as file_index
                       from ({build_extended_rows_sql(names, ["scan_index"])}) join contents using (position)"""
        db.execute(t"create table hashed_rows as {rows}")
        shard.send_table(db, CHANNEL, "contents", t"from hashed_rows", t"coalesce(content_hash, position::ubigint)")


def _open_content_ledger(factory: LedgerFactory, fields: Fields, shard: Shard) -> Ledger:
    ledger = factory.open_ledger(shard.db.engine, shard.read_table("contents"))
    preset_value(ledger, get_hashes, fields, value=t"ledger")
    return ledger


def _count_recurrence(factory: LedgerFactory, fields: Fields, shard: Shard) -> Sequence[int]:
    with _open_content_ledger(factory, fields, shard) as ledger:
        return get_candidates(ledger, fields) is not None, *count_recurring_contents(ledger, fields)


def _send_candidates(factory: LedgerFactory, fields: Fields, shard: Shard) -> None:
    """A row of each partition is sent too, with content if one has any: the rule fails a partition that has none."""
    with _open_content_ledger(factory, fields, shard) as ledger:
        positions = t"""
            select min(sort_key)[2]
            from (select mask, min((content_hash is null, position)) as sort_key from ledger group by mask)
            join masks using (mask) group by slot"""
        if candidates := get_candidates(ledger, fields):
            positions = t"{positions} union all from {candidates:identifier}"
        shard.send_table(ledger.db, CHANNEL, "contents", t"from ledger where position in ({positions})", None)


def _run_rule(
    factory: LedgerFactory, context: RuleContext, content: ContentColumns, shard: Shard
) -> RuleViolations | Skip:
    with _open_content_ledger(factory, content.fields, shard) as ledger:
        all_fields = get_content_fields(ledger.contract, ledger.source.columns)
        preset_value(ledger, select_content_columns, all_fields, value=content)
        values = None
        if candidates := get_candidates(ledger, content.fields):
            values = t"(from ledger semi join {candidates:identifier} using (position))"
        preset_value(ledger, get_candidate_values, content.fields, value=values)
        query = duplicates.build_query(context, ledger)
        if isinstance(query, Skip):
            return query
        table = find_violations(ledger, query)
    return table.summary if table else RuleViolations()
