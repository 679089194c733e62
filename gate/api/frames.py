"""A table in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gate.api.values import Column, count_rows, get_columns, is_frame, is_record_list, to_column
from gate.errors import GateError
from gate.formats.scan import normalize_column_name


@dataclass
class Frame:
    """Columns by name. Each is converted to NumPy on first use."""

    row_count: int
    columns: dict[str, Any] = field(default_factory=dict)
    _converted: dict[str, Column] = field(default_factory=dict)

    @classmethod
    def from_data(cls, data: Any, name: str) -> Frame:
        columns = get_columns(data, name)
        return cls(count_rows(data), columns)

    def find_name(self, name: object) -> str | None:
        """Return this frame's spelling of a column name, or None."""
        if not isinstance(name, str):
            return None
        if name in self.columns:
            return name
        return next((key for key in self.columns if normalize_column_name(key) == normalize_column_name(name)), None)

    def find_column(self, name: object) -> Column | None:
        key = self.find_name(name)
        return None if key is None else self.get_column(key)

    def get_column(self, name: str) -> Column:
        if name not in self._converted:
            column = to_column(self.columns[name], name, allow_nested=True)
            if len(column) != self.row_count:
                raise GateError(f"{name} has {len(column):,} values, and there are {self.row_count:,} rows")
            self._converted[name] = column
        return self._converted[name]


def is_table(value: Any) -> bool:
    """Return whether `value` has the rows' contents, as opposed to their ids or positions."""
    return is_frame(value) or is_record_list(value) or isinstance(value, Mapping) or getattr(value, "ndim", 1) > 1
