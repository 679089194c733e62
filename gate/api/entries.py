"""Read a split that a script passes: its shape, and whether its entries are ids or positions."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from gate.api.values import Column, Ints, is_frame, to_column
from gate.contract.model import get_default_role
from gate.errors import GateError

By = Literal["ids", "positions"]
PartitionEntries = dict[str, Any]  # by partition name
SplitTuples = Iterable[Any]  # for each split: (train, held-out), (train, validation, test) or a mapping


def normalize_splits(
    splits: Mapping[str, Any] | SplitTuples | None, common_partitions: PartitionEntries
) -> list[PartitionEntries]:
    """Return each split as a mapping that includes `common_partitions`.

    The second item of a pair is the test partition, unless there is another test partition or several pairs.
    """
    common_partitions = {name: entries for name, entries in common_partitions.items() if entries is not None}
    if splits is None or isinstance(splits, Mapping):
        partitions = _merge_partitions(splits or {}, common_partitions)
        return [partitions] if partitions else []
    if isinstance(splits, str) or is_frame(splits) or not isinstance(splits, Iterable):
        raise GateError("give the split as train=..., test=..., as a mapping of them, or as (train, test) pairs")
    items = list(splits)
    if not items:
        raise GateError("there are no splits; was the generator used up?")
    if isinstance(splits, tuple) and _is_one_partition(items[0]):
        items = [splits]  # one pair, as `next(splitter.split(...))` returns
    has_test = any(get_default_role(name) == "test" for name in common_partitions)
    held_out_name = "validation" if has_test or len(items) > 1 else "test"
    return [_merge_partitions(_to_partition_mapping(item, held_out_name), common_partitions) for item in items]


def read_entries(value: Any, name: str, row_count: int) -> tuple[Column, By | None]:
    """Return the entries and their kind. The kind of integers is None, because their type does not determine it."""
    column = to_column(value, name)
    if column.dtype.kind == "b":
        if len(column) != row_count:
            raise GateError(f"{name} is a mask of {len(column):,} values, and there are {row_count:,} rows")
        return np.flatnonzero(column), "positions"
    if not len(column):
        return np.zeros(0, np.int64), None
    if column.dtype.kind == "f" and np.isfinite(column).all() and (column % 1 == 0).all():
        column = column.astype(np.int64)
    if column.dtype.kind in "iu":
        return column, None
    return column, "ids"


def validate_by(by: By | None) -> By | None:
    if by not in (None, "ids", "positions"):
        raise GateError(f'by must be "ids" or "positions", not {by!r}')
    return by


def infer_integer_kind(entries: Ints, ids: Ints | None, row_count: int, *, prefer_positions: bool = False) -> By:
    """Return the kind that more of `entries` are valid as. `ids` are the rows' ids, if those are integers.

    A tie raises, unless `prefer_positions` is set, as it is for the output of a splitter.
    """
    if ids is None or not len(entries) or np.array_equal(ids, np.arange(row_count)):
        return "positions"
    id_count = np.isin(entries, ids).sum()
    position_count = ((entries >= 0) & (entries < row_count)).sum()
    if id_count == position_count and not prefer_positions:
        raise GateError('these integers could be ids or positions; say which with by="ids" or by="positions"')
    return "ids" if id_count > position_count else "positions"


def _is_one_partition(item: Any) -> bool:
    if is_frame(item) or hasattr(item, "shape"):
        return True
    return not isinstance(item, Mapping) and not np.ndim(next(iter(item), 0))


def _to_partition_mapping(item: Any, held_out_name: str) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, tuple | list) and len(item) == 2:
        return dict(zip(("train", held_out_name), item, strict=True))
    if isinstance(item, tuple | list) and len(item) == 3:
        return dict(zip(("train", "validation", "test"), item, strict=True))
    raise GateError("each split must be a (train, test) pair, or a mapping from partition to rows")


def _merge_partitions(partitions: Mapping[str, Any], common_partitions: PartitionEntries) -> PartitionEntries:
    for name in common_partitions:
        if name in partitions:
            raise GateError(f"{name} is given twice: in the splits and as {name}=")
    return {str(name): entries for name, entries in {**partitions, **common_partitions}.items()}
