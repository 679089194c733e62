"""Write a table in memory to a file that the pipeline can read."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gate.api.frames import Frame
from gate.api.values import Column, to_texts
from gate.contract.tree import SURROGATE
from gate.engine.database import Database
from gate.engine.templates import join_sql
from gate.formats.scan import scan_values

NESTED_TYPES = (list, dict, set, frozenset, np.ndarray)


def write_parquet(db: Database, path: Path, frame: Frame, column_names: Sequence[str]) -> None:
    """Numbers are passed to DuckDB as arrays and text as one string, so neither pandas nor Arrow is needed."""
    arrays: dict[str, Column] = {"n": np.arange(frame.row_count)}
    expressions = []
    text_relations = []
    for index, name in enumerate(column_names):
        column = frame.get_column(name)
        if column.dtype.kind in "iubfM":
            arrays[f"c{index}"] = _to_native_array(column)
            expressions.append(t"c{index} as {name:identifier}")
        else:
            relation = scan_values(db, name, _escape_invalid_text(_to_cell_texts(column))).relation
            text_relations.append(t"{relation} as texts_{index}")
            expressions.append(t"texts_{index}.entry as {name:identifier}")
    while len(expressions) < 2:  # a single column would be read as a list of ids
        expressions.append(t'null::int as "(empty {len(expressions)})"')
    view = db.engine.create_name("arrays")
    db.connection.register(view, arrays)
    relations = join_sql([t"{view:identifier}", *text_relations], t" positional join ")
    db.execute(
        t"copy (select {expressions} from {relations}) to {str(path)} (format parquet, compression uncompressed)"
    )


def to_json_value(value: object) -> object:
    """Convert a value that `json.dumps` does not accept."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return str(value)


def _to_cell_texts(column: Column) -> list[str]:
    """Nested values become JSON, which paths can read. A tuple stays one value."""
    if column.dtype.kind == "O" and any(issubclass(each, NESTED_TYPES) for each in set(map(type, column))):
        encode = json.JSONEncoder(ensure_ascii=False, default=to_json_value).encode
        cells = (encode(cell) if isinstance(cell, NESTED_TYPES) else cell for cell in column)
        column = np.fromiter(cells, object, len(column))
    return to_texts(column)


def _escape_invalid_text(texts: list[str]) -> list[str]:
    """`scan_values` takes no null character or lone surrogate, and scraped text has both."""

    def is_invalid(text: str) -> bool:
        return "\0" in text or (not text.isascii() and SURROGATE.search(text) is not None)

    if not is_invalid("".join(texts)):
        return texts
    return [ascii(text) if is_invalid(text) else text for text in texts]


def _to_native_array(column: Column) -> Column:
    dtypes = {"f": "float64"}
    if column.dtype != "datetime64[ns]":  # DuckDB reads few units, and nanoseconds must not be truncated
        dtypes["M"] = "datetime64[us]"
    return np.ascontiguousarray(column, np.dtype(dtypes.get(column.dtype.kind) or column.dtype.newbyteorder("=")))
