"""What is loaded for each row beside its id and groups.

label                    text, or an integer where the files store one
time, label_known,
known_0 ...              instants in UTC; `known_N` belongs to the Nth of `time.features_known`
parent, file             text
content_hash             see gate.fields.contents
"""

from dataclasses import replace

from gate.contract.fields import Field, FieldPart, find_fields
from gate.contract.model import Contract
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.fields.columns import Columns, get_whole_column
from gate.fields.contents import build_content_hash_sql, list_hashed_fields
from gate.fields.times import build_instant_sql


def build_attribute_sql(contract: Contract, columns: Columns, db: Database) -> dict[str, Fragment]:
    columns.validate_paths(db, (field for _, field in find_fields(contract)))
    select = {
        name: build_instant_sql(columns, field, contract.time.format)
        for name, field in get_time_fields(contract).items()
    }
    if contract.rows.label:
        select["label"] = _build_label_sql(columns, contract.rows.label)
    if contract.rows.parent:
        select["parent"] = _build_parent_sql(columns, contract.rows.parent, contract.rows.id or ())
    if contract.duplicates and contract.duplicates.files:
        select["file"] = columns.build_field_sql(contract.duplicates.files)
    if fields := list_hashed_fields(contract, columns):
        select["content_hash"] = build_content_hash_sql(contract, columns, fields, db)
    return select


def get_time_fields(contract: Contract) -> dict[str, Field]:
    """Return the fields that are instants, by the name of their column in the ledger."""
    if not contract.rows.time:
        return {}
    fields = {"time": contract.rows.time}
    if contract.time.label_known:
        fields["label_known"] = (FieldPart(contract.time.label_known),)
    for index, name in enumerate(contract.time.features_known.values()):
        fields[f"known_{index}"] = (FieldPart(name),)
    return fields


def _build_label_sql(columns: Columns, field: Field) -> Fragment:
    column = columns.get_stored_column(field)
    if column and columns.is_integer(field):
        return t"{column.sql}"
    return columns.build_field_sql(field)


def _build_parent_sql(columns: Columns, field: Field, id_field: Field) -> Fragment:
    """A parent is an id, so the id's pattern applies to it as it does to an entry of the membership."""
    name = get_whole_column(field)
    if name and len(id_field) == 1 and not id_field[0].combination:
        return columns.build_field_sql((replace(id_field[0], column=name),), or_as_written=True)
    return columns.build_field_sql(field)
