"""Membership entries and excluded ids, as the text that is matched to the source."""

from collections.abc import Sequence
from dataclasses import replace

from gate.contract.fields import Field, FieldPart
from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.fields.columns import Columns
from gate.fields.references import get_id_column, get_id_field, get_listed_level
from gate.formats.scan import Scan
from gate.formats.values import build_text_sql

POSITION_NAMES = ("position", "index", "idx", "row")


def list_entry_headings(contract: Contract, by_position: bool) -> list[str]:
    """Return the headings that a list of entries may have, in addition to the contract's columns."""
    if by_position:
        return ["id", *POSITION_NAMES]
    level = get_listed_level(contract)
    return ["id", level.name] if level else ["id"]


def build_entry_key_sql(contract: Contract, scans: Sequence[Scan], by_position: bool) -> tuple[Columns, Fragment]:
    """Return the columns of `scans`, and the SQL of each entry in them."""
    if level := get_listed_level(contract):
        return _build_value_sql(contract, level.field, scans, [level.name])
    if not by_position:
        return build_listed_id_sql(contract, scans)
    columns = Columns([_add_alias(scan, "id", POSITION_NAMES) for scan in scans], "id")
    return columns, _build_position_sql(t"({columns.build_text_sql('id')})")


def build_listed_id_sql(contract: Contract, scans: Sequence[Scan]) -> tuple[Columns, Fragment]:
    return _build_value_sql(contract, get_id_field(contract), scans, [])


def _build_position_sql(text: Fragment) -> Fragment:
    """A position is a number in any notation: `numpy.savetxt` writes 7 as 7.000000000000000000e+00."""
    number = build_text_sql(t"try_cast({text} as double)", "DOUBLE")
    return t"if(contains({text}, '.') or prefix({text}, '0'), coalesce({number}, {text}), {text})"


def _build_value_sql(
    contract: Contract, field: Field, scans: Sequence[Scan], other_names: Sequence[str]
) -> tuple[Columns, Fragment]:
    """A list has one column, so it has the whole value of a field that combines several."""
    id_column = get_id_column(contract)
    names = list(dict.fromkeys(part.column or id_column for part in field))
    has_several_columns = len(names) > 1 or any(part.combination for part in field)
    if has_several_columns and all(len(scan.named_columns) == 1 for scan in scans):
        names = names[:1]
        field = (FieldPart(names[0]),)
    if len(names) == 1:
        scans = [_add_alias(scan, names[0], other_names) for scan in scans]
    columns = Columns(scans, id_column)
    if len(names) == 1 and len(field) > 1:
        return columns, t"coalesce({columns.build_field_sql(field)}, {columns.build_text_sql(names[0])})"
    return columns, t"{columns.build_field_sql(field, or_as_written=True)}"


def _add_alias(scan: Scan, name: str, other_names: Sequence[str]) -> Scan:
    """If `scan` has no column `name`, let one of `other_names`, or its only column, have that name too."""

    def add_alias(candidate: Scan) -> Scan:
        if candidate.find_column(name):
            return candidate
        columns = [column for column in map(candidate.find_column, other_names) if column]
        if not columns and len(candidate.named_columns) == 1:
            columns = candidate.named_columns
        if not columns:
            return candidate
        return replace(candidate, aliases={**candidate.aliases, name: columns[0].name})

    return scan.transform(add_alias)
