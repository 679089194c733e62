"""Read lists, arrays, series and frames from any library by duck typing. None of those libraries is imported."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gate.errors import GateError
from gate.formats.documents import format_value

Ints = NDArray[np.int64]
Texts = NDArray[Any]
Column = NDArray[Any]

SCALAR_TYPES = (int, float, np.number, np.bool_, np.datetime64)


def is_frame(value: object) -> bool:
    """Return whether `value` is a pandas or polars frame, an Arrow table or a Hugging Face `Dataset`."""
    if isinstance(value, Mapping):  # a `DatasetDict` has `column_names` too
        return False
    return hasattr(type(value), "collect") or hasattr(value, "column_names") or hasattr(value, "columns")


def is_record_list(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], Mapping)


def get_pandas_index(value: object) -> Any:
    """Return the index of a pandas frame or series, or None."""
    index = getattr(value, "index", None)
    return index if hasattr(index, "get_indexer") else None


def count_rows(data: Any) -> int:
    if isinstance(data, Mapping):
        return len(next(iter(data.values()), ()))
    if hasattr(data, "shape"):
        return int(data.shape[0])
    return len(data)


def get_columns(data: Any, name: str) -> dict[str, Any]:
    """Return the unconverted columns of a frame, a mapping of columns, a list of records or an array."""
    if hasattr(type(data), "collect"):
        raise GateError(f"{name} is a lazy frame; call `.collect()` on it")
    if isinstance(data, str | bytes) or not hasattr(data, "__len__"):
        expected = "a frame, an array or a list that is in memory"
        raise GateError(f"{name} must be {expected}, not {type(data).__name__}; `gate.check` reads files")
    if hasattr(type(data), "with_format"):
        # A Hugging Face `Dataset`. Its Arrow format applies `shuffle` and `select`, and decodes no image or audio.
        data = data.with_format("arrow")[:]
    if is_frame(data):
        column_names = list(data.column_names if hasattr(data, "column_names") else data.columns)
        if len(set(map(str, column_names))) < len(column_names):
            raise GateError(f"two columns of {name} have the same name")
        return {str(column_name): data[column_name] for column_name in column_names}
    if isinstance(data, Mapping):
        return {str(column_name): column for column_name, column in data.items()}
    if hasattr(data, "tocsr"):
        return {}  # a sparse matrix gives only the row count
    if is_record_list(data):
        keys = dict.fromkeys(key for record in data for key in record)
        return {str(key): [record.get(key) for record in data] for key in keys}
    array = np.asarray(data, dtype=None if hasattr(data, "shape") else object)
    if array.dtype.names:
        return {field: array[field] for field in array.dtype.names}
    if not len(array):
        return {}
    return {f"x{index}": column for index, column in enumerate(array.reshape(len(array), -1).T)}


def to_column(values: Any, name: str, *, allow_nested: bool = False) -> Column:
    """Convert `values` to numbers, booleans, UTC timestamps, or objects in which None is a missing value.

    With `allow_nested`, each row of a multidimensional array becomes one list.
    """
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise GateError(f"{name} must be a list or an array, not {type(values).__name__}")
    if is_frame(values):
        columns = get_columns(values, name)
        if len(columns) != 1:
            raise GateError(f"{name} must be one column, not {len(columns):,}")
        (values,) = columns.values()
    if _has_nested_values(values):
        values = values.to_pylist() if hasattr(values, "to_pylist") else values.to_list()
    if not hasattr(values, "__array__"):
        return _convert_iterable(values)
    if getattr(getattr(values, "dtype", None), "tz", None):
        values = getattr(values, "dt", values).tz_convert(None)
    array = np.asarray(values)
    if array.dtype.kind == "f" and "int" in _get_type_name(values):
        # NumPy reads integers with missing values as floats, which round them.
        array = np.array(values.to_pylist() if hasattr(values, "to_pylist") else values.to_list(), object)
    if array.dtype.kind == "O" and hasattr(values, "isna"):
        array = np.where(np.asarray(values.isna()), np.array(None), array)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim > 1 and allow_nested:
        return np.fromiter(array.tolist(), object, len(array))
    if array.ndim != 1:
        raise GateError(f"{name} must have one value for each row, not the shape {array.shape}")
    return array


def to_texts(column: Column) -> list[str]:
    """Return the text that each value is compared by. A missing value is the empty string."""
    if column.dtype.kind in "MS":
        column = column.astype(str)
    items: list[Any] = column.tolist()
    types = set(map(type, items))
    if types == {str}:
        return items
    if types <= {str, int}:
        return list(map(str, items))
    return [format_value(item.tolist() if isinstance(item, np.generic | np.ndarray) else item) for item in items]


def _get_type_name(values: Any) -> str:
    """Return the lower-case name of a column's type, which Arrow calls `type` and the others `dtype`."""
    return str(values.dtype if hasattr(values, "dtype") else getattr(values, "type", "")).lower()


def _has_nested_values(values: Any) -> bool:
    """NumPy turns nested Arrow and polars values into arrays, whose text is abbreviated."""
    is_convertible = hasattr(values, "to_pylist") or hasattr(values, "to_list")
    return is_convertible and _get_type_name(values).startswith(("list", "large_list", "fixed_size_list", "struct"))


def _convert_iterable(values: Iterable[Any]) -> Column:
    items = sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)
    if len(set(map(type, items))) == 1 and isinstance(items[0], SCALAR_TYPES):
        return np.array(items)
    return np.fromiter(items, object, len(items))
