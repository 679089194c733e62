"""The evidence behind a finding: a summary of a rule's violations that has a fixed size."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

MAX_EXAMPLES = 10
MAX_MATCHES = 3


@dataclass(frozen=True)
class RowReference:
    id: str
    partition: str | None = None
    location: str | None = None  # "train.csv row 12"

    def __str__(self) -> str:
        if self.location in (None, self.id):
            return self.id
        return f"{self.id} ({self.location})"


@dataclass(frozen=True)
class RowMatch:
    """A violating row, and the row of another partition that makes it one."""

    name: str  # as in `Violations.examples`
    row: RowReference
    matched_row: RowReference
    detail: str | None = None  # for example, the content that both have
    score: float | None = None  # a similarity or a distance

    @property
    def sort_key(self) -> tuple[str, str, str]:
        return self.name, self.row.id, self.matched_row.id


@dataclass(frozen=True)
class Violations:
    """False where `count` is 0."""

    count: int = 0  # of distinct names
    examples: tuple[str, ...] = ()  # the first names, in sorted order
    cause_counts: Mapping[str, int] = field(default_factory=dict)  # names by cause; one name may have several causes
    row_counts: Mapping[str, int] = field(default_factory=dict)  # rows by partition
    matches: tuple[RowMatch, ...] = ()  # one for each of the first names

    @classmethod
    def from_names(cls, names: Collection[str]) -> Violations:
        return cls(len(names), tuple(sorted(names)[:MAX_EXAMPLES]))

    def __bool__(self) -> bool:
        return self.count > 0

    def merge(self, other: Violations) -> Violations:
        """Combine the violations of two shards that have no name in common."""
        matches = sorted((*self.matches, *other.matches), key=lambda match: match.sort_key)
        return Violations(
            count=self.count + other.count,
            examples=tuple(sorted((*self.examples, *other.examples))[:MAX_EXAMPLES]),
            cause_counts=add_counts(self.cause_counts, other.cause_counts),
            row_counts=add_counts(self.row_counts, other.row_counts),
            matches=tuple(matches[:MAX_MATCHES]),
        )


@dataclass(frozen=True)
class RuleViolations:
    """One rule's violations by split index and scope. A split of None stands for all splits."""

    by_key: Mapping[tuple[int | None, str], Violations] = field(default_factory=dict)

    def get(self, split: int | None = None, scope: str = "") -> Violations:
        return self.by_key.get((split, scope), Violations())

    def merge(self, other: RuleViolations) -> RuleViolations:
        return RuleViolations({key: self.get(*key).merge(other.get(*key)) for key in {**self.by_key, **other.by_key}})


def add_counts[Key: (str, int, tuple[int, int], tuple[int, str], tuple[int, bool])](
    first: Mapping[Key, int], second: Mapping[Key, int]
) -> dict[Key, int]:
    """Return the sums by key, sorted by key so that the order of the shards does not show."""
    counts = Counter(first)
    counts.update(second)
    return dict(sorted(counts.items()))


def truncate_lines(lines: list[str]) -> tuple[str, ...]:
    if len(lines) <= MAX_EXAMPLES:
        return tuple(lines)
    return (*lines[:MAX_EXAMPLES], f"And {len(lines) - MAX_EXAMPLES:,} more.")
