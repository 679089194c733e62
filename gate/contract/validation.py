"""Settings that can have no effect. Each would let its author rely on a check that never runs."""

import re
from collections.abc import Collection, Iterable, Iterator

from gate.contract.model import FOLD_PLACEHOLDER, FORM_SYNTAX, Contract
from gate.contract.rule_settings import DuplicateSettings
from gate.contract.section import Key, ValidationIssue
from gate.contract.splitter import find_splitter_issues
from gate.text.phrases import join_words, suggest_name

MAX_WILDCARDS_BESIDE_FOLD = 3  # bounds the backtracking of the expression that extracts `{fold}`
TIME_FORMAT = re.compile(r"%s|(?=.*%[YyGcx])(?:[^%]|%-[dmyHIMSj]|%[aAbBcdfgGhHIjmMnpSTuUVwWxXyYzZ%])*")


def find_ineffective_settings(contract: Contract) -> Iterator[ValidationIssue]:
    for key, dependency, is_present in _list_dependencies(contract):
        if key in contract.lines and not is_present:
            yield key, f"has no effect without {dependency}"
    yield from _find_membership_issues(contract)
    yield from _find_fold_issues(contract)
    yield from _find_partition_issues(contract)
    yield from _find_repeated_names(contract)
    yield from find_splitter_issues(contract)
    if contract.time.format and not TIME_FORMAT.fullmatch(contract.time.format):
        yield ("time", "format"), "must be a format for strptime that has a year, such as '%d/%m/%Y', or '%s'"
    duplicates = contract.duplicates
    has_options = duplicates and duplicates != DuplicateSettings()
    if contract.has_file_rows and duplicates and has_options and not (duplicates.columns or duplicates.files):
        yield ("duplicates",), "would compare only the files' paths; to compare their bytes, set `files: path`"
    if names := contract.list_declared_partitions():
        yield from find_unknown_isolated(contract, names)


def find_unknown_isolated(contract: Contract, partition_names: Collection[str]) -> Iterator[ValidationIssue]:
    for level in contract.levels:
        yield from _find_unknown_partitions(("groups", level.name, "isolate"), level.isolate or (), partition_names)


def _find_unknown_partitions(key: Key, names: Iterable[str], known_names: Collection[str]) -> Iterator[ValidationIssue]:
    for name in names:
        if name.casefold() not in map(str.casefold, known_names):
            hint = suggest_name(name, known_names) or f"; the partitions are {join_words(known_names)}"
            yield key, f'there is no partition "{name}"{hint}'


def _list_dependencies(contract: Contract) -> Iterator[tuple[Key, str, bool]]:
    """Yield each key that depends on another setting, that setting, and whether the contract has it."""

    def has_key(*key: str) -> bool:
        return key in contract.lines

    yield ("classes",), "rows.label", has_key("rows", "label")
    yield ("predictions",), "rows.label", has_key("rows", "label")
    yield ("classes", "min_groups"), "groups", bool(contract.levels)
    yield ("time",), "rows.time", has_key("rows", "time")
    has_content = has_key("contamination", "columns") or has_key("contamination", "files")
    yield ("contamination",), "columns or files", has_content
    yield ("membership", "unused"), "a source", has_key("source") or has_key("membership", "table")
    for level in contract.levels:
        yield ("groups", level.name, "known"), "`isolate: []`", level.isolate == () and not level.is_undecided
    for partition in contract.partitions:
        for name in ("groups", "max_group_share"):
            yield ("partitions", partition.name, name), "groups", bool(contract.levels)


