"""Detect a table or list for each partition, optionally with `{fold}` in its path."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Any

from gate.contract.model import FOLD_PLACEHOLDER, ROLES
from gate.contract.paths import get_natural_sort_key
from gate.errors import InputError
from gate.membership.detection.candidate import Candidate, Inventory, find_numbered_series, is_fold_prefix, is_secondary
from gate.membership.detection.column_names import find_entity_noun
from gate.membership.detection.partition_names import (
    ROLES_BY_WORD,
    SHARD_NUMBER,
    find_partition_word,
    get_role,
    is_combined_word,
)
from gate.membership.detection.samples import TableSample

MAX_CANDIDATES = 12
MAX_COMPARED_FILES = 8
MIN_SHARED_ROWS = 0.2  # the share from which two files are versions of the same rows

type PathsByPartition = dict[str, list[str]]


def detect_partition_files(inventory: Inventory) -> list[Candidate]:
    candidates = [] if inventory.assigned_paths else list(_iter_candidates(inventory))
    uses_named_paths = any(set(inventory.named_paths) <= set(candidate.paths) for candidate in candidates)
    if not uses_named_paths and (candidate := create_candidate(inventory, _group_named_paths(inventory))):
        candidates.insert(0, candidate)
    return candidates


def _iter_candidates(inventory: Inventory) -> Iterator[Candidate]:
    groups: dict[str, PathsByPartition] = {}
    for path, name in inventory.partition_names.items():
        groups.setdefault(name.template, {}).setdefault(name.word, []).append(path)
    templates = [template for template, group in groups.items() if "train" in map(get_role, group)]
    series_templates: set[str] = set()
    for prefix, _, members in find_numbered_series(templates)[:MAX_CANDIDATES]:
        try:
            candidate = _detect_series(inventory, prefix, {number: groups[each] for number, each in members.items()})
        except InputError:
            continue  # the sampler keeps the error
        if candidate:
            series_templates.update(members.values())
            yield candidate
    held_out_templates = [each for each, group in groups.items() if each not in templates and len(group) > 1]
    remaining = [template for template in (*templates, *held_out_templates) if template not in series_templates]
    for template in remaining[:MAX_CANDIDATES]:
        try:
            if candidate := create_candidate(inventory, _add_sibling_files(inventory, groups[template], groups)):
                yield candidate
        except InputError:
            continue


def create_candidate(inventory: Inventory, group: PathsByPartition) -> Candidate | None:
    """Return None unless `group` has two partitions whose files have rows."""
    sampler = inventory.sampler
    roles = {name: get_role(name) for name in group}
    names = sorted(group, key=lambda name: (ROLES.index(roles[name]), is_combined_word(name), name))
    if len(names) < 2:
        return None
    group = {name: sorted(group[name], key=get_natural_sort_key) for name in names}
    reference = sampler.read(group[names[0]][0])
    samples = {name: sampler.read_like(paths[0], reference) for name, paths in group.items()}
    if not reference.has_rows:
        # A file of each row's subject matters only if a subject is in two partitions.
        is_entity = any(find_entity_noun(column.name) for column in reference.columns)
        if not is_entity or not any(sampler.measure_containment(samples[name], reference) for name in names[1:]):
            return None
    combined = next((name for name in names[1:] if is_combined_word(name)), None)
    if combined and group[combined][0] not in inventory.named_paths:
        # A list of train and validation together adds nothing, unless it has test rows.
        test_samples = (samples[name] for name in names if roles[name] == "test")
        if not any(sampler.measure_containment(each, samples[combined]) for each in test_samples):
            return create_candidate(inventory, {name: paths for name, paths in group.items() if name != combined})
    tables = {name: _build_tables(inventory, paths, samples[name]) for name, paths in group.items()}
    paths = [path for each in group.values() for path in each]
    arguments = [f"{name}={_get_path(table)}" for name, each in tables.items() for table in each]
    candidate = Candidate({"files": tables}, list(samples.values()), paths, arguments, None, roles, combined)
    if len(paths) == len(group):
        return replace(candidate, arguments=paths) if set(names) <= set(ROLES_BY_WORD) else candidate
    # Shards are too many to count, so their row count is estimated from their size.
    rows_per_byte = sampler.count_rows(reference) / max(inventory.get_size(reference.path), 1)
    return replace(candidate, row_count=round(rows_per_byte * sum(map(inventory.get_size, paths))))


def _get_path(table: Any) -> str:
    return str(table["path"] if isinstance(table, dict) else table)


def _build_tables(inventory: Inventory, paths: Sequence[str], sample: TableSample) -> list[Any]:
    """Use one glob for shards, if it matches only them, so that later shards are audited too."""
    if len(paths) > 1 or SHARD_NUMBER.search(paths[0]):
        first = PurePosixPath(glob.escape(paths[0]))
        patterns = [f"{each}/**/*{first.suffix}" for each in first.parents if find_partition_word(each.name)]
        patterns += [SHARD_NUMBER.sub("*", str(first)), re.sub(r"\d+(?=\D*$)", "*", str(first))]
        for pattern in patterns:
            if set(inventory.sampler.paths.list_matches(pattern)) == set(paths):
                return [sample.build_table(pattern)]
    return [sample.build_table(), *(inventory.sampler.read_like(path, sample).build_table() for path in paths[1:])]


def _group_named_paths(inventory: Inventory) -> PathsByPartition:
    """Files of one held-out word are separate partitions, unless they are shards."""
    group = {partition: list(paths) for partition, paths in inventory.assigned_paths.items()}
    partitions_by_template: dict[tuple[str, str], str] = {}
    for path in sorted(inventory.named_paths, key=len):
        name = inventory.partition_names.get(path)
        if name and name.is_delimited and inventory.sampler.read(path).has_rows:
            key = (name.word, "" if name.role == "train" else name.template)
            if key not in partitions_by_template:
                is_taken = name.role != "train" and any(name.word == word for word, _ in partitions_by_template)
                partitions_by_template[key] = _create_partition_name(path, name.word, group) if is_taken else name.word
            group.setdefault(partitions_by_template[key], []).append(path)
    return group


def _create_partition_name(path: str, word: str, group: PathsByPartition) -> str:
    """Return `test2` for `datatest2.txt`."""
    stem = PurePosixPath(path).stem.lower()
    name = stem[stem.index(word) :] if word in stem else word
    return name if name not in group else f"{word}_{len(group)}"


def _add_sibling_files(
    inventory: Inventory, group: PathsByPartition, groups: Mapping[str, PathsByPartition]
) -> PathsByPartition:
    """Add held-out files that have the same columns but are named differently, as `test.csv` beside `train_v2.csv`."""
    sampler, names = inventory.sampler, inventory.partition_names
    group = dict(group)
    train_path = min(group.items(), key=lambda item: ROLES.index(get_role(item[0])))[1][0]
    own_template = names[train_path].template
    siblings = [
        (word, paths)
        for template, other_group in groups.items()
        if template != own_template and _is_nearby(template, own_template)
        for word, paths in other_group.items()
        if get_role(word) != "train" and names[paths[0]].is_delimited and names[train_path].is_delimited
    ]
    siblings.sort(key=lambda sibling: -SequenceMatcher(None, train_path, sibling[1][0]).ratio())
    for word, paths in siblings[:MAX_COMPARED_FILES]:
        reference, sample = sampler.read(train_path), sampler.try_read(paths[0])
        if sample is None or not _has_same_columns(sample, reference) or not sampler.is_readable(sample):
            continue
        # A file with a train of its own belongs here only if this split subdivides that train.
        own_trains = [each[0] for name, each in groups[names[paths[0]].template].items() if get_role(name) == "train"]
        if own_trains and sampler.measure_containment(reference, sampler.read(own_trains[0])) < 0.9:
            continue
        # A subset or another version of a held-out file is not a further partition.
        held_out = {name: sampler.read(each[0]) for name, each in group.items() if get_role(name) != "train"}
        if any(sampler.measure_containment(sample, each) > MIN_SHARED_ROWS for each in held_out.values()):
            continue
        same_role = [each for name, each in held_out.items() if get_role(name) == get_role(word)]
        if not same_role:
            group[word] = paths
        elif not own_trains and _is_further_partition(sample, same_role[0]):
            group[_create_partition_name(paths[0], word, group)] = paths
    return group


def _is_nearby(template: str, own_template: str) -> bool:
    """Whether `template` is in the directory of `own_template`, or in an ancestor of it."""
    directory, own_directory = (PurePosixPath(each).parent for each in (template, own_template))
    return own_directory.is_relative_to(directory)


def _is_further_partition(sample: TableSample, other: TableSample) -> bool:
    is_alike = (sample.options, sample.column_names) == (other.options, other.column_names)
    return (
        is_alike
        and not is_secondary(sample.path)
        and PurePosixPath(sample.path).parent == PurePosixPath(other.path).parent
    )


def _has_same_columns(sample: TableSample, reference: TableSample) -> bool:
    """A held-out table may lack a few columns, such as the label."""
    if not sample.has_rows or PurePosixPath(sample.path).suffix != PurePosixPath(reference.path).suffix:
        return False
    if sample.has_header and len(reference.columns) > 1:
        return 2 * len(sample.column_names & reference.column_names) > len(reference.column_names | sample.column_names)
    return len(sample.columns) <= len(reference.columns) and sample.columns[0].kind == reference.columns[0].kind


def _detect_series(inventory: Inventory, prefix: str, groups: Mapping[str, PathsByPartition]) -> Candidate | None:
    """Numbered files are folds if they are named so or share rows, and otherwise shards."""
    sampler = inventory.sampler
    (first_number, first), (_, second), *_ = groups.items()
    if any(group.keys() != first.keys() for group in groups.values()):
        return None
    first_train = next(paths[0] for name, paths in first.items() if get_role(name) == "train")
    reference = sampler.read(first_train)
    others = [sampler.read_like(paths[0], reference) for paths in second.values()]
    if not _has_same_columns(others[0], reference) and not _has_same_columns(others[-1], reference):
        return None
    are_folds = is_fold_prefix(prefix) or any(
        sampler.measure_containment(reference, each) > MIN_SHARED_ROWS for each in others
    )
    unnumbered_groups: dict[str, PathsByPartition] = {}
    series_paths = {name: [path for group in groups.values() for path in group[name]] for name in first}
    for path, other in inventory.partition_names.items():
        if other.role != "train" and other.word not in first:
            unnumbered_groups.setdefault(other.template, {}).setdefault(other.word, []).append(path)
    unnumbered_groups[inventory.partition_names[first_train].template] = first
    group = _add_sibling_files(inventory, first, unnumbered_groups)
    if not are_folds:
        is_in_file_name = "/" not in inventory.partition_names[first_train].template.removeprefix(prefix)
        return create_candidate(inventory, group | series_paths) if is_in_file_name else None
    candidate = create_candidate(inventory, group)
    if candidate is None:
        return None
    tables = dict(candidate.membership["files"])
    number_index = len(re.findall(r"\d+", prefix))
    for name in first.keys() & tables.keys():
        sample = candidate.samples[list(tables).index(name)]
        path = _get_path(tables[name][0])
        numbers = list(re.finditer(r"\d+", path))
        if len(tables[name]) > 1 or len(numbers) <= number_index or numbers[number_index][0] != first_number:
            return None
        start, end = numbers[number_index].span()
        tables[name] = [sample.build_table(path[:start] + FOLD_PLACEHOLDER + path[end:])]
    paths = list(
        dict.fromkeys([*candidate.paths, *(path for name in first if name in tables for path in series_paths[name])])
    )
    arguments = [_get_path(table).replace(FOLD_PLACEHOLDER, "*") for each in tables.values() for table in each]
    return replace(candidate, membership={"files": tables}, paths=paths, arguments=arguments, priority=3)
