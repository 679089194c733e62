"""A row's groups. The ledger has one value for each level; a value that is a list puts the row in each member."""

from gate.engine.shared_tables import cache_per_database, cache_table
from gate.engine.templates import Fragment
from gate.fields.nested import build_items_sql
from gate.membership.ledger import Ledger


def build_group_sql(level_index: int) -> Fragment:
    """Return the ledger's column with a row's value at this level."""
    return t"{f'group_{level_index}':identifier}"


@cache_table
def get_value_mask_counts(ledger: Ledger, level_index: int) -> Fragment:
    """(name, mask, row_count): the rows that have each value and mask."""
    return t"""select {build_group_sql(level_index)} as name, mask, {ledger.row_count_sql} as row_count
               from ledger group by all"""


@cache_per_database
def has_list_groups(ledger: Ledger, level_index: int) -> bool:
    if ledger.is_as_written:
        return False
    values = get_value_mask_counts(ledger, level_index)
    return bool(ledger.db.fetch_all(t"from {values} where prefix(name, '[') and suffix(name, ']') limit 1"))


@cache_table
def get_members(ledger: Ledger, level_index: int) -> Fragment:
    """(value, member): each distinct value with each of its groups. An empty list has no row."""
    values = t"select distinct name as value from {get_value_mask_counts(ledger, level_index)} where name is not null"
    return t"select value, unnest(list_distinct({build_items_sql(t'value')})) as member from ({values})"


def build_expanded_sql(ledger: Ledger, level_index: int, relation: Fragment) -> Fragment:
    """Return `relation` with a row for each group in its column `name`. A row without a group keeps a null name."""
    if not has_list_groups(ledger, level_index):
        return relation
    return t"""(select listed.* replace (member as name) from {relation} as listed
                left join {get_members(ledger, level_index)} on listed.name = value)"""
