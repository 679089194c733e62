"""Convert the arguments of `gate.audit` to source columns and membership lists."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gate.api.entries import By, PartitionEntries, infer_integer_kind, read_entries, validate_by
from gate.api.frames import Frame, is_table
from gate.api.matching import RowMatcher
from gate.api.values import Column, get_pandas_index, is_frame, is_record_list, to_column, to_texts
from gate.contract.artifact import Json
from gate.errors import GateError

SOURCE = "data"

TypedEntries = tuple[Column, By | None]  # None: integers, which may be ids or positions


def resolve_field(value: Any, name: str, data: Any, source: Frame | None) -> Any:
    """Return the contract's field for an argument. An array of values is added to `source` as a column."""
    if isinstance(value, str | Mapping):
        return value
    if isinstance(value, list | tuple) and all(_is_field(item, source) for item in value):
        return list(value)
    if source is None:
        raise GateError(f"with a table for each partition, {name} must name a column of theirs")
    _validate_alignment(value, name, data)
    column_name = name if source.find_name(name) is None else f"{name} (given)"
    source.columns[column_name] = to_column(value, name)
    return column_name


def build_membership_lists(
    splits: Sequence[PartitionEntries], by: By | None, matcher: RowMatcher | None = None, id_field: Any = None
) -> tuple[list[Json], By]:
    """Return the lists of each split as JSON, and whether their entries are ids or positions."""
    source = matcher.source if matcher else Frame(0)
    typed_splits = [_read_split(split, matcher, source.find_name(id_field)) for split in splits]
    nonempty = [(column, kind) for split in typed_splits for column, kind in split.values() if len(column)]
    integers = np.concatenate([np.zeros(0, np.int64), *(column for column, kind in nonempty if kind is None)])

    # The values of one-dimensional data, such as file names, identify its rows as ids would.
    is_data_listed = matcher is not None and id_field is None and matcher.data_columns == ["x0"]
    ids = source.find_column("x0" if is_data_listed else id_field) if len(integers) else None
    integer_ids = ids if ids is not None and ids.dtype.kind in "iu" else None
    integer_kind = validate_by(by) or infer_integer_kind(integers, integer_ids, source.row_count)
    kinds = {kind or integer_kind for _, kind in nonempty}
    if len(kinds) > 1:
        raise GateError("some partitions are given as ids and others as positions; use one or the other")
    kind = kinds.pop() if kinds else integer_kind
    columns = [{str(name): column for name, (column, _) in split.items()} for split in typed_splits]
    if matcher and kind == "ids" and id_field is None:
        if not is_data_listed:
            raise GateError("the partitions hold ids, so say which column has them, with id=...")
        columns, kind = [matcher.match_parts(split) for split in columns], "positions"
    return [{name: _to_json(column) for name, column in split.items()} for split in columns], kind


def _read_split(split: PartitionEntries, matcher: RowMatcher | None, id_column: str | None) -> dict[str, TypedEntries]:
    entries: dict[str, TypedEntries] = {}
    unmatched_parts = {}
    for name, value in split.items():
        if not is_table(value):
            entries[name] = _read_list(value, name, matcher)
        elif matcher is None:
            raise GateError(f"{name} is a table, but there is no data to match it to; give its ids")
        else:
            part = Frame.from_data(value, name)
            ids = part.find_column(id_column)
            if id_column is None or ids is None:
                unmatched_parts[name] = value
            else:
                matcher.verify_ids(name, part, id_column)
                entries[name] = (ids, "ids")
    if matcher and unmatched_parts:
        for name, positions in matcher.match_parts(unmatched_parts).items():
            entries[name] = (positions, "positions")
    return {name: entries[name] for name in split}


def _read_list(value: Any, name: str, matcher: RowMatcher | None) -> TypedEntries:
    if matcher is None:
        return read_entries(value, name, 0)
    data_index = get_pandas_index(matcher.data)
    if data_index is not None and hasattr(value, "get_indexer"):
        if not data_index.is_unique:
            raise GateError(f"the data's index repeats, so it cannot say which rows {name} has; give positions or ids")
        return data_index.get_indexer(value), "positions"
    if get_pandas_index(value) is not None and value.dtype.kind == "b":
        _validate_alignment(value, name, matcher.data)
    return read_entries(value, name, matcher.source.row_count)


def _validate_alignment(values: Any, name: str, data: Any) -> None:
    """Raise if `values` has the index labels of `data` in another order: pandas would align it, and NumPy would not."""
    index, data_index = get_pandas_index(values), get_pandas_index(data)
    if index is None or data_index is None or len(index) != len(data_index) or index.equals(data_index):
        return
    if index.isin(data_index).all():
        advice = "give `.loc[data.index]` of it to match by index, or `.to_numpy()` to match by position"
        raise GateError(f"{name} has the index of data in another order; {advice}")


def _is_field(value: object, source: Frame | None) -> bool:
    if isinstance(value, str):
        return source is None or source.find_name(value) is not None
    return isinstance(value, Mapping)


def is_table_mapping(value: Any) -> bool:
    """Return whether `value` maps partitions to tables, as a Hugging Face `DatasetDict` does."""
    if not isinstance(value, Mapping) or not value:
        return False
    return all(is_frame(table) or is_record_list(table) for table in value.values())


def _to_json(column: Column) -> list[Any]:
    if column.dtype.kind in "iu":
        return list(column.tolist())
    return to_texts(column)
