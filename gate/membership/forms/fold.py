"""`fold`: a column gives each row's fold. Each fold in turn is validation, and the others are train.

The sealed test set is a value of that column, or is listed under `files`.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

lazy import numpy as np

from gate.contract.model import DEFAULT_ROLES, Contract, Role
from gate.contract.paths import get_natural_sort_key
from gate.errors import InputError
from gate.formats.scan import Column, Scan
from gate.membership.forms.form import (
    EntryList,
    MembershipForm,
    PartitionColumn,
    ReadRequest,
    StoredMembership,
    normalize_partition_name,
)
from gate.membership.layout import (
    Layout,
    build_layout,
    create_membership_error,
    format_fold_name,
    validate_partition_count,
)
from gate.membership.partition_tables import scan_partition_tables
lazy from gate.membership.detection.column import detect_fold_columns
lazy from gate.membership.writing import MembershipOutput, NewSplit

NULL_FOLD_COLUMN = "(no fold)"
VALIDATION_INDEX, TEST_INDEX = 1, 2  # among the partitions of a new split


def read_fold_column(request: ReadRequest) -> StoredMembership:
    inputs = request.inputs
    membership = inputs.contract.membership
    assert membership.column is not None
    scans = inputs.scan_tables(membership.table, request.entry_headings)
    test_files = [(name, file) for name, tables in membership.files.items() for file in inputs.open_files(tables)]
    test_scans = scan_partition_tables(inputs, [file for _, file in test_files], request.entry_headings)
    add_null_fold = partial(_add_null_column, name=membership.column)
    lists = [
        EntryList(scan.transform(add_null_fold), normalize_partition_name(name))
        for (name, _), scan in zip(test_files, test_scans, strict=True)
    ]
    column = PartitionColumn(membership.column, scans, partial(_assign_folds, inputs.contract))
    return StoredMembership(lists, column=column)


def _add_null_column(scan: Scan, name: str) -> Scan:
    """A test file is loaded with the fold table, so it needs the column `name`. Its own values there are ignored."""
    return replace(
        scan,
        aliases={**scan.aliases, name: NULL_FOLD_COLUMN},
        directory_columns=(*scan.directory_columns, Column(NULL_FOLD_COLUMN, t"cast(null as varchar)")),
    )


def _assign_folds(contract: Contract, values: Collection[str]) -> tuple[Layout, dict[str, int]]:
    membership = contract.membership
    fold_by_value = {value: _parse_fold(value, membership.test) for value in values}
    folds = sorted(set(filter(None, fold_by_value.values())), key=get_natural_sort_key)
    validate_partition_count(contract, len(folds), 2)
    has_test_value = None in fold_by_value.values()
    if membership.test and not has_test_value:
        cause = f'membership.test: no row has the fold "{membership.test}"'
        raise InputError(contract.path, cause, contract.get_line("membership", "test"))

    train = _get_partition_name(contract, "train")
    validation = _get_partition_name(contract, "validation")
    test = _get_partition_name(contract, "test")
    names = list(map(normalize_partition_name, membership.files))
    if has_test_value:
        names.append(test)
    if folds:
        names.append(validation)
    if len(folds) > 1:
        names.append(train)
    split_names: list[str | None] = list(map(format_fold_name, folds))
    layout = build_layout(contract, split_names or [None], names)

    train_mask = layout.compute_mask(train)
    mask_by_fold: dict[str | None, int] = {None: layout.compute_mask(test)}
    for split, fold in enumerate(folds):
        other_splits_mask = train_mask & ~layout.compute_mask(train, [split])
        mask_by_fold[fold] = other_splits_mask | layout.compute_mask(validation, [split])
    return layout, {value: mask_by_fold[fold] for value, fold in fold_by_value.items()}


def _parse_fold(value: str, test_value: str | None) -> str | None:
    """Return the fold's name, or None for the sealed test set."""
    fold = value.casefold().removesuffix(".0")  # pandas writes an integer column with blanks as floats
    if test_value:
        return None if fold == test_value.casefold().removesuffix(".0") else fold
    return None if DEFAULT_ROLES.get(fold) == "test" else fold


def _get_partition_name(contract: Contract, role: Role) -> str:
    names = contract.list_declared_partitions()
    return next((name for name in names if contract.get_partition(name).role == role), role)


def write_fold_column(split: NewSplit) -> MembershipOutput:
    contract, assignments = split.contract, split.assignments
    membership = contract.membership
    is_held_out = np.array(assignments) == VALIDATION_INDEX
    is_test = assignments[0] == TEST_INDEX
    is_unassigned = assignments[0] < 0
    if len(assignments) < 2 or (is_held_out.sum(axis=0) != ~(is_test | is_unassigned)).any():
        cause = "a fold column needs a k-fold splitter, which holds each row out once; use `lists`"
        raise create_membership_error(contract, cause)
    values = np.array(list(map(str, range(len(assignments)))), object)[is_held_out.argmax(axis=0)]
    values[is_unassigned] = ""
    if not membership.files:
        values[is_test] = membership.test or "test"
        return split.build_column_output(values)

    if len(membership.files) > 1 or membership.test or not is_test.any():
        cause = "with `fold` and `files`, the split needs exactly one test partition, and `test` must be unset"
        raise create_membership_error(contract, cause)
    values[is_test] = ""
    (tables,) = membership.files.values()
    (test_file,) = split.resolve_output_files(tables, 1)
    documents = split.build_column_output(values).documents
    return MembershipOutput([*documents, (test_file, split.build_list_document(is_test))])


FORM = MembershipForm("fold", read_fold_column, write_fold_column, lambda inventory: detect_fold_columns(inventory))
