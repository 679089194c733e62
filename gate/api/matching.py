"""Find which rows of `data` a part such as `train` consists of.

An index alone proves nothing, because `reset_index` gives the same labels to other rows. Every match is therefore
verified against the values.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gate.api.frames import Frame
from gate.api.values import Column, Ints, get_pandas_index, to_texts
from gate.errors import GateError
from gate.text.phrases import join_words

ADVICE = "give id=..., give positions, or leave data out"


@dataclass(frozen=True)
class RowMatcher:
    data: Any
    source: Frame  # the columns of `data`, then the arrays given beside it
    data_columns: Sequence[str]
    group_columns: Sequence[str]

    def verify_ids(self, name: str, part: Frame, id_column: str) -> None:
        """Raise if the ids in `part` name other rows in `data`. The audit reports unknown and repeated ids."""
        source_ids = to_texts(self.source.get_column(id_column))
        position_by_id = {row_id: position for position, row_id in enumerate(source_ids)}
        if len(position_by_id) < len(source_ids):
            return
        shared = self._get_shared_columns(part)
        part_ids = to_texts(part.get_column(part.find_name(id_column) or id_column))
        positions = np.array([position_by_id.get(row_id, -1) for row_id in part_ids], np.int64)
        is_known = positions >= 0
        shared = {key: column[is_known] for key, column in shared.items() if key != id_column}
        different = self._find_different_columns(shared, positions[is_known])
        if not different:
            return
        source_keys, part_keys = self._encode_rows(shared)
        is_renumbered = np.isin(part_keys, source_keys).all()
        if is_renumbered or not set(different).isdisjoint(self.group_columns):
            cause = f'rows with the same "{id_column}" differ in {_quote_names(different)}'
            raise GateError(f"{name} does not match data: {cause}; correct the ids, or leave data out")

    def match_parts(self, parts: Mapping[str, Any]) -> dict[str, Ints]:
        """Return the positions in `data` of each part of one split."""
        shared, by_index, different = {}, {}, {}
        for name, part in parts.items():
            shared[name] = self._get_shared_columns(self._read_part(part, name))
            if not shared[name]:
                raise GateError(f"{name} has no dense column in common with data, so it cannot be matched; {ADVICE}")
            positions = self._find_positions_by_index(part)
            if positions is not None:
                by_index[name] = positions
                different[name] = self._find_different_columns(shared[name], positions)
        has_indexes = len(by_index) == len(parts)
        if has_indexes and not any(different.values()) and all(map(self._has_varying_column, shared.values())):
            return by_index
        try:
            return self._match_by_values(shared)
        except GateError:
            # Features may have been scaled or encoded since the split. The unchanged columns must confirm the index.
            if has_indexes and all(self._is_index_confirmed(shared[name], different[name]) for name in parts):
                return by_index
            raise

    def _read_part(self, part: Any, name: str) -> Frame:
        frame = Frame.from_data(part, name)
        is_positional = list(frame.columns) == [f"x{index}" for index in range(len(self.data_columns))]
        if is_positional and not frame.columns.keys() & self.data_columns:  # `frame.to_numpy()`
            return Frame(frame.row_count, dict(zip(self.data_columns, frame.columns.values(), strict=True)))
        return frame

    def _get_shared_columns(self, part: Frame) -> dict[str, Column]:
        return {name: part.get_column(name) for name in self.data_columns if name in part.columns}

    def _find_positions_by_index(self, part: Any) -> Ints | None:
        data_index, part_index = get_pandas_index(self.data), get_pandas_index(part)
        if data_index is None or part_index is None or not data_index.is_unique:
            return None
        positions: Ints = data_index.get_indexer(part_index)
        return positions if (positions >= 0).all() else None

    def _find_different_columns(self, shared: Mapping[str, Column], positions: Ints) -> list[str]:
        return [key for key, column in shared.items() if not _are_equal(self.source.get_column(key)[positions], column)]

    def _has_varying_column(self, shared: Mapping[str, Column]) -> bool:
        """A constant column would confirm any index."""
        columns = (self.source.get_column(name) for name in shared)
        return any(not _are_equal(column[1:], column[:-1]) for column in columns)

    def _is_index_confirmed(self, shared: Mapping[str, Column], different: Sequence[str]) -> bool:
        """Return whether the equal columns determine each row's groups or, without groups, the whole row."""
        equal = {name: column for name, column in shared.items() if name not in different}
        if not equal or not set(different).isdisjoint(self.group_columns):
            return False
        source_keys, _ = self._encode_rows(equal)
        return self._find_ambiguous_column(source_keys, self.group_columns or list(self.source.columns)) is None

    def _match_by_values(self, shared: Mapping[str, Mapping[str, Column]]) -> dict[str, Ints]:
        """Match each row to an equal row of `data`. Equal rows are used in turn, so only a surplus repeats."""
        use_counts: Counter[int] = Counter()  # by the position of the first equal row
        matched = {}
        for name, columns in shared.items():
            source_keys, part_keys = self._encode_rows(columns)
            is_absent = ~np.isin(part_keys, source_keys)
            if is_absent.any():
                cause = f"its row {is_absent.argmax()} equals no row of data in {_quote_names(list(columns))}"
                raise GateError(f"{name} is not a part of data: {cause}; {ADVICE}")
            other_columns = [key for key in self.source.columns if key not in columns]
            if ambiguous := self._find_ambiguous_column(source_keys, other_columns):
                cause = f'rows of data that are equal in {_quote_names(list(columns))} differ in "{ambiguous}"'
                raise GateError(f"{name} cannot be matched to data: {cause}; {ADVICE}")
            order = np.argsort(source_keys, kind="stable")
            starts = np.searchsorted(source_keys[order], part_keys, side="left")
            copy_counts = np.searchsorted(source_keys[order], part_keys, side="right") - starts
            positions = order[starts]
            for row in np.flatnonzero(copy_counts > 1):
                first_position = int(positions[row])
                positions[row] = order[starts[row] + use_counts[first_position] % copy_counts[row]]
                use_counts[first_position] += 1
            matched[name] = positions
        return matched

    def _encode_rows(self, shared: Mapping[str, Column]) -> tuple[Ints, Ints]:
        """Return a key for each row of the source and of the part. Rows that are equal in `shared` have equal keys."""
        row_count = self.source.row_count
        keys = np.zeros(row_count + len(next(iter(shared.values()))), np.int64)
        for name, column in shared.items():
            codes = _encode_values(self.source.get_column(name), column)
            keys = np.unique(keys * len(keys) + codes, return_inverse=True)[1]
        return keys[:row_count], keys[row_count:]

    def _find_ambiguous_column(self, source_keys: Ints, names: Sequence[str]) -> str | None:
        """Return a column in which two source rows with the same key differ."""
        order = np.argsort(source_keys)
        is_repeat = source_keys[order[1:]] == source_keys[order[:-1]]
        rows, next_rows = order[:-1][is_repeat], order[1:][is_repeat]
        if not len(rows):
            return None
        for name in names:
            column = self.source.get_column(name)
            if not _are_equal(column[rows], column[next_rows]):
                return name
        return None


def _are_natively_comparable(first: Column, second: Column) -> bool:
    kinds = {first.dtype.kind, second.dtype.kind}
    return kinds <= set("biuf") or kinds == {"M"}


def _are_equal(first: Column, second: Column) -> bool:
    if _are_natively_comparable(first, second):
        return np.array_equal(first, second, equal_nan=True)
    return to_texts(first) == to_texts(second)


def _encode_values(first: Column, second: Column) -> Ints:
    """Number the distinct values of two columns, and return the number of each value in their concatenation."""
    if _are_natively_comparable(first, second):
        return np.unique(np.concatenate([first, second]), return_inverse=True)[1]
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(text, len(codes)) for text in to_texts(first) + to_texts(second)], np.int64)


def _quote_names(names: Sequence[str]) -> str:
    if len(names) > 5:
        return f"{len(names):,} columns"
    return join_words(f'"{name}"' for name in names)
