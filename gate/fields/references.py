"""The columns and patterns that a contract uses."""

import duckdb

from gate.contract.fields import Field, FieldPart, find_fields, iter_parts, list_lookups
from gate.contract.model import Contract, GroupLevel
from gate.contract.read import raise_validation_errors
from gate.engine.database import Database
from gate.fields.paths import iter_path_parses


def get_id_column(contract: Contract) -> str:
    """Return the column that a field with only a pattern reads."""
    names = (part.column for part in contract.rows.id or () if part.column)
    lists_directories = contract.membership.form == "folders" and not contract.source
    return next(names, "path" if lists_directories else "id")


def get_id_field(contract: Contract) -> Field:
    return contract.rows.id or (FieldPart(),)


def get_listed_level(contract: Contract) -> GroupLevel | None:
    """Return the level whose groups the membership lists, if it lists groups."""
    return next((level for level in contract.levels if level.name == contract.membership.holds), None)


def list_root_names(name: str) -> list[str]:
    """Return the columns at which `name` can start, if it is a path."""
    return [root_name for root_name, _ in iter_path_parses(name)]


def list_field_columns(field: Field) -> set[str]:
    """Return the names in `field`, and the columns at which those that are paths can start."""
    names = {part.column for part in iter_parts(field) if part.column}
    return names.union(*map(list_root_names, names))


def list_declared_names(contract: Contract) -> set[str]:
    """Return every column or path that the contract reads from its rows."""
    names = [part.column for _, field in find_fields(contract) for part in iter_parts(field)]
    names += [get_id_column(contract), contract.membership.column, contract.time.label_known]
    names += contract.time.features_known.values()
    if contract.features:
        names += contract.features.columns
    return set(filter(None, names))


def list_column_names(contract: Contract) -> set[str]:
    """Return the column names by which a header is recognised."""
    return list_field_columns(tuple(map(FieldPart, list_declared_names(contract))))


def validate_patterns(db: Database, contract: Contract) -> None:
    issues = []
    for key, field in find_fields(contract):
        lookup_parts = [part for lookup in list_lookups(field) for _, parts in find_fields(lookup) for part in parts]
        for part in iter_parts((*field, *lookup_parts)):
            if part.pattern is not None and (cause := _find_pattern_error(db, part.pattern)):
                issues.append(((*key, "pattern"), f"'{part.pattern[:200]}' cannot be used; {cause}"))
    raise_validation_errors(contract, issues)


def _find_pattern_error(db: Database, pattern: str) -> str | None:
    try:
        db.execute(t"select regexp_extract('', {pattern}, ['value'])")
    except duckdb.Error as error:
        cause = str(error).partition("Error: ")[2].partition("\n")[0]
        return "put the value in a capture group: (...)" if "Not enough" in cause else f"RE2 says: {cause}"
    return None
