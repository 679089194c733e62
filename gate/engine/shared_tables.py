"""Tables that several queries read. Each is created by the first call that asks for it."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, Protocol

from gate.engine.database import Database
from gate.engine.templates import Fragment


class HasDatabase(Protocol):
    @property
    def db(self) -> Database: ...


def cache_per_database[Owner: HasDatabase, **Parameters, Value](
    compute: Callable[Concatenate[Owner, Parameters], Value],
) -> Callable[Concatenate[Owner, Parameters], Value]:
    """Call `compute` once for each database and set of further arguments, which must be hashable."""

    @wraps(compute)
    def get_cached(owner: Owner, /, *arguments: Parameters.args, **options: Parameters.kwargs) -> Value:
        key: Hashable = (compute, arguments, *options.items())
        if key not in owner.db.cache:
            owner.db.cache[key] = compute(owner, *arguments, **options)
        value: Value = owner.db.cache[key]
        return value

    return get_cached


def preset_value(owner: HasDatabase, function: Any, *arguments: Hashable, value: object) -> None:
    """Make the cached `function` return `value` for `arguments`. A shard gets this way what depends on all rows."""
    owner.db.cache[function.__wrapped__, arguments] = value


def cache_table[Owner: HasDatabase, **Parameters](
    build_query: Callable[Concatenate[Owner, Parameters], Fragment],
) -> Callable[Concatenate[Owner, Parameters], Fragment]:
    """Turn a function that returns a query into one that returns the name of a table with that query's result."""

    @wraps(build_query)
    def create_table(owner: Owner, /, *arguments: Parameters.args, **options: Parameters.kwargs) -> Fragment:
        query = build_query(owner, *arguments, **options)
        name = owner.db.engine.create_name(build_query.__name__.removeprefix("get_"))
        owner.db.execute(t"create table {name:identifier} as {query}")
        return t"{name:identifier}"

    return cache_per_database(create_table)
