"""A contract as a flat mapping of terms, each with one spelling, so that only a change of meaning is a difference.

The model is traversed by type, so a new setting is compared without any code here.
"""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import combinations
from typing import Any

from gate.contract.fields import FieldPart
from gate.contract.model import Contract, GroupLevel, Splitter, get_default_role
from gate.contract.rule_settings import DuplicateSettings
from gate.contract.splitter import parse_required_stages
from gate.contract.tables import Table, Tables
from gate.contract.values import SECONDS, Size
from gate.text.phrases import format_percent

type Term = tuple[str, ...]  # the keys that lead to it
type TermValue = str | frozenset[str]  # a set where order means nothing

# The contract's key for each field of the model that has another name.
CONTRACT_KEYS = {
    "levels": "groups",
    "nouns": "noun",
    "label_known": "label_delay.column",
    "unused_allowed": "unused",
    "repeats_allowed": "repeats",
    "requires_known": "known",
    "is_optional": "optional",
}


def list_terms(contract: Contract, partition_names: Collection[str], *, has_identity: bool) -> dict[Term, TermValue]:
    """Return the terms that are set. `partition_names`, if known, tell whether an `isolate` list has them all."""
    membership = contract.membership
    duplicates = contract.duplicates
    if duplicates is None and not has_identity:
        duplicates = DuplicateSettings()
    document = _get_members(contract) | {
        "claim": contract.claim and " ".join(contract.claim.split()),
        "owners": {role: {login.casefold() for login in logins} for role, logins in contract.owners.items()},
        "rows": _get_members(contract.rows) | {"noun": set(contract.rows.nouns) - {"row"}},
        "groups": {level.name: _describe_level(level, partition_names) for level in contract.levels},
        "sampling unit": contract.levels[0].name if contract.levels else None,
        "membership": _get_members(membership)
        | {
            "files": {name.casefold(): tables for name, tables in membership.files.items()},
            "unused": membership.unused_allowed and "allowed",
            "repeats": membership.repeats_allowed and "allowed",
        },
        "partitions": {
            partition.name.casefold(): _get_members(partition)
            | {
                "name": None,
                "role": partition.role != get_default_role(partition.name) and partition.role,
                "may_overlap": {name.casefold() for name in partition.may_overlap},
            }
            for partition in contract.partitions
        },
        "partition names": list_partition_names(contract),
        "splitter": contract.splitter and _describe_splitter(contract.splitter),
        "duplicates": duplicates and _describe_duplicates(duplicates),
        "features": contract.features and {key: set(names) for key, names in _get_members(contract.features).items()},
        "reports": set(map(posixpath.normpath, contract.reports or ())),
        "dependents": set(map(posixpath.normpath, contract.dependents)),
        "waivers": {waiver.rule: {"max": waiver.max} for waiver in contract.waivers},
    }
    id_column = contract.rows.id[0].column if contract.rows.id else None
    return dict(_iter_terms((), document, id_column))


def list_partition_names(contract: Contract) -> set[str]:
    return {name.casefold() for name in contract.list_declared_partitions()}


def _get_members(model: Any) -> dict[str, Any]:
    members = {}
    for member in fields(model):
        if member.compare:
            value = getattr(model, member.name)
            is_explicitly_empty = value == () and member.default is None
            members[CONTRACT_KEYS.get(member.name, member.name)] = "[]" if is_explicitly_empty else value
    return members


def _describe_level(level: GroupLevel, partition_names: Collection[str]) -> dict[str, Any]:
    isolate: object = {name.casefold() for name in level.isolate or ()} or "[]"
    pairs = combinations(partition_names, 2)
    if level.is_undecided:
        isolate = "undecided"
    elif level.isolate is None or (partition_names and all(level.separates(*pair) for pair in pairs)):
        isolate = "every partition"
    return _get_members(level) | {
        "name": None,
        "field": None,
        "is_undecided": None,
        "column": level.field,
        "noun": set(level.nouns) - {level.name},
        "isolate": isolate,
        "known": level.requires_known and "required",
    }


