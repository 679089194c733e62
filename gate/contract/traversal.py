"""Traversal of nested dataclasses, for checks that must also cover fields which are added later."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass


def iter_instances[T](value: object, instance_type: type[T]) -> Iterator[T]:
    """Yield each `instance_type` in `value`, its dataclass fields, its items, and its keys and values."""
    if isinstance(value, instance_type):
        yield value
    members: list[object] = []
    if is_dataclass(value):
        members = [getattr(value, field.name) for field in fields(value) if field.compare]
    elif isinstance(value, Mapping):
        members = [*value, *value.values()]
    elif isinstance(value, tuple | list | set | frozenset):
        members = list(value)
    for member in members:
        yield from iter_instances(member, instance_type)
