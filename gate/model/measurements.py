"""What was measured: small, frozen, and the same whichever way the split is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from gate.contract.artifact import Json
from gate.contract.model import Role


@dataclass(frozen=True)
class RowGroupCounts:
    rows: int
    groups: int


@dataclass(frozen=True)
class SplitTotals:
    """The denominators of a split's shares."""

    rows: int
    groups: Mapping[str, int]  # by level


@dataclass(frozen=True)
class LargestGroup:
    name: str
    rows: int


@dataclass(frozen=True)
class Period:
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Quantiles:
    """A numeric target, which has a range where a label has classes."""

    min: float
    q25: float
    median: float
    q75: float
    max: float


@dataclass(frozen=True)
class TrainOverlap:
    """A held-out partition's groups that train also has, and those that it has not."""

    known: RowGroupCounts
    new: RowGroupCounts


@dataclass(frozen=True)
class PartitionMeasurements:
    name: str
    role: Role
    rows: int
    groups: Mapping[str, int]  # by level
    largest_group: LargestGroup | None = None  # of the first level
    train_overlap: Mapping[str, TrainOverlap] = field(default_factory=dict)  # by level, where it overlaps or may
    classes: Mapping[str, RowGroupCounts] = field(default_factory=dict)  # groups of the first level; rows where none
    target: Quantiles | None = None
    period: Period | None = None


@dataclass(frozen=True)
class Overlap:
    """The groups of one level that are in more than one partition."""

    shared: int = 0  # whether or not the contract allows it
    pairs: Mapping[tuple[str, str], int] = field(default_factory=dict)  # every pair of partitions that shares some
    crossing: int = 0  # those that cross a protected boundary


@dataclass(frozen=True)
class Memorisation:
    """Held-out rows that are right by their group's commonest label in train, and by train's commonest label."""

    partition: str
    level: str
    rows: int
    memorised: int
    majority: int


@dataclass(frozen=True)
class Score:
    """The predictions for one held-out partition, weighted by row and by group."""

    partition: str
    subset: str  # "all", "known" or "new" groups
    metric: str  # "accuracy" or "mean absolute error"
    extent: RowGroupCounts
    pooled: float
    per_group: float
    pooled_interval: tuple[float, float] | None  # 95%, by a bootstrap over groups
    per_group_interval: tuple[float, float] | None


@dataclass(frozen=True)
class Mismatch:
    """The visible cause of unknown entries, and the contract line that would cure it, if one would."""

    cause: str
    contract_line: str | None = None
    misaligned: bool = False  # positions point at the wrong rows, so what those rows hold proves nothing


@dataclass(frozen=True)
class SplitMeasurements:
    name: str | None  # None where there is one split
    partitions: tuple[PartitionMeasurements, ...]  # train first, then validation, then test
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)  # by level
    missing_count: int = 0  # eligible rows in no partition, allowed or not
    unknown_count: int = 0
    repeated_count: int = 0
    repeated_across: int = 0  # how many of the repeated ids are in two partitions
    in_gap: int = 0  # rows in no partition because they are inside the time gap; not among the missing
    own_totals: SplitTotals | None = None  # without a source: its partitions together
    memorisation: tuple[Memorisation, ...] = ()
    scores: tuple[Score, ...] = ()
    unscored_reasons: tuple[str, ...] = ()  # why the predictions were not scored, or not all of them


@dataclass(frozen=True)
class LevelMeasurements:
    sizes: Mapping[int, int]  # rows of a group -> how many groups have that many
    ungrouped_count: int = 0  # rows with no group


@dataclass(frozen=True)
class PartitionUses:
    """The recorded uses of one held-out partition, each by its purpose."""

    partition: str
    purposes: tuple[str, ...]
    for_selection: tuple[str, ...]
    before_replacement: int  # further uses, of rows that the partition no longer has


@dataclass(frozen=True)
class InputFile:
    sha256: str
    rows: int
    pin: Json | None = None  # the version of a stored file


@dataclass(frozen=True)
class SkippedRecords:
    """The records of one kind in one input that were not read as rows."""

    path: str
    kind: str
    count: int
    line: int | None  # of the first, in a text file
    text: str  # the start of the first


@dataclass(frozen=True)
class Measurements:
    rows: int  # eligible rows
    groups: Mapping[str, int]  # distinct groups among them, by level
    splits: tuple[SplitMeasurements, ...]  # none while the contract is planned
    levels: Mapping[str, LevelMeasurements] = field(default_factory=dict)
    files: Mapping[str, InputFile] = field(default_factory=dict)  # by path relative to the contract
    skipped_records: tuple[SkippedRecords, ...] = ()
    has_source: bool = True
    has_identity: bool = True  # False for per-partition tables with no `rows.id`
    one_assignment: bool = False  # the splits are the folds of one assignment, so a fault in it is in all of them
    excluded: int = 0
    repeated_id_count: int = 0  # in the source
    missing_id_count: int = 0
    rotating_role: str | None = None  # under k-fold: the role in which each row must be once
    fold_fault_count: int = 0  # rows that are not in that role exactly once
    test_uses: tuple[PartitionUses, ...] = ()
    mismatch: Mismatch | None = None
    classes: Mapping[str, RowGroupCounts] = field(default_factory=dict)  # over all eligible rows

    def get_totals(self, split: SplitMeasurements) -> SplitTotals:
        return split.own_totals or SplitTotals(self.rows, self.groups)

    @property
    def is_misaligned(self) -> bool:
        return self.mismatch is not None and self.mismatch.misaligned

    @property
    def has_numeric_target(self) -> bool:
        return any(partition.target for split in self.splits for partition in split.partitions)
