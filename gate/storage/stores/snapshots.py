"""What Delta and Iceberg tables share: a version's live rows become one local Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from gate.errors import GateError, InputError
from gate.storage.stores.errors import StoreError

# A run of equal values takes no space, so a small file can claim any number of rows.
MAX_ROWS_PER_BYTE = 100
FREE_ROWS = 10_000_000


def write_snapshot(batches: Any, data_paths: Sequence[Path], output_path: Path, display_path: str) -> None:
    """Write the Arrow stream `batches`, which reads `data_paths`, to `output_path`."""
    max_rows = max(FREE_ROWS, MAX_ROWS_PER_BYTE * sum(path.stat().st_size for path in data_paths))
    with connect_duckdb() as connection:
        connection.register("batches", connection.from_arrow(batches))
        query = "copy (from batches limit $limit) to $path (format parquet)"
        ((row_count,),) = connection.execute(query, {"limit": max_rows + 1, "path": str(output_path)}).fetchall()
    if row_count > max_rows:
        raise StoreError(display_path, f"it has more rows than the limit of {MAX_ROWS_PER_BYTE} for each of its bytes")


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    return connection.execute("set enable_progress_bar = false")


def build_outside_error(display_path: str) -> StoreError:
    """The file's path is omitted, since it is a value from the store and may be a signed URL."""
    return StoreError(display_path, "the table's metadata names a file outside the table's directory")


@contextmanager
def translate_table_errors(display_path: str, format_name: str) -> Iterator[None]:
    try:
        yield
    except GateError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:300]
        raise InputError(display_path, f"the {format_name} table cannot be read: {cause}") from None
