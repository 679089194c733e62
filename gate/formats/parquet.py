"""Parquet."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from gate.engine.database import Database
from gate.engine.templates import join_sql
from gate.formats.files import File
from gate.formats.format import Detection, Document, Format, Sample, convert_integer_columns
from gate.formats.scan import Scan, scan_typed_relation, scan_values


class ParquetFormat(Format):
    name = "parquet"
    extensions = (".parquet", ".pq")
    is_text = False
    writable_shapes = ("list", "lists", "table")
    stores_columns = True

    def detect(self, file: File, sample: Sample) -> Detection | None:
        return Detection(self) if sample.data.startswith(b"PAR1") and not sample.lines else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        # A file's statistics omit NaN, so without `can_have_nan` DuckDB would treat each NaN as a number.
        relation = t"read_parquet({path}, hive_partitioning = false, can_have_nan = true)"
        try:
            scan = scan_typed_relation(db, file.display_path, relation)
            row_count = db.fetch_scalar(t"select num_rows from parquet_file_metadata({path})")
        except duckdb.Error:
            cause = "this is not a whole Parquet file; it is damaged, cut short or has another format"
            raise file.create_error(cause) from None
        file.validate_row_count(row_count, path.stat().st_size)
        if scan.find_column("file_row_number"):
            return scan
        return replace(scan, numbered=(t"file_row_number", row_count))

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        file, document = documents[-1]
        queries = []
        for name, values in convert_integer_columns(document.parts[0]).items():
            relation = scan_values(db, file.display_path, list(map(str, values))).relation
            sql_type = t"bigint" if values and isinstance(values[0], int) else t"varchar"
            queries.append(t"(select cast(entry as {sql_type}) as {name:identifier} from {relation})")
        output_path = db.engine.create_scratch_path()
        db.execute(t"copy (from {join_sql(queries, t' positional join ')}) to {str(output_path)} (format parquet)")
        return output_path.read_bytes()
