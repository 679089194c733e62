"""The columns that travel with each row, where the embedded engine would read its files again."""

from gate.cluster.errors import create_unsupported_error
from gate.contract.fields import Field
from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.fields.attributes import get_time_fields
from gate.fields.columns import Columns
from gate.fields.contents import get_content_fields
from gate.fields.times import build_time_text_sql
from gate.measure.duplicate_candidates import select_candidate_values
lazy from gate.measure.row_texts import build_texts_sql


def select_extras(contract: Contract, columns: Columns) -> dict[str, Fragment]:
    extras = select_time_extras(contract, columns)
    if contract.contamination:
        lists = [columns.add_derived_column(build_texts_sql(columns, each)) for each in contract.contamination.columns]
        extras["texts"] = t"case when coalesce({lists}) is not null then flatten([{lists}]) end"
    fields = get_content_fields(contract, columns)
    if fields and has_listed_content(contract):
        return extras | select_candidate_values(contract, fields, columns)
    for index, field in enumerate(fields):
        extras[f"raw_{index}"] = columns.get_column(get_raw_column_name(contract, columns, field)).sql
    return extras


def select_time_extras(contract: Contract, columns: Columns) -> dict[str, Fragment]:
    extras = {f"{name}_text": build_time_text_sql(columns, field) for name, field in get_time_fields(contract).items()}
    if contract.time.per:
        extras["entity"] = columns.build_field_sql(contract.time.per)
    return extras


def has_listed_content(contract: Contract) -> bool:
    """Otherwise a sample selects the content among all columns, which therefore travel as they are stored."""
    return bool(contract.duplicates and contract.duplicates.columns)


def get_raw_column_name(contract: Contract, columns: Columns, field: Field) -> str:
    if not columns.is_plain_column(field):
        feature = "`duplicates` on a computed id"
        raise create_unsupported_error(contract, feature, "duplicates", remedy="set `duplicates.columns`")
    return field[0].column or columns.id_column
