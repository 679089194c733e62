"""The interface through which splitters and replay read the eligible rows."""

from typing import Any, Protocol

from numpy.typing import NDArray

from gate.solve.cells import IntArray

UNASSIGNED = -1  # the partition index of a row that is in no partition


class RowSource(Protocol):
    """Each array has one value per eligible row, in source order. `RowArrays` documents the methods."""

    def get_positions(self) -> IntArray: ...

    def get_codes(self, column: str, order: str = "text") -> IntArray: ...

    def has_list_groups(self, level_index: int) -> bool: ...

    def get_unit_names(self) -> tuple[list[str], IntArray]: ...

    def get_ids(self) -> NDArray[Any]: ...

    def get_step_times(self) -> IntArray: ...

    def get_times(self) -> IntArray: ...

    def get_order(self, by: str | list[str]) -> IntArray: ...

    def get_assignment(self, split: int) -> IntArray: ...


class CannotDrawError(Exception):
    """The splitter cannot split these rows. Callers prefix the message with the splitter's name."""
