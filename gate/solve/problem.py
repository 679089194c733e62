"""A feasibility problem, independent of files and contracts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from gate.contract.model import GroupLevel
from gate.solve.cells import Cells
from gate.solve.constraints import UNBOUNDED, SizeConstraints, UnitSizeCounts


@dataclass(frozen=True)
class Problem:
    cells: Cells
    levels: tuple[GroupLevel, ...]
    constraints: tuple[SizeConstraints, ...]  # one per partition
    unused_allowed: bool = False
    _unit_count_cache: dict[tuple[frozenset[int], bool], UnitSizeCounts] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return int(self.cells.row_counts.sum())

    @property
    def has_group_constraints(self) -> bool:
        return any(partition.groups != UNBOUNDED for partition in self.constraints)

    def with_constraints(self, constraints: Iterable[SizeConstraints]) -> Problem:
        """Return a copy with other constraints. It shares this problem's cache."""
        return Problem(self.cells, self.levels, tuple(constraints), self.unused_allowed, self._unit_count_cache)

    def get_isolated_levels(self, first: SizeConstraints, second: SizeConstraints) -> frozenset[int]:
        """Return the indices of the levels at which the two partitions must not share a group."""
        return frozenset(index for index, level in enumerate(self.levels) if level.separates(first.name, second.name))

    def get_boundaries(self) -> set[frozenset[int]]:
        """Return the distinct results of `get_isolated_levels` over all pairs of partitions."""
        return {
            self.get_isolated_levels(first, second)
            for first in self.constraints
            for second in self.constraints
            if first is not second
        }

    def get_unit_levels(self) -> frozenset[int]:
        """Return the levels that define units: every isolated level, and the first if its groups are counted."""
        levels = frozenset[int]().union(*self.get_boundaries())
        if self.has_group_constraints:
            levels |= {0}
        return levels

    def count_units(self, levels: Collection[int], count_groups: bool) -> UnitSizeCounts:
        key = (frozenset(levels), count_groups)
        if key not in self._unit_count_cache:
            self._unit_count_cache[key] = self.cells.count_units(*key)
        return self._unit_count_cache[key]
