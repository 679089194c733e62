"""Detect a column that gives each row's partition or fold."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from gate.contract.model import DEFAULT_ROLES, Role
from gate.membership.detection.candidate import Candidate, Inventory
from gate.membership.detection.column_names import FOLD, PARTITION, PARTITION_FLAG, match_name
from gate.membership.detection.partition_names import find_partition_word, get_role
from gate.membership.detection.samples import ColumnSample, TableSample

MAX_PARTITIONS = 10
MAX_FOLDS = 100
TRUE_VALUES = ("true", "1", "yes")


def detect_partition_columns(inventory: Inventory) -> Iterator[Candidate]:
    for sample in inventory.iter_tables():
        for column in sample.columns:
            is_requested = column is sample.find_column(inventory.split_column or "")
            is_stored = column.name in (each.name for each in sample.scan.columns) or "." in column.name
            if not is_requested and not (is_stored and len(sample.columns) > 1 and _may_name_partitions(column)):
                continue
            row_counts = inventory.sampler.count_values(sample, column.name, MAX_PARTITIONS + 1)
            roles = _assign_roles(column.name, row_counts)
            if is_requested or (1 < len(roles) <= MAX_PARTITIONS and max(row_counts.values()) > 1):
                sample_rows = _select_first_fold(inventory, sample)
                yield Candidate(
                    {"column": column.name},
                    [sample_rows],
                    [sample.path],
                    [sample.path, "--split", column.name],
                    source=sample_rows.build_table(),
                    roles=roles,
                    priority=2,
                )


def detect_fold_columns(inventory: Inventory) -> Iterator[Candidate]:
    for sample in inventory.iter_tables():
        for column in sample.columns:
            is_requested = column is sample.find_column(inventory.fold_column or "")
            if not is_requested and not (match_name(FOLD, column.name) and column.is_key):
                continue
            row_counts = inventory.sampler.count_values(sample, column.name, MAX_FOLDS + 1)
            is_plausible = 1 < len(row_counts) <= MAX_FOLDS and max(row_counts.values()) > 1
            names_partitions = "train" in (DEFAULT_ROLES.get(value.casefold()) for value in row_counts)
            if is_requested or (
                is_plausible and not names_partitions and not _has_row_per_fold(inventory, sample, column)
            ):
                yield _create_fold_candidate(inventory, sample, column, row_counts)


def _may_name_partitions(column: ColumnSample) -> bool:
    if column.kind not in ("token", "integer") or column.distinct_count > MAX_PARTITIONS:
        return False
    if match_name(PARTITION_FLAG, column.name):
        return True
    if match_name(PARTITION, column.name):
        is_numbered = column.name.casefold() in ("split", "partition")
        return is_numbered or any(map(find_partition_word, set(column.values)))
    return 2 * sum(value.casefold() in DEFAULT_ROLES for value in column.values) > len(column.values)


def _assign_roles(name: str, row_counts: Mapping[str, int]) -> dict[str, Role]:
    """Where no value is named after train, the largest partition is train."""
    if flag := match_name(PARTITION_FLAG, name):
        flagged_role: Role = {"train": "train", "val": "validation", "test": "test"}[flag[1]]  # type: ignore[assignment]
        other_role: Role = "test" if flagged_role == "train" else "train"
        return {value: flagged_role if value.casefold() in TRUE_VALUES else other_role for value in row_counts}
    roles = {value: get_role(value) for value in row_counts}
    if roles and not any(map(find_partition_word, row_counts)):
        roles[next(iter(row_counts))] = "train"
    return roles


def _has_row_per_fold(inventory: Inventory, sample: TableSample, fold: ColumnSample) -> bool:
    """Whether the table has a line for every row and fold, with the row's partition in that fold."""
    if not any(column is not fold and _may_name_partitions(column) for column in sample.columns):
        return False
    key = max(sample.columns, key=lambda column: (column.is_key, column.distinct_count))
    table = inventory.sampler.load_columns(sample, [key.name, fold.name])
    query = t"select count(distinct c0) * count(distinct c1) = count(distinct (c0, c1)) from {table}"
    return bool(inventory.sampler.db.fetch_scalar(query))


def _select_first_fold(inventory: Inventory, sample: TableSample) -> TableSample:
    for column in sample.columns:
        if match_name(FOLD, column.name) and column.is_key and _has_row_per_fold(inventory, sample, column):
            return replace(sample, options={**sample.options, "where": {column.name: column.values[0]}})
    return sample


def _create_fold_candidate(
    inventory: Inventory, sample: TableSample, column: ColumnSample, row_counts: Mapping[str, int]
) -> Candidate:
    membership: dict[str, Any] = {"fold": column.name, **({"test": "-1"} if "-1" in row_counts else {})}
    arguments = [sample.path, "--fold", column.name]
    candidate = Candidate(membership, [sample], [sample.path], arguments, source=sample.build_table(), priority=1)
    directory = sample.path.rpartition("/")[0]
    for path, name in inventory.partition_names.items():
        is_near = path in inventory.named_paths or path.rpartition("/")[0] == directory
        if name.role != "test" or path == sample.path or not is_near or not (test := inventory.sampler.try_read(path)):
            continue
        has_same_columns = 2 * len(test.column_names & sample.column_names) >= len(sample.column_names) - 1
        is_train_table = sample.path in inventory.partition_names
        # A table of all rows contains the test file's rows, and does not leak them.
        if has_same_columns and (is_train_table or inventory.sampler.measure_containment(test, sample) < 0.9):
            membership = {**membership, "table": sample.build_table(), "files": {"test": [test.build_table()]}}
            return Candidate(membership, [sample, test], [sample.path, path], [path, *arguments], priority=3)
    return candidate
