"""List the files, let each membership form detect its candidates, and choose one."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gate.commands.init.options import InitOptions, split_assignment
from gate.contract.paths import PathResolver, get_natural_sort_key
from gate.errors import GateError, InputError
from gate.membership.detection.candidate import MEDIA_FILE, Candidate, Inventory, is_secondary
from gate.membership.detection.column_names import find_entity_noun
from gate.membership.detection.folders import create_row_files_candidate, select_row_files
from gate.membership.detection.sampler import Sampler
from gate.membership.forms.registry import FORMS
from gate.text.phrases import join_first_words

IGNORED_DIRECTORIES = ("node_modules", "__pycache__", "__MACOSX", "site-packages", "wandb", "mlruns", "lightning_logs")
IGNORED_FILE = re.compile(
    r"(?i)\.|_SUCCESS|readme|licen[cs]e|changelog|requirements|makefile|dockerfile|thumbs\.db"
    r"|(.*\.)?split-(contract|artifact)\.|.*\.(py[ci]?|ipynb|md|rst|tex|r|m|sh|bat|c|h|cc|cpp|cu|java|go|rs|lua|js|ts"
    r"|html|css|toml|cfg|ini|lock|log|dvc|zip|tar|cache)$"
)
MAX_LISTED = 3


def build_inventory(sampler: Sampler, options: InitOptions) -> Inventory:
    paths = sampler.paths
    found: list[str] = []
    named: list[str] = []
    assigned: dict[str, list[str]] = {}
    for argument in options.paths or (".",):
        partition, path = split_assignment(argument)
        is_directory = paths.locate(path).is_dir()
        matches = list(_walk_directory(paths, path)) if is_directory else paths.list_files(path)
        if not matches and options.paths:
            raise InputError(path, "this directory has no data files")
        if partition:
            assigned.setdefault(partition, []).extend(select_row_files(matches) if is_directory else matches)
        else:
            (found if is_directory else named).extend(matches)
    if options.source:
        # The source is no partition, whatever its name, but it may have the partition column.
        source_paths = paths.list_files(options.source)
        found = [path for path in found if path not in source_paths]
        named = [path for path in named if path not in source_paths]
    named = list(dict.fromkeys(named))
    return Inventory(sampler, list(dict.fromkeys([*named, *found])), named, assigned, options.split, options.fold)


def _walk_directory(paths: PathResolver, start: str) -> Iterator[str]:
    for parent, directories, names in os.walk(paths.directory / start):
        if "pyvenv.cfg" in names:
            directories.clear()
            continue
        visible = (name for name in directories if name[0] != "." and name not in IGNORED_DIRECTORIES)
        directories[:] = sorted(visible, key=get_natural_sort_key)
        prefix = f"{Path(os.path.relpath(parent, paths.directory)).as_posix()}/".removeprefix("./")
        yield from (prefix + name for name in sorted(names) if not IGNORED_FILE.match(name))


def list_candidates(inventory: Inventory, options: InitOptions) -> list[Candidate]:
    """Return the splits in `inventory`, best first."""
    if any(MEDIA_FILE.search(paths[0]) for paths in inventory.assigned_paths.values()):
        directories = {name: path for name, path in map(split_assignment, options.paths) if name}
        group = {name: list(paths) for name, paths in inventory.assigned_paths.items()}
        return [create_row_files_candidate(inventory, directories, group)]
    candidates = [candidate for form in FORMS.values() for candidate in form.detect(inventory)]
    if options.source:
        source_paths = inventory.sampler.paths.list_files(options.source)[:1]
        source_inventory = replace(inventory, paths=source_paths, named_paths=source_paths, assigned_paths={})
        for candidate in (*FORMS["column"].detect(source_inventory), *FORMS["fold"].detect(source_inventory)):
            candidates.append(replace(candidate, source=candidate.samples[0].build_table(options.source)))
    for key, name in (("column", options.split), ("fold", options.fold)):
        if name:
            candidates = [each for each in candidates if _uses_column(each, key, name)]
            if not candidates:
                raise GateError(f'no file has a column "{name}"')
    if len(candidates) > 1:
        candidates.sort(key=lambda candidate: _rank_candidate(inventory, candidate), reverse=True)
    return candidates


def _uses_column(candidate: Candidate, key: str, name: str) -> bool:
    column = candidate.samples[0].find_column(name)
    return column is not None and candidate.membership.get(key) == column.name


def _rank_candidate(inventory: Inventory, candidate: Candidate) -> tuple[float, ...]:
    """Files that are aligned by line have equally many rows. The input has an entity or the largest vocabulary."""
    columns = candidate.samples[0].columns
    try:
        row_count = candidate.row_count or sum(map(inventory.sampler.count_rows, candidate.samples))
    except InputError:
        row_count = 0
    return (
        len(set(inventory.named_paths).intersection(candidate.paths)),
        not all(is_secondary(sample.path + "/") for sample in candidate.samples),
        not candidate.roles or "train" in candidate.roles.values(),
        row_count,
        any(find_entity_noun(column.name) for column in columns),
        candidate.priority,
        len(candidate.samples),
        len({word for column in columns for value in column.values for word in value.split()}),
    )


def create_unsplit_candidate(inventory: Inventory, options: InitOptions) -> Candidate:
    """Return the one table that has no split yet, or raise the reason why no split was found."""
    sampler = inventory.sampler
    paths = [*inventory.named_paths, *(path for each in inventory.assigned_paths.values() for path in each)]
    if options.source:
        paths = [sampler.paths.list_files(options.source)[0], *paths]
    for path in paths or inventory.partition_names:
        if not sampler.read(path).has_rows and paths:
            raise InputError(path, "it has labels or scores and no rows; name the files that have the model's input")
    paths = paths or [sample.path for sample in inventory.iter_tables() if not is_secondary(sample.path)]
    if len(paths) == 1:
        sample = sampler.read(paths[0])
        return Candidate({}, [sample], paths, paths, source=sample.build_table(options.source))
    if paths:
        example = shlex.join([f"train={paths[0]}", f"test={paths[1]}"])
        raise GateError(
            f"no split found in {join_first_words(paths, MAX_LISTED)}; assign the partitions "
            f"(`split-gate init {example}`), name their column (`--split COLUMN`), or name one table to plan a split"
        )
    raise GateError("no split or table found; name the files, as in `split-gate init train.csv test.csv`")


def describe_unused_files(inventory: Inventory, candidates: Sequence[Candidate], used_paths: set[str]) -> list[str]:
    """Account for each other split, and for each unused file that is named after a partition."""
    lines = []
    accounted_paths = set(used_paths)
    seen_columns = set()
    for index, candidate in enumerate(candidates):
        column = candidate.membership.get("column") or candidate.membership.get("fold")
        is_new_column = column and column not in seen_columns
        seen_columns.add(column)
        if index and (is_new_column or used_paths.isdisjoint(candidate.paths)):
            lines.append(f"another split: split-gate init {shlex.join(candidate.arguments)} --name NAME")
            accounted_paths.update(candidate.paths)
    if len(lines) > MAX_LISTED:
        lines[MAX_LISTED:] = [f"{len(lines) - MAX_LISTED:,} more splits; name a directory to list those in it"]
    for candidate in candidates[:1]:
        if candidate.ignored_names:
            lines.append(
                f"{join_first_words(candidate.ignored_names, MAX_LISTED)} in {candidate.paths[0]}: no partition"
            )
        if "where" in candidate.samples[0].options:
            lines.append(f"every fold of {candidate.paths[0]} but the first: a contract reads one fold of such a table")
    paths_by_reason: dict[str, list[str]] = {}
    for path, name in inventory.partition_names.items():
        if path in accounted_paths or not name.is_delimited:
            continue
        reason = "no counterpart in this split"
        if name.is_combined:
            reason = "train and validation together, with no test row"
        elif is_secondary(path):
            reason = "an archive, example or result"
        elif error := inventory.sampler.errors.get(path):
            reason = f"unreadable ({error.cause})"
        elif len(paths_by_reason.get(reason, ())) < MAX_LISTED:
            sample = inventory.sampler.try_read(path)
            reason = "labels or scores only" if sample and not sample.has_rows else reason
        paths_by_reason.setdefault(reason, []).append(path)
    return lines + [f"{join_first_words(paths, MAX_LISTED)}: {reason}" for reason, paths in paths_by_reason.items()]
