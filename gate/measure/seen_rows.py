"""Whether a row that is appended to a held-out partition was ever in train.

Under `held_out: append`, the artifact's `removed_rows` logs a hash of each row and group that leaves train, so that it
cannot return as a new held-out row. Artifacts store the hashes, so their encoding must never change.
"""

import base64
import struct
from collections.abc import Collection

from gate.contract.artifact import Artifact
from gate.engine.templates import Fragment, build_values_sql, join_sql
from gate.fields.nested import build_items_sql
from gate.measure.content_diff import list_compared_columns
from gate.measure.row_hashes import build_hashes_sql, build_value_sql, list_value_columns, load_contents
from gate.measure.row_matching import LedgerVersion, RowMatcher


def parse_removed_rows(artifact: Artifact | None) -> set[int]:
    """Return every hash in the artifact's `removed_rows`."""
    hashes: set[int] = set()
    for entry in artifact.removed_rows if artifact else ():
        data = base64.b64decode(entry)
        hashes.update(struct.unpack_from(f">{len(data) // 8}Q", data))
    return hashes


def format_removed_rows(hashes: Collection[int]) -> str:
    """Return one entry of `removed_rows`."""
    return base64.b64encode(struct.pack(f">{len(hashes)}Q", *sorted(hashes))).decode()


def build_removed_hashes_sql(matcher: RowMatcher, changed_rows: Fragment) -> Fragment:
    """Build a query (position, hash) of the base's rows that left train. `changed_rows` is from `matcher`."""
    train_slots = [slot for slot in matcher.layout.slots if slot.role == "train"]
    rows = t"""(select old_position as position, key from {changed_rows}
                where {matcher.build_overlap_sql(t"old_mask", train_slots)}
                    and not {matcher.build_overlap_sql(t"new_mask", train_slots)})"""
    return _build_row_hashes_sql(matcher, matcher.old, rows)


def build_seen_rows_sql(matcher: RowMatcher, changed_rows: Fragment, logged_hashes: Collection[int]) -> Fragment:
    """Build a query for the positions of the appended rows that are not new, or whose group is not."""
    held_out_slots = [slot for slot in matcher.layout.slots if slot.role != "train"]
    appended = t"""(select new_position as position, key, new_mask from {changed_rows}
                    where old_position is null and {matcher.build_overlap_sql(t"new_mask", held_out_slots)})"""
    removed = build_removed_hashes_sql(matcher, changed_rows)
    queries: list[Fragment] = [
        t"""select position from ({_build_row_hashes_sql(matcher, matcher.new, appended)})
            where hash in (select hash from ({removed}) union all {build_hashes_sql(logged_hashes)})"""
    ]
    if matcher.has_ids and matcher.old.ledger.contract.rows.exclude:
        ids = t"select {build_value_sql('id', t'id')} from {matcher.old.qualify_name(t'rows')}"
        queries.append(t"select position from {appended} where key in ({ids})")
    queries += [_build_train_groups_sql(matcher, appended, key) for key in _list_isolated_keys(matcher)]
    if matcher.db.fetch_all(t"from ({removed}) limit 1") and (names := list_compared_columns(matcher)):
        # A removed row under another id. Content that the base had several times identifies no row.
        old_contents, new_contents = (
            load_contents(each.ledger, names, "digest") for each in (matcher.old, matcher.new)
        )
        queries.append(t"""
            select position from {appended} join {new_contents} using (position)
            where content <> md5_number('') and content in (
                select content from {old_contents} group by content
                having count(*) = 1 and min(position) in (select position from ({removed})))""")
    return join_sql(queries, t" union all ")


def _list_isolated_keys(matcher: RowMatcher) -> list[str]:
    keys = (f"groups.{level.name}" for level in matcher.old.ledger.contract.levels if level.isolate != ())
    return [key for key in keys if key in matcher.value_keys]


def _build_groups_sql(version: LedgerVersion, key: str) -> Fragment:
    """Build a relation (position, mask, name) with a row for each group of each row, at the level `key`."""
    column = list_value_columns(version.ledger.contract)[key]
    members = t"select position, mask, unnest({build_items_sql(t'{column:identifier}')}) as member from {version.rows}"
    return t"(select position, mask, {build_value_sql(column, t'member')} as name from ({members}))"


def _build_row_hashes_sql(matcher: RowMatcher, version: LedgerVersion, rows: Fragment) -> Fragment:
    """Build a query (position, hash) of the identity and the isolated groups of `rows` (position, key)."""
    identity = t"cast(key as varchar)"
    if version.ledger.contract.has_file_rows:
        identity = t"parse_filename({identity})"  # the directory says which partition the file is in
    queries = [t"select position, md5_number_lower('row' || chr(31) || {identity}) as hash from {rows}"]
    for key in _list_isolated_keys(matcher):
        queries.append(t"""select position, md5_number_lower({key} || chr(31) || name)
                           from {_build_groups_sql(version, key)} semi join {rows} using (position)""")
    return t"from ({join_sql(queries, t' union all ')}) where hash is not null"


def _build_train_groups_sql(matcher: RowMatcher, appended: Fragment, key: str) -> Fragment:
    """Build a query for the `appended` rows whose group the base had in the train partition of the same split."""
    layout = matcher.layout
    level = next(level for level in matcher.old.ledger.contract.levels if f"groups.{level.name}" == key)
    boundaries = [(layout.build_mask_sql(), layout.build_mask_sql())]
    for train in (slot for slot in layout.slots if slot.role == "train"):
        held_out = (slot for slot in layout.slots if slot.split == train.split and slot.role != "train")
        separated = (slot for slot in held_out if level.separates(train.name, slot.name))
        boundaries.append((layout.build_mask_sql([train]), layout.build_mask_sql(separated)))
    return t"""
        select position from (from {_build_groups_sql(matcher.new, key)} semi join {appended} using (position))
        join (select name, bit_or(mask) as group_mask from {_build_groups_sql(matcher.old, key)}
              group by name) using (name)
        semi join {build_values_sql(boundaries)} as boundaries (train_bit, held_out_bits)
        on bit_count(group_mask & train_bit) > 0 and bit_count(mask & held_out_bits) > 0"""