def _describe_splitter(splitter: Splitter) -> dict[str, Any]:
    first, *second = (
        # As JSON, since `shuffle: false` is a setting.
        {key: json.dumps(stage.get(key)) for key, default in stage.method.defaults.items() if stage.get(key) != default}
        | {"name": stage.name, "of": stage.of}
        for stage in parse_required_stages(splitter)
    )
    return first | {"then": second[0] if second else None}


def _describe_duplicates(duplicates: DuplicateSettings) -> dict[str, Any]:
    if duplicates.columns or duplicates.files:
        return _get_members(duplicates)
    return _get_members(duplicates) | {"columns": "every column"}


def _describe_tables(tables: Tables) -> dict[str, Any]:
    """Options that all `tables` share have no index, so that re-sharding changes only `path`."""
    path = ", ".join(_quote_name(posixpath.normpath(table.path)) for table in tables)
    options = [_get_members(table) | {"path": None} for table in tables]
    if all(each == options[0] for each in options):
        return options[0] | {"path": path}
    return {"path": path} | {str(index): each for index, each in enumerate(options)}


def _is_tuple_of(value: Any, item_type: type) -> bool:
    return isinstance(value, tuple) and bool(value) and all(isinstance(item, item_type) for item in value)


def _iter_terms(term: Term, value: Any, id_column: str | None) -> Iterator[tuple[Term, TermValue]]:
    if _is_tuple_of(value, Table):
        value = _describe_tables(value)
    elif _is_tuple_of(value, tuple) and all(_is_tuple_of(item, FieldPart) for item in value):
        value = {_format_value(field, id_column) for field in value}
    elif is_dataclass(value) and not isinstance(value, Size):
        value = _get_members(value)
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _iter_terms((*term, key), member, id_column)
    elif isinstance(value, set):
        if value:
            yield term, frozenset(value)
    elif _is_set(value):
        yield term, _format_value(value, id_column)


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and value != ()


def _format_value(value: Any, id_column: str | None = None) -> str:
    """Two values that differ never get the same text."""
    match value:
        case Size(exact=None):
            bounds = (("at least", value.min or None), ("at most", value.max))
            texts = [f"{words} {_format_value(bound)}" for words, bound in bounds if bound is not None]
            return " and ".join(texts) or "any"
        case Size():
            return _format_value(value.exact)
        case Fraction():
            return format_percent(value) if (1000 * value).denominator == 1 else str(value)
        case timedelta():
            divisions = [(unit, divmod(value, timedelta(seconds=SECONDS[unit]))) for unit in "dhms"]
            return next((f"{count}{unit}" for unit, (count, remainder) in divisions if not remainder), str(value))
        case datetime():
            return value.isoformat().removesuffix("T00:00:00")
        case FieldPart():
            column = value.column or (None if value.members else id_column)
            options = _format_members(_get_members(value) | {"column": None}, id_column)
            return ", ".join([_quote_name(column) if column else "the id" * (not value.members), *options]).lstrip(", ")
        case tuple() if _is_tuple_of(value, FieldPart):
            return " + ".join(_format_value(part, id_column) for part in value)
        case tuple():
            return ", ".join(_format_item(item, id_column) for item in value)
        case _ if is_dataclass(value):
            return ", ".join(_format_members(_get_members(value), id_column))
        case True:
            return "true"
    return str(value)


def _format_members(members: Mapping[str, Any], id_column: str | None) -> list[str]:
    return [f"{key} {_format_item(value, id_column)}" for key, value in members.items() if _is_set(value)]


def _format_item(value: Any, id_column: str | None) -> str:
    """Format a value inside another, with quotes or brackets that show where it ends."""
    if isinstance(value, str):
        return _quote_name(value)
    text = _format_value(value, id_column)
    return f"({text})" if isinstance(value, tuple) or is_dataclass(value) else text


def _quote_name(name: str) -> str:
    return name if re.fullmatch(r"[\w./*-]+", name) else json.dumps(name, ensure_ascii=False)