def _find_membership_issues(contract: Contract) -> Iterator[ValidationIssue]:
    membership = contract.membership
    has_source = ("source",) in contract.lines
    syntax = FORM_SYNTAX.get(membership.form)
    is_in_source = syntax and syntax.value_type == "column" and ("membership", "table") not in contract.lines
    entry_types = ["ids", "positions", *(level.name for level in contract.levels)]
    if membership.holds not in entry_types:
        hint = suggest_name(membership.holds, entry_types)
        yield ("membership", "holds"), f'must be {join_words(entry_types, "or")}, not "{membership.holds}"{hint}'
    elif membership.holds != "ids" and is_in_source:
        yield ("membership", "holds"), "has no effect on a column of the source"
    elif membership.holds != "ids" and not has_source:
        yield ("membership", "holds"), "needs a source in which to look the entries up"
    if is_in_source and membership.files:
        yield ("membership", "files"), f"beside {membership.form}, needs `table`: the file that has the folds"
    elif is_in_source and not has_source:
        yield ("membership", membership.form), "needs a source, or a table, that has this column"
    if contract.stage == "planned" and not has_source:
        yield ("stage",), "a planned split needs a source"
    if membership.scheme == "kfold" and syntax and syntax.is_single_split and not membership.list_fold_paths():
        yield ("membership", "scheme"), f"kfold needs several splits, and {membership.form} gives one"
    has_path_ids = contract.has_file_rows and not any(part.pattern or part.lookup for part in contract.rows.id or ())
    if membership.repeats_allowed and has_path_ids:
        yield ("membership", "repeats"), "has no effect, as a partition lists each path once"


def _find_fold_issues(contract: Contract) -> Iterator[ValidationIssue]:
    membership = contract.membership
    unsupported_tables = [*contract.source, *contract.rows.exclude, *membership.table]
    unsupported_paths = [table.path for table in unsupported_tables if FOLD_PLACEHOLDER in table.path]
    if membership.is_fold_column:
        unsupported_paths += membership.list_fold_paths()
        for name in membership.files:
            if (role := contract.get_partition(name).role) != "test":
                cause = f"beside fold, files lists only test partitions, and this has the role {role}"
                yield ("membership", "files", name), cause
    for path in unsupported_paths:
        yield ("membership",), f'"{path}": {FOLD_PLACEHOLDER} works only in the forms `files` and `folders`'
    for path in membership.list_fold_paths():
        pattern = path.replace(FOLD_PLACEHOLDER, "\0")
        if re.search(r"\*\x00|\x00[*\x00]|\[[^\]/]*\x00", pattern):
            yield ("membership", membership.form), f'"{path}": {FOLD_PLACEHOLDER} is ambiguous next to a wildcard'
        elif (wildcard_count := len(re.findall(r"\*+", path))) > MAX_WILDCARDS_BESIDE_FOLD:
            limit = f"the limit beside {FOLD_PLACEHOLDER} is {MAX_WILDCARDS_BESIDE_FOLD}"
            yield ("membership", membership.form), f'"{path}" has {wildcard_count} wildcards; {limit}'


def _find_partition_issues(contract: Contract) -> Iterator[ValidationIssue]:
    names = contract.list_declared_partitions()
    for partition in contract.partitions:
        key = ("partitions", partition.name)
        if partition.max_uses is not None and partition.role == "train":
            yield (*key, "max_uses"), "has no effect on a train partition"
        yield from _find_unknown_partitions((*key, "may_overlap"), partition.may_overlap, names)
        if partition.name.casefold() in map(str.casefold, partition.may_overlap):
            yield (*key, "may_overlap"), "names the partition itself; for that, set `repeats: allowed` in membership"


def _find_repeated_names(contract: Contract) -> Iterator[ValidationIssue]:
    membership = contract.membership
    files_key = "files" if membership.is_fold_column else membership.form
    for _, name in _find_repeats(partition.name for partition in contract.partitions):
        yield ("partitions", name), "is given twice; partition names match regardless of case"
    for _, name in _find_repeats(membership.files):
        yield ("membership", files_key, name), "is given twice; names match regardless of case"
    for index, rule in _find_repeats(waiver.rule for waiver in contract.waivers):
        yield ("waivers", index), f"{rule} already has a waiver"


def _find_repeats(names: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the index and the name of each occurrence after the first, ignoring case."""
    seen = set()
    for index, name in enumerate(names):
        if name.casefold() in seen:
            yield index, name
        seen.add(name.casefold())
