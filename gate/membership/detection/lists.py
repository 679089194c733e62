"""Detect one file with a list for each partition, or a numbered series of such files."""

import glob
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from gate.contract.model import DEFAULT_ROLES, ROLES, Role
from gate.errors import InputError
from gate.formats.scan import scan_values
from gate.membership.detection.candidate import MAX_SAMPLED_TABLES, Candidate, Inventory, find_numbered_series
from gate.membership.detection.partition_names import find_partition_word, parse_partition_name
from gate.membership.detection.samples import TableSample

MAX_FLAG_VALUES = 2


def detect_list_files(inventory: Inventory) -> Iterator[Candidate]:
    paths = inventory.table_paths
    patterns = {}
    for prefix, suffix, paths_by_number in find_numbered_series(paths):
        first, *others = paths_by_number.values()
        patterns[first] = (f"{glob.escape(prefix)}*{glob.escape(suffix)}", [first, *others])
    followers = {path for _, members in patterns.values() for path in members[1:]} - patterns.keys()
    # A file of lists is small, so its name counts for more than its size.
    paths = sorted(
        (path for path in paths if path not in followers), key=lambda path: "split" not in path and "fold" not in path
    )
    for path in paths[: max(MAX_SAMPLED_TABLES, len(inventory.named_paths))]:
        name = inventory.partition_names.get(path)
        if name and name.is_delimited and not name.is_combined:
            continue
        try:
            candidate = _detect_in_file(inventory, path)
        except InputError, OSError:
            continue
        if candidate and path in patterns and "lists" in candidate.membership:
            pattern, members = patterns[path]
            is_exact = set(inventory.sampler.paths.list_matches(pattern)) == set(members)
            yield replace(
                candidate, membership={"lists": pattern if is_exact else members}, paths=members, arguments=members
            )
        elif candidate:
            yield candidate


def _detect_in_file(inventory: Inventory, path: str) -> Candidate | None:
    sampler = inventory.sampler
    file = sampler.open_file(path)
    if not file.format.stores_members:
        sample = sampler.try_read(path)
        return _detect_in_columns(inventory, sample) if sample else None
    if file.format.name == "jsonl":
        return None
    document = file.format.read_members(file, file.get_plain_path(sampler.db.engine), _is_partition_name)
    members = _get_first_split(document)
    lists = {name: items for name, items in members.items() if isinstance(items, list) and items}
    roles = _select_partitions(lists)
    if len(roles) < 2:
        return None
    row_count = sum(len(lists[name]) for name in roles)
    if isinstance(lists[next(iter(roles))][0], dict):
        if members is not document:
            return None
        samples = [sampler.read_with_options(path, {"key": name}) for name in roles]
        tables = {name: [sample.build_table()] for name, sample in zip(roles, samples, strict=True)}
        return Candidate({"files": tables}, samples, [path], [path], roles=roles, row_count=row_count)
    scans = [scan_values(sampler.db, path, list(map(str, lists[name]))) for name in roles]
    samples = [sampler.read_scan(path, {"key": name}, scan) for name, scan in zip(roles, scans, strict=True)]
    if not samples[0].is_list or not samples[0].has_rows:
        return None
    other_lists = [name for name, items in members.items() if isinstance(items, list) and name not in roles]
    return Candidate(
        {"lists": path}, samples, [path], [path], roles=roles, ignored_names=other_lists, row_count=row_count
    )


def _is_partition_name(name: str) -> bool:
    return find_partition_word(name) is not None


def _get_first_split(document: Any) -> Mapping[str, Any]:
    if isinstance(document, dict) and any(isinstance(member, list) for member in document.values()):
        return document
    members = document.values() if isinstance(document, dict) else document
    if not isinstance(document, dict | list):
        return {}
    return next((member for member in members if isinstance(member, dict) and any(map(_is_partition_name, member))), {})


def _select_partitions(lists: Mapping[str, Any]) -> dict[str, Role]:
    """Return the largest set of lists with parallel names: `train_ids` and `val_ids`, without `train_labels`."""
    roles_by_template: dict[str, dict[str, Role]] = {}
    for key in lists:
        if (name := parse_partition_name(str(key))) and not name.is_combined:
            roles_by_template.setdefault(name.template, {})[key] = name.role

    def count_entries(roles: Mapping[str, Role]) -> int:
        return len({str(entry) for key in roles for entry in lists[key]})

    selected = max(
        roles_by_template.values(), key=lambda roles: ("train" in roles.values(), count_entries(roles)), default={}
    )
    # A further held-out list, such as `test_unseen`, has entries that the other held-out lists lack.
    for roles in roles_by_template.values():
        held_out = {key: role for key, role in selected.items() if role != "train"}
        is_new = count_entries(held_out | roles) == count_entries(held_out) + sum(len(lists[key]) for key in roles)
        if is_new and "train" not in roles.values():
            selected = selected | roles
    return dict(sorted(selected.items(), key=lambda item: ROLES.index(item[1])))


def _detect_in_columns(inventory: Inventory, sample: TableSample) -> Candidate | None:
    """The columns have ids, or true and false beside a column of ids."""
    columns = [column for column in sample.columns if column.name.casefold() in DEFAULT_ROLES and column.is_key]
    if len(columns) < 2:
        return None
    roles = {column.name: DEFAULT_ROLES[column.name.casefold()] for column in columns}
    if all(column.distinct_count <= MAX_FLAG_VALUES for column in columns):
        columns = [column for column in sample.columns if column not in columns][:1] or columns
    sampler, samples = inventory.sampler, []
    for column in columns:
        table = sampler.load_columns(sample, [column.name])
        entries = [entry for (entry,) in sampler.db.fetch_all(t"select c0 from {table} where c0 is not null")]
        samples.append(
            sampler.read_scan(sample.path, {"key": column.name}, scan_values(sampler.db, sample.path, entries))
        )
    other_columns = [column.name for column in sample.scan.named_columns if column.name not in roles]
    paths = [sample.path]
    return Candidate({"lists": sample.build_table()}, samples, paths, paths, roles=roles, ignored_names=other_columns)
