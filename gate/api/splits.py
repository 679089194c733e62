"""An audited split, as arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gate.api.frames import Frame
from gate.api.report import Report
from gate.api.values import Ints, count_rows, is_frame, to_texts
from gate.contract.model import Role
from gate.errors import GateError
from gate.text.phrases import format_count, join_words


@dataclass(frozen=True, eq=False, repr=False)
class Partition:
    """The rows of one partition, in the source's order."""

    name: str
    role: Role
    ids: NDArray[Any]
    """The rows' ids as text, whatever type the files store."""
    positions: Ints
    """Rows of the source, from 0, as `DataFrame.iloc` takes them."""

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<Partition {self.name}: {format_count(len(self), 'row')}>"


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """One split, or one fold. `split["dev"]` finds a partition by name, and `split.test` by role."""

    name: str | None
    partitions: Mapping[str, Partition]

    @property
    def train(self) -> Partition:
        return self._get_by_role("train")

    @property
    def validation(self) -> Partition:
        return self._get_by_role("validation")

    @property
    def test(self) -> Partition:
        return self._get_by_role("test")

    def __getitem__(self, name: str) -> Partition:
        matches = (partition for key, partition in self.partitions.items() if key.casefold() == name.casefold())
        if (partition := next(matches, None)) is None:
            raise KeyError(f"there is no partition {name!r}, only {join_words(self.partitions)}")
        return partition

    def __repr__(self) -> str:
        title = f"Split {self.name}" if self.name else "Split"
        return f"<{title}: {_format_sizes(self)}>"

    def _get_by_role(self, role: Role) -> Partition:
        matches = [partition for partition in self.partitions.values() if partition.role == role]
        if len(matches) != 1:
            subject = "several partitions have" if matches else "no partition has"
            raise GateError(f"{subject} the role {role}; take one of {join_words(self.partitions, 'or')} by name")
        return matches[0]


@dataclass(frozen=True, eq=False, repr=False)
class Splits:
    """What `gate.load` returns. It can be given to scikit-learn as `cv=`.

    With one split, `.train`, `.validation`, `.test` and `["NAME"]` are its partitions. With several, they are those
    that are the same in every split, such as a sealed test set, and `.folds` has the rest.
    """

    folds: tuple[Split, ...]
    ids: NDArray[Any]
    """The id of every eligible row, in the source's order."""
    positions: Ints
    """The positions of those rows in the source. Excluded rows leave gaps."""
    source_rows: int
    report: Report
    id_column: str | None = None
    """The source's column of ids, by which `split` verifies the order of a frame."""

    @property
    def train(self) -> Partition:
        return _get_common_partition([fold.train for fold in self.folds])

    @property
    def validation(self) -> Partition:
        return _get_common_partition([fold.validation for fold in self.folds])

    @property
    def test(self) -> Partition:
        return _get_common_partition([fold.test for fold in self.folds])

    def __getitem__(self, name: str) -> Partition:
        return _get_common_partition([fold[name] for fold in self.folds])

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Each split's train and validation rows; its test rows only where it has no validation partition.

        `X` has a row for each row of the source, or for each that is not excluded, in the source's order.
        """
        row_count = self.source_rows if X is None else count_rows(X)
        if row_count not in (self.source_rows, len(self.positions)):
            raise GateError(
                f"X has {format_count(row_count, 'row')} and the split is of {self.source_rows:,}; "
                "give every row, in the source's order, and the split will choose among them"
            )

        self._validate_row_order(X)

        def get_indices(fold: Split, role: Role) -> Ints:
            parts = [partition.positions for partition in fold.partitions.values() if partition.role == role]
            positions = np.sort(np.concatenate(parts)) if parts else self.positions[:0]
            return positions if row_count == self.source_rows else np.searchsorted(self.positions, positions)

        for fold in self.folds:
            validation = get_indices(fold, "validation")
            yield get_indices(fold, "train"), validation if len(validation) else get_indices(fold, "test")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.folds)

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        return self.split()

    def __len__(self) -> int:
        return len(self.folds)

    def __repr__(self) -> str:
        prefix = f"{len(self):,} splits, the first with " if len(self) > 1 else ""
        return f"<Splits {self.report.verdict}: {prefix}{_format_sizes(self.folds[0])}>"

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def _validate_row_order(self, X: Any) -> None:
        """Positions would select the wrong rows of a frame that has the source's ids in another order."""
        if self.id_column is None or not is_frame(X):
            return
        column = Frame.from_data(X, "X").find_column(self.id_column)
        if column is None:
            return
        source_ids = self.ids.tolist()
        eligible_ids = set(source_ids)
        given_ids = [row_id for row_id in to_texts(column) if row_id in eligible_ids]
        if given_ids != source_ids and set(given_ids) == eligible_ids:
            raise GateError(f'X has its rows in another order than the source, by "{self.id_column}"; do not sort it')


def _get_common_partition(partitions: list[Partition]) -> Partition:
    first = partitions[0]
    if not all(np.array_equal(first.positions, other.positions) for other in partitions[1:]):
        raise GateError(f"{first.name} differs among the {len(partitions):,} splits; take one from `.folds`")
    return first


def _format_sizes(split: Split) -> str:
    return ", ".join(f"{name} {format_count(len(partition), 'row')}" for name, partition in split.partitions.items())
