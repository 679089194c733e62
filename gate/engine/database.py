"""DuckDB, set up to read local files only and to spill to disk."""

import itertools
import os
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import duckdb

from gate.engine.templates import Fragment, render_sql

STREAM_BATCH_ROWS = 64
MAX_MEMORY_BYTES = 4 << 30  # beyond this, spilling to disk costs little more than growing


class Engine:
    """One DuckDB instance and one scratch directory, shared by every ledger of a run."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="split-gate-")
        self._numbers = itertools.count()
        self.background = ThreadPoolExecutor(1)
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,
                "temp_directory": str(Path(self._scratch.name, "spill")),
            }
        )
        # The defaults come from the machine's time zone and locale, and decide the text of a timestamp with a zone.
        memory_limit = os.environ.get("SPLIT_GATE_MEMORY") or self._compute_memory_limit()
        settings = t"set global TimeZone = 'UTC'; set global Calendar = 'gregorian'; set memory_limit = {memory_limit}"
        self.connection.execute(render_sql(settings))

    def _compute_memory_limit(self) -> str:
        """DuckDB's default follows the container's limit, but leaves too little for memory that it does not count."""
        query = "select parse_formatted_bytes(current_setting('memory_limit'))"
        ((default_bytes,),) = self.connection.execute(query).fetchall()
        return f"{min(default_bytes * 3 // 4, MAX_MEMORY_BYTES)} bytes"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.background.shutdown(cancel_futures=True)
        self.connection.close()
        self._scratch.cleanup()

    def create_name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def create_scratch_path(self) -> Path:
        return Path(self._scratch.name, self.create_name("file"))


class Database:
    """A schema of its own in the engine. Other databases reach its relations as `schema.name`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.schema = engine.create_name("audit")
        self.connection = engine.connection.cursor()
        self.cache: dict[Hashable, Any] = {}  # see gate.engine.shared_tables
        self.execute(
            t"set enable_progress_bar = false; create schema {self.schema:identifier}; use {self.schema:identifier}"
        )

    def close(self) -> None:
        self.connection.close()
        self.engine.connection.execute(render_sql(t"drop schema {self.schema:identifier} cascade"))

    def execute(self, query: Fragment, *parameters: object) -> None:
        self.connection.execute(render_sql(query), parameters)

    def fetch_all(self, query: Fragment, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(render_sql(query), parameters).fetchall()

    def fetch_one(self, query: Fragment, *parameters: object) -> tuple[Any, ...]:
        return self.fetch_all(query, *parameters)[0]

    def fetch_scalar(self, query: Fragment, *parameters: object) -> Any:
        return self.fetch_one(query, *parameters)[0]

    def stream_rows(self, query: Fragment) -> Iterator[tuple[Any, ...]]:
        """Yield the rows in bounded memory. No other query may run on this database until the last."""
        cursor = self.connection.execute(render_sql(query))
        while rows := cursor.fetchmany(STREAM_BATCH_ROWS):
            yield from rows

    def create_integer_table(self, columns: Mapping[str, Iterable[int]]) -> Fragment:
        """Return the name of a new table. One joined parameter crosses into DuckDB far faster than many."""
        table = t"{self.engine.create_name('integers'):identifier}"
        texts = [" ".join(map(str, values)) for values in columns.values()]
        selection = [
            t"cast(unnest(string_split(nullif(?, ''), ' ')) as bigint) as {name:identifier}" for name in columns
        ]
        self.execute(t"create table {table} as select {selection}", *texts)
        return table

    def fetch_arrays(self, query: Fragment) -> dict[str, Any]:
        """Return each column as a numpy array."""
        return self.connection.execute(render_sql(query)).fetchnumpy()
