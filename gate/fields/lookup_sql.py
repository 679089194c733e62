"""SQL that reads a lookup table (key, value, items). `gate.fields.lookups` creates these tables."""

import hashlib

from gate.contract.fields import Lookup, is_composite
from gate.engine.templates import Fragment
from gate.fields.canonical import build_canonical_composite_sql, build_canonical_sql


def get_table_name(lookup: Lookup) -> str:
    return f"lookup_{hashlib.sha256(ascii(lookup).encode()).hexdigest()[:16]}"


def build_key_sql(lookup: Lookup, text: Fragment) -> Fragment:
    """Build the value by which keys are matched: 102.0 is the key 102, but 1.10 is not the key 1.1."""
    if lookup.key and is_composite(lookup.key):
        return build_canonical_composite_sql(text, "exact")
    return build_canonical_sql(text, "exact")


def build_scalar_join_sql(lookup: Lookup, key: Fragment) -> Fragment:
    """Build a join that gives `matched.value`."""
    return t"left join {get_table_name(lookup):identifier} as matched on matched.key = {key}"


def build_item_lookup_sql(lookup: Lookup, keys: Fragment) -> Fragment:
    """Build the items of the values of the list `keys`, in order. An absent key gives a null item."""
    return t"""
        if(len({keys}) = 0, []::varchar[],
           (select flatten(list(coalesce(items, [null]) order by key_index))
            from unnest({keys}) with ordinality as listed (key, key_index)
            left join {get_table_name(lookup):identifier} using (key)))"""
