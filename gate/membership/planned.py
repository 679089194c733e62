"""Whether a split already exists, so that `stage: planned` cannot exempt it from the audit."""

from gate.contract.artifact import Artifact
from gate.contract.model import Contract
from gate.engine.database import Database, Engine
from gate.fields.columns import Columns
from gate.membership.inputs import Inputs
from gate.storage.stores.session import has_stored_files, is_stored


def find_existing_membership(contract: Contract, artifact: Artifact | None, engine: Engine) -> str | None:
    """Return the evidence as a clause, such as `train.txt exists`."""
    membership, paths = contract.membership, contract.paths
    if artifact and (artifact.membership is not None or artifact.observed):
        return f"{artifact.path} records a split"
    for table in membership.list_tables():
        if is_stored(table) and has_stored_files(paths, table):
            return f"{table.path} exists"
    for pattern in membership.list_patterns():
        if names := paths.list_row_files(pattern):
            return f"{paths.format_path(names[0])} exists"
    if membership.column and not membership.table and _has_source_values(contract, membership.column, engine):
        return f'the source has values in its column "{membership.column}"'
    return None


def _has_source_values(contract: Contract, column_name: str, engine: Engine) -> bool:
    db = Database(engine)
    try:
        scans = [scan for scan in Inputs(db, contract).scan_tables(contract.source) if scan.find_column(column_name)]
        if not scans:
            return False
        columns = Columns(scans, "id")
        columns.load(db, "stored", {"value": columns.build_text_sql(column_name)})
        return bool(db.fetch_scalar(t"select count(value) from stored"))
    finally:
        db.close()
