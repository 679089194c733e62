"""What a membership form declares, and what its reader and writer return.

A form's keys are in the schema and in `gate.contract.model.FORM_SYNTAX`, from which parsing, validation and the list
of inputs follow.
"""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from gate.contract.artifact import Artifact
from gate.formats.scan import Scan
from gate.formats.values import SPACES
from gate.membership.inputs import Inputs
from gate.membership.layout import Layout
lazy from gate.membership.detection.candidate import Candidate, Inventory
lazy from gate.membership.writing import MembershipOutput, NewSplit


@dataclass(frozen=True)
class ReadRequest:
    inputs: Inputs
    artifact: Artifact | None = None
    entry_headings: Sequence[str] = ()  # headings that a list may have, in addition to the contract's columns


@dataclass(frozen=True)
class EntryList:
    """A table or list whose entries are all in one partition."""

    scan: Scan
    partition: str
    splits: Sequence[int] | None = None  # None: every split


@dataclass(frozen=True)
class PartitionColumn:
    """A column whose value decides each entry's partitions."""

    name: str
    scans: Sequence[Scan]  # empty: the column is in the source
    # Given the column's distinct values, returns the layout and each value's mask.
    assign_values: Callable[[Collection[str]], tuple[Layout, dict[str, int]]]


@dataclass(frozen=True)
class StoredMembership:
    """Every form is read as lists, a column, or both."""

    lists: Sequence[EntryList] = ()
    split_names: Sequence[str | None] = (None,)  # of `lists`, where there is no `column`
    column: PartitionColumn | None = None
    requires_ids: bool = False  # the entries have ids even if the contract has no rows.id

    @property
    def column_scans(self) -> Sequence[Scan]:
        return self.column.scans if self.column else ()

    @property
    def scans(self) -> list[Scan]:
        return [*self.column_scans, *(entries.scan for entries in self.lists)]


type MembershipWriter = Callable[[NewSplit], MembershipOutput]  # an alias leaves the lazy imports unresolved


@dataclass(frozen=True)
class MembershipForm:
    name: str  # its key under `membership`
    read: Callable[[ReadRequest], StoredMembership]
    write: MembershipWriter  # returns what to write; changes no file
    # The splits of this form among files with no contract. A lambda keeps its import out of a plain audit.
    detect: Callable[[Inventory], Iterable[Candidate]] = lambda _: ()


def normalize_partition_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip(SPACES))
