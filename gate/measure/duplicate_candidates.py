"""The rows that may have a copy in another partition. Hashes find them, and their real values then decide."""

from collections.abc import Sequence
from functools import partial

from gate.contract.fields import Field
from gate.contract.model import Contract
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.fields.columns import FILE_NUMBER, Columns
from gate.fields.contents import build_content_hash_sql, build_content_key_sql, list_hashed_fields
from gate.measure.rows import build_crossing_masks_sql
from gate.membership.excerpts import load_excerpt
from gate.membership.ledger import Ledger
lazy from gate.measure.content_columns import count_row_pairs

PREVIEW_LENGTH = 80
PREVIEW_FIELD_COUNT = 8
MIN_COMMON_GROUP_COUNT = 3  # a content that this many groups of one partition have is a common one, not a copy
MIN_RECURRING_CONTENT_COUNT = 3  # fewer contents that recur in a partition are too few to estimate a rate


def load_candidate_contents(ledger: Ledger, fields: Sequence[Field]) -> Fragment | None:
    """Return a relation (position, content, preview), or None if there is no candidate."""
    values = get_candidate_values(ledger, tuple(fields))
    if values is None:
        return None
    # A single column that has both 1.1 and 1.10 in one file has codes, not numbers.
    codes = t"select 1 from {values} group by file_index, content having min(exact) <> max(exact) limit 1"
    content = t"exact" if len(fields) == 1 and ledger.db.fetch_all(codes) else t"content"
    preview = t"if(length(preview) > {PREVIEW_LENGTH}, left(preview, {PREVIEW_LENGTH}) || '…', preview)"
    return t"""(select position, {content} as content, '"' || {preview} || '"' as preview from {values})"""


@cache_per_database
def get_candidate_values(ledger: Ledger, fields: tuple[Field, ...]) -> Fragment | None:
    """Reading the files again costs less time and far less memory than keeping every row's content would."""
    candidates = get_candidates(ledger, fields)
    if candidates is None:
        return None
    selection = partial(select_candidate_values, ledger.contract, fields)
    load_excerpt(ledger, "candidate_values", t"{candidates:identifier}", selection)
    return t"candidate_values"


def select_candidate_values(contract: Contract, fields: Sequence[Field], columns: Columns) -> dict[str, Fragment]:
    texts = [columns.build_field_sql(field) for field in fields[:PREVIEW_FIELD_COUNT]]
    selection = {
        "content": build_content_key_sql(contract, columns, fields),
        "preview": t"left(concat_ws(', ', {texts}), {PREVIEW_LENGTH + 1})",
    }
    if len(fields) == 1:
        selection["exact"] = build_content_key_sql(contract, columns, fields, "exact")
        selection["file_index"] = FILE_NUMBER
    return selection


def is_recurrence_expected(ledger: Ledger, fields: Sequence[Field]) -> bool:
    """Whether the groups of one partition share values of `fields` about as often as two partitions do.

    That is so for a sentence that every speaker reads, or a reply such as "Thank you", which are not copies.
    """
    if get_candidates(ledger, tuple(fields)) is None:
        return False
    recurring_count, rare_crossing_count = count_recurring_contents(ledger, tuple(fields))
    if recurring_count < MIN_RECURRING_CONTENT_COUNT:
        return bool(recurring_count and not rare_crossing_count)
    inner_pair_count, cross_pair_count = count_row_pairs(ledger)
    return rare_crossing_count <= 2 + 10 * recurring_count * cross_pair_count / inner_pair_count


@cache_per_database
def count_recurring_contents(ledger: Ledger, fields: tuple[Field, ...]) -> tuple[int, ...]:
    """Count the contents that several groups of one partition have, and the rare ones that two partitions have."""
    groups = [t"{f'group_{index}':identifier}" for index in range(len(ledger.contract.levels))]
    return ledger.db.fetch_one(t"""
        with by_mask as (select content_hash, mask, count(distinct hash({groups})) as group_count
                         from {get_hashes(ledger, fields)} where bit_count(mask) > 0 group by all),
             contents as (select max(group_count) as group_count, count(*) as mask_count
                          from by_mask group by content_hash)
        select count(*) filter (group_count > 1),
               count(*) filter (mask_count > 1 and group_count < {MIN_COMMON_GROUP_COUNT}) from contents""")


@cache_per_database
def get_hashes(ledger: Ledger, fields: tuple[Field, ...]) -> Fragment:
    """Return the ledger with the `content_hash` of `fields`."""
    db, contract = ledger.db, ledger.contract
    if fields == list_hashed_fields(contract, ledger.source.columns):
        return t"ledger"
    name = ledger.engine.create_name("hashes")
    ledger.load_columns(name, lambda columns: {"new_hash": build_content_hash_sql(contract, columns, fields, db)})
    return t"(select * replace (new_hash as content_hash) from ledger join {name:identifier} using (position))"


@cache_per_database
def get_candidates(ledger: Ledger, fields: tuple[Field, ...]) -> str | None:
    """Return the name of a table (position), or None if it is empty."""
    name = ledger.engine.create_name("candidates")
    query = _build_candidates_sql(get_hashes(ledger, fields))
    return name if ledger.db.fetch_scalar(t"create table {name:identifier} as {query}") else None


def _build_candidates_sql(hashes: Fragment) -> Fragment:
    """Copies within the largest partition do not matter, so its rows are only looked up among the others."""
    largest = t"""(select arg_max(mask, row_count) from mask_sizes
                   where mask not in ({build_crossing_masks_sql(t"mask_sizes")}))"""
    return t"""
        with others as materialized (select content_hash from {hashes} where mask is distinct from {largest}),
             repeated as (select content_hash from others group by content_hash having count(*) > 1 union all
                          select content_hash from {hashes} semi join others using (content_hash)
                          where mask = {largest}),
             combined as (select position, bit_or(mask) over (partition by content_hash) as mask
                          from {hashes} semi join repeated using (content_hash))
        select position from combined where mask in ({build_crossing_masks_sql(t"combined")})"""
