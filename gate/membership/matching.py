"""Give each eligible row the mask of its entries. This is the only large join of an audit."""

from gate.contract.model import Contract
from gate.engine.database import Database
from gate.engine.templates import Fragment, join_sql
from gate.fields.references import get_listed_level
from gate.membership.loading import LoadedSplit
from gate.membership.rows import build_declared_group_sql

IDS_PER_PASS = 20_000_000  # DuckDB cannot spill the index of a distinct count, so a large count is made in passes


def create_ledger(db: Database, contract: Contract, loaded: LoadedSplit) -> bool:
    """Create the relation `ledger`, and return whether each of its records has a unique id."""
    empty_mask = loaded.layout.build_mask_sql()
    eligible = t"(from rows anti join excluded using (id))" if contract.rows.exclude else t"rows"
    if not loaded.layout.slots:
        db.execute(t"create view ledger as select *, {empty_mask} as mask from {eligible}")
    elif loaded.entry_key is None:
        assigned_rows = t"""(select * exclude (placement, mask), coalesce(mask, {empty_mask}) as mask
                           from {eligible} left join placements using (placement))"""
        if loaded.source.has_id and (loaded.lists_each_split or contract.allows_repeated_rows):
            _create_merged_ledger(db, contract, assigned_rows)
        else:
            db.execute(t"create view ledger as from {assigned_rows}")
    elif not (get_listed_level(contract) or loaded.lists_each_split) and _join_single_entries(db, loaded, eligible):
        if not loaded.by_position:
            return _has_distinct_entries(db)
    else:
        db.execute(t"""
            create table ledger as select eligible.*, coalesce(mask, {empty_mask}) as mask from {eligible} as eligible
            left join (select key, bit_or(mask) as mask from entries group by key) on {loaded.entry_key} = key""")
    return not loaded.source.has_id or _has_unique_ids(db, t"ledger")


def _create_merged_ledger(db: Database, contract: Contract, assigned_rows: Fragment) -> None:
    """Merge the records of one id. Those that differ in a label, a time or content stay apart, so rules see each."""
    if contract.membership.repeats_allowed and contract.levels:
        assigned_rows = _merge_groups(db, len(contract.levels), assigned_rows)
    db.execute(t"""
        create table ledger as select * exclude (unidentified_position) from (
            select min(position) as position, * exclude (position, mask), bit_or(mask) as mask
            from (select *, if(id is null, position, null) as unidentified_position from {assigned_rows})
            group by all)""")


def _merge_groups(db: Database, level_count: int, assigned_rows: Fragment) -> Fragment:
    """Return `assigned_rows` with all the groups that an id has in one partition on each of its records there."""
    names = [t"{f'group_{index}':identifier}" for index in range(level_count)]
    differences = [t"min(coalesce({name}, '')) <> max(coalesce({name}, ''))" for name in names]
    merged_groups = [t"{_build_merged_group_sql(name)} as {name}" for name in names]
    merged_count = db.fetch_scalar(t"""
        create table merged_groups as select id, mask, {merged_groups} from {assigned_rows} semi join (
            select id, mask from {assigned_rows} group by id, mask having {join_sql(differences, t" or ")})
        using (id, mask) group by id, mask""")
    if not merged_count:
        return assigned_rows
    replacements = [t"coalesce(merged.{name}, assigned.{name}) as {name}" for name in names]
    return t"""(select assigned.* replace ({replacements}) from {assigned_rows} as assigned
                left join merged_groups as merged on assigned.id = merged.id and assigned.mask = merged.mask)"""


def _build_merged_group_sql(column: Fragment) -> Fragment:
    """Build the aggregate that gives the only group in `column`, or a sorted JSON array of all its groups."""
    group = build_declared_group_sql(column)
    is_array = t"""prefix({group}, '["') or {group} = '[]'"""
    members = t"""coalesce(case when {is_array} then try(from_json({group}, '["VARCHAR"]')) end, [{group}])"""
    array = t"cast(to_json(list_sort(list_distinct(flatten(list({members}))))) as varchar)"
    return t"if(min({group}) <> max({group}), {array}, min({group}))"


def _join_single_entries(db: Database, loaded: LoadedSplit, eligible: Fragment) -> bool:
    """Create `ledger` by a plain join, unless a row has two entries. The limit bounds the join in that case."""
    row_count = db.fetch_scalar(t"select count(*) from {eligible}")
    joined_count = db.fetch_scalar(t"""
        create table joined as select eligible.*, coalesce(mask, {loaded.layout.build_mask_sql()}) as mask, entry
        from {eligible} as eligible left join entries on {loaded.entry_key} = key limit {row_count + 1}""")
    if joined_count != row_count:
        db.execute(t"drop table joined")
        return False
    db.execute(t"create view ledger as select * exclude (entry) from joined")
    return True


def _has_distinct_entries(db: Database) -> bool:
    """Rows with different entries have different ids, and entry numbers are much faster to count than ids."""
    entry_count = db.fetch_scalar(t"select count(*) from listed")
    row_count, matched_count, distinct_count = db.fetch_one(
        t"select count(*), count(entry), bit_count(bitstring_agg(entry, 0, {entry_count})) from joined"
    )
    if matched_count != (distinct_count or 0):
        return False
    return matched_count == row_count or _has_unique_ids(db, t"(select id from joined where entry is null)")


def _has_unique_ids(db: Database, relation: Fragment) -> bool:
    row_count, id_count = db.fetch_one(t"select count(*), count(id) from {relation}")
    if row_count != id_count:
        return False
    pass_count = -(-row_count // IDS_PER_PASS)
    distinct_count = sum(
        db.fetch_scalar(t"select count(distinct id) from {relation} where hash(id) % {pass_count} = {index}")
        for index in range(pass_count)
    )
    return bool(distinct_count == row_count)
