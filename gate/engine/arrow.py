"""Load Arrow data into a table."""

from gate.engine.database import Database
from gate.engine.templates import Fragment


def execute_with_arrow(db: Database, statement: Fragment, view_name: str, stream: object) -> int:
    """Execute `statement`, which reads `stream` (with `__arrow_c_stream__`) as `view_name`; return its row count."""
    db.connection.register(view_name, stream)
    try:
        return int(db.fetch_scalar(statement))
    finally:
        db.connection.unregister(view_name)
