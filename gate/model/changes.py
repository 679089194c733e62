"""What differs between a split and its base."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gate.contract.model import Role
from gate.model.measurements import RowGroupCounts
from gate.model.violations import RowReference, Violations

NO_ROWS = RowGroupCounts(0, 0)


@dataclass(frozen=True)
class Move:
    """Rows that went from one partition to another. None is no partition: the row is new, gone or unused."""

    source: str | None
    target: str | None
    extent: RowGroupCounts
    was_trained_on: bool = False  # from train into a held-out partition


@dataclass(frozen=True)
class MembershipDiff:
    """The changes to a split that its `changes` policy does not allow. False where there are none."""

    rows: Violations = field(default_factory=Violations)
    groups: int = 0  # of the first level, that those rows are in
    moves: tuple[Move, ...] = ()
    removed: int = 0  # rows that are no longer eligible: deleted or excluded
    edited: Mapping[str, int] = field(default_factory=dict)  # "label", "time", "parent", "value" or a level -> rows
    copied: int = 0  # held-out rows that train gained a copy of, if the base's columns are compared

    def __bool__(self) -> bool:
        return bool(self.rows)


@dataclass(frozen=True)
class UnreadableBase:
    """The base cannot be read, so nothing shows that the change keeps it."""

    reason: str
    held_out: tuple[str, ...] = ()  # the held-out partitions that had other rows, according to its artifact


@dataclass(frozen=True)
class PartitionDiff:
    """What a change did to one partition. Each `groups` counts the first-level groups that those rows are in."""

    split: str | None
    partition: str
    role: Role
    added: RowGroupCounts = NO_ROWS  # in no partition of this split at the base
    removed: RowGroupCounts = NO_ROWS  # in no partition of this split now
    moved_in: RowGroupCounts = NO_ROWS
    moved_out: RowGroupCounts = NO_ROWS
    edited: RowGroupCounts = NO_ROWS  # still in this partition, with another value
    new_group_count: int = 0  # groups that the partition did not have at the base
    lost_group_count: int = 0  # groups that it no longer has

    def __bool__(self) -> bool:
        return any(counts.rows for counts in (self.added, self.removed, self.moved_in, self.moved_out, self.edited))


@dataclass(frozen=True)
class ChangeSummary:
    """What a change did to one contract's split, whether or not that needs approval."""

    # "added" and "retired" describe the contract; "unreadable" means that the base's rows cannot be read.
    status: Literal["compared", "added", "retired", "unreadable"] = "compared"
    partitions: tuple[PartitionDiff, ...] = ()  # only those that changed, in the order of the splits' partitions
    moves: tuple[Move, ...] = ()  # only those between two partitions, each row counted once over all splits


@dataclass(frozen=True)
class IntroducedRow:
    """A row that the change added, moved or edited, and that takes part in a violation."""

    row: RowReference
    action: Literal["added", "moved", "edited"]
    group: str | None = None  # of the first level


@dataclass(frozen=True)
class FindingOrigin:
    """How a finding relates to the change."""

    is_in_base: bool = False  # the base has the same finding, and the change adds nothing to it
    introduced_count: int = 0
    introduced_rows: tuple[IntroducedRow, ...] = ()  # the first MAX_EXAMPLES
    remedy: str | None = None  # a sentence that undoes the fewest of those rows; None where the finding's own applies
