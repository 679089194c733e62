"""A contract with its defaults filled in. Fields that do not bear on its meaning are left out of equality."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from gate.contract.fields import Field, list_lookups
from gate.contract.paths import PathResolver, is_glob
from gate.contract.rule_settings import RuleSettings
from gate.contract.section import Key
from gate.contract.tables import Table, Tables
from gate.contract.values import Size

Role = Literal["train", "validation", "test"]
Owner = Literal["report", "maintainer", "evaluation"]

ROLES: tuple[Role, ...] = ("train", "validation", "test")
FOLD_PLACEHOLDER = "{fold}"
DEFAULT_ROLES: dict[str, Role] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "devel"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "holdout"), "test"),
}


def find_line(lines: Mapping[Key, int], key: Key) -> int | None:
    """Return the line of `key`, or of its nearest ancestor that the document has."""
    return next((lines[key[:end]] for end in range(len(key), 0, -1) if key[:end] in lines), None)


def get_default_role(name: str) -> Role:
    return DEFAULT_ROLES.get(name.casefold(), "test")


def convert_to_glob(path: str) -> str:
    return path.replace(FOLD_PLACEHOLDER, "*")


def convert_to_directory_glob(path: str) -> str:
    """Return a path of `folders` so that it matches files: one with `{fold}` that ends in a directory gains `/**`."""
    if FOLD_PLACEHOLDER in path and not is_glob(path.rstrip("/").rpartition("/")[2]):
        return f"{path.rstrip('/')}/**"
    return path


@dataclass(frozen=True)
class FormSyntax:
    """How a membership form is written in a contract."""

    value_type: Literal["column", "table", "tables by partition", "paths by partition"]
    extra_keys: tuple[str, ...] = ()  # the keys under `membership` that only some forms accept
    is_single_split: bool = False  # unless a path has `{fold}`


# With none of these keys, the form is "artifact". Each form's reader and writer are in gate.membership.forms.
FORM_SYNTAX = {
    "column": FormSyntax("column", ("table",), is_single_split=True),
    "files": FormSyntax("tables by partition", is_single_split=True),
    "lists": FormSyntax("table"),
    "folders": FormSyntax("paths by partition", is_single_split=True),
    "fold": FormSyntax("column", ("table", "test", "files")),
}


@dataclass(frozen=True)
class GroupLevel:
    name: str
    field: Field
    nouns: tuple[str, ...]  # the first is the one that messages use
    isolate: tuple[str, ...] | None = None  # None protects every partition
    reason: str | None = dataclasses.field(default=None, compare=False)
    is_undecided: bool = False  # `isolate: undecided`; `isolate` is then empty
    requires_known: bool = False  # `known: required`
    is_optional: bool = False

    def separates(self, first: str, second: str) -> bool:
        """Whether no group may be in both of these partitions."""
        return self.isolate is None or any(
            name.casefold() in (first.casefold(), second.casefold()) for name in self.isolate
        )


@dataclass(frozen=True)
class PartitionSettings:
    name: str
    role: Role
    rows: Size | None = None
    groups: Size | None = None
    max_group_share: Fraction | None = None
    max_uses: int | None = None
    may_overlap: tuple[str, ...] = ()


@dataclass(frozen=True)
class Membership:
    form: str = "artifact"  # or a key of FORM_SYNTAX
    column: str | None = None  # for `column` and `fold`
    table: Tables = ()  # where that column is, if not in the source; for `lists`, the files
    files: Mapping[str, Tables] = field(default_factory=dict)  # for `files`, `folders`, and the test set of `fold`
    test: str | None = None  # the `fold` value that marks the sealed test set
    holds: str = "ids"  # "ids", "positions" or a level's name
    scheme: Literal["repeated", "kfold"] = "repeated"
    unused_allowed: bool = False
    repeats_allowed: bool = False

    @property
    def is_in_artifact(self) -> bool:
        return self.form == "artifact"

    @property
    def is_partition_column(self) -> bool:
        return self.form == "column"

    @property
    def is_fold_column(self) -> bool:
        """Whether one assignment of rows to folds gives every split."""
        return self.form == "fold"

    @property
    def has_partition_files(self) -> bool:
        """Whether `files` has a table for every partition."""
        return self.form == "files"

    @property
    def has_path_entries(self) -> bool:
        """Whether the entries are the names of files, and not their contents."""
        return self.form == "folders"

    @property
    def has_list_documents(self) -> bool:
        """Whether the names of the lists in a file are the partitions."""
        return self.form == "lists"

    def list_tables(self) -> Tables:
        """Return the tables that are read. `{fold}` becomes `*`."""
        files = () if self.has_path_entries else self._list_partition_tables()
        return (*self.table, *(dataclasses.replace(table, path=convert_to_glob(table.path)) for table in files))

    def list_directory_patterns(self) -> list[str]:
        """Return the directories and globs whose file names are the entries. `{fold}` becomes `*`."""
        tables = self._list_partition_tables() if self.has_path_entries else []
        return [convert_to_glob(convert_to_directory_glob(table.path)) for table in tables]

    def list_patterns(self) -> list[str]:
        """Return every path and glob in which the membership is stored."""
        return [*(table.path for table in self.list_tables()), *self.list_directory_patterns()]

    def list_fold_paths(self) -> list[str]:
        """Return the paths that have `{fold}`."""
        return [table.path for table in self._list_partition_tables() if FOLD_PLACEHOLDER in table.path]

    def _list_partition_tables(self) -> list[Table]:
        return [table for tables in self.files.values() for table in tables]


@dataclass(frozen=True)
class RowSettings:
    nouns: tuple[str, ...] = ("row",)
    id: Field | None = None
    label: Field | None = None
    time: Field | None = None
    parent: Field | None = None
    exclude: Tables = ()
    exclude_reason: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Splitter:
    name: str
    parameters: Mapping[str, Any]  # plain JSON values


@dataclass(frozen=True)
class ChangePolicy:
    train: Literal["free", "approval"] = "free"
    held_out: Literal["approval", "append"] = "approval"


@dataclass(frozen=True)
class Waiver:
    rule: str
    max: int
    reason: str = field(compare=False)


@dataclass(frozen=True)
class Contract(RuleSettings):
    paths: PathResolver = field(compare=False)
    file_name: str = field(compare=False)
    name: str | None = None  # `name:`, else the NAME of NAME.split-contract.yaml
    claim: str | None = None
    stage: Literal["active", "planned"] = "active"
    owners: Mapping[Owner, tuple[str, ...]] = field(default_factory=dict)
    source: Tables = ()
    rows: RowSettings = RowSettings()
    levels: tuple[GroupLevel, ...] = ()
    membership: Membership = field(default_factory=Membership)
    partitions: tuple[PartitionSettings, ...] = ()  # empty: the data names them
    splitter: Splitter | None = None
    reports: tuple[str, ...] | None = None  # None: the default READMEs
    dependents: tuple[str, ...] = ()
    changes: ChangePolicy = field(default_factory=ChangePolicy)
    waivers: tuple[Waiver, ...] = ()
    lines: Mapping[Key, int] = field(default_factory=dict, compare=False, repr=False)

    @property
    def path(self) -> str:
        """The contract's file as results name it."""
        return self.paths.format_path(self.file_name)

    @property
    def artifact_name(self) -> str:
        """The artifact's file, relative to the contract."""
        prefix, found, _ = self.file_name.rpartition("split-contract.")
        return (prefix if found else self.file_name.rpartition(".")[0] + ".") + "split-artifact.json"

    @property
    def row_noun(self) -> str:
        return self.rows.nouns[0]

    @property
    def group_noun(self) -> str:
        """The sampling unit: the first level, or the row where there are no groups."""
        return self.levels[0].nouns[0] if self.levels else self.row_noun

    @property
    def has_file_rows(self) -> bool:
        """Whether each row is a file, with its name in the column `path`."""
        return self.membership.has_path_entries and not self.source

    @property
    def allows_repeated_rows(self) -> bool:
        """Whether one split may list an id twice: inside a partition, or in two that may overlap."""
        return self.membership.repeats_allowed or any(partition.may_overlap for partition in self.partitions)

    def get_line(self, *key: str | int) -> int | None:
        return find_line(self.lines, key)

    def get_partition(self, name: str) -> PartitionSettings:
        """A partition that the contract does not list has its default role and no requirements."""
        declared = (partition for partition in self.partitions if partition.name.casefold() == name.casefold())
        return next(declared, PartitionSettings(name, get_default_role(name)))

    def may_overlap(self, first_name: str, second_name: str) -> bool:
        """Whether either partition lists the other under `may_overlap`."""
        return any(
            other_name.casefold() in map(str.casefold, self.get_partition(name).may_overlap)
            for name, other_name in ((first_name, second_name), (second_name, first_name))
        )

    def list_declared_partitions(self) -> tuple[str, ...]:
        """Return the partition names that the contract fixes. Empty if the data names the partitions."""
        if self.partitions:
            return tuple(partition.name for partition in self.partitions)
        if self.membership.is_fold_column and self.membership.files:
            return ("train", "validation", *self.membership.files)
        return tuple(self.membership.files)

    def list_tables(self) -> Tables:
        """Return every path or glob whose contents are read as rows, membership or a lookup. `{fold}` becomes `*`."""
        lookup_tables = (table for lookup in list_lookups(self) for table in lookup.table)
        return (*self.source, *self.membership.list_tables(), *self.rows.exclude, *dict.fromkeys(lookup_tables))

    def list_input_patterns(self) -> list[str]:
        """Return every path or glob that the ledger depends on: the tables, and the directories of `folders`."""
        return [*(table.path for table in self.list_tables()), *self.membership.list_directory_patterns()]
