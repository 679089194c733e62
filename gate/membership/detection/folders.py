"""Detect a directory for each partition, whose files are rows or the shards of a table."""

import glob
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gate.contract.model import FOLD_PLACEHOLDER, ROLES
from gate.errors import InputError
from gate.formats.scan import scan_values
from gate.membership.detection.candidate import (
    MAX_FILES_PER_DIRECTORY,
    MEDIA_FILE,
    Candidate,
    Inventory,
    find_numbered_series,
    group_by_extension,
)
from gate.membership.detection.files import MAX_CANDIDATES, PathsByPartition, create_candidate
from gate.membership.detection.partition_names import PLACEHOLDER, find_partition_word, get_role
from gate.membership.detection.sampler import SAMPLE_ROWS

SHARD_EXTENSIONS = ("parquet", "arrow", "jsonl", "csv", "tsv", "gz", "zst", "conllu", "conll", "fasta")
ANNOTATION_WORDS = ("label", "mask", "annot", "gt", "seg")
MIN_ROW_FILES = 5  # unless they are media files


def detect_directories(inventory: Inventory) -> Iterator[Candidate]:
    groups: dict[str, dict[str, list[str]]] = {}  # by template, then by the partition's directory
    for directory, paths in inventory.paths_by_directory.items():
        segments = directory.split("/")
        for index, segment in enumerate(segments):
            if word := find_partition_word(segment):
                template = "/".join([*segments[:index], segment.replace(word, PLACEHOLDER)])
                groups.setdefault(template, {}).setdefault("/".join(segments[: index + 1]), []).extend(paths)
    # Where no template pairs train with another partition, as with train-clean-100 and dev-clean, siblings do.
    groups_by_parent: dict[str, list[dict[str, list[str]]]] = {}
    for template, group in groups.items():
        groups_by_parent.setdefault(template.rpartition("/")[0], []).append(group)
    for parent, siblings in groups_by_parent.items():
        if not any(
            len(group) > 1 and "train" in (get_role(posixpath.basename(each)) for each in group) for group in siblings
        ):
            groups[f"{parent}/"] = {directory: paths for group in siblings for directory, paths in group.items()}
    groups = {template: group for template, group in groups.items() if len(group) > 1}
    templates = sorted(groups, key=lambda template: -sum(map(len, groups[template].values())))
    candidates = {}
    for template in templates[: 2 * MAX_CANDIDATES]:
        try:
            if candidate := _create_directory_candidate(inventory, groups[template]):
                candidates[template] = candidate
        except InputError:
            continue  # the sampler keeps the error
    for prefix, _, members in find_numbered_series(
        each for each in candidates if "folders" in candidates[each].membership
    ):
        folds = [candidates.pop(template) for template in members.values() if template in candidates]
        if folds:
            yield _merge_folds(folds, prefix, next(iter(members)))
    yield from candidates.values()


def create_row_files_candidate(
    inventory: Inventory, directories: Mapping[str, str], group: PathsByPartition
) -> Candidate:
    """`directories` and `group` have each partition's directory and its row files."""
    sampler = inventory.sampler
    patterns, samples = {}, []
    for name, paths in group.items():
        directory = directories[name]
        extensions = sorted(group_by_extension(paths))
        patterns[name] = [f"{glob.escape(directory)}/**/*.{extension}" for extension in extensions]
        scan = scan_values(sampler.db, directory, paths[:: len(paths) // SAMPLE_ROWS + 1], "path")
        samples.append(sampler.read_scan(directory, {}, scan))
    paths = [path for each in group.values() for path in each]
    roles = {name: get_role(name) for name in group}
    return Candidate(
        {"folders": patterns}, samples, paths, list(directories.values()), roles=roles, row_count=len(paths)
    )


def _create_directory_candidate(inventory: Inventory, paths_by_directory: Mapping[str, list[str]]) -> Candidate | None:
    directories = {(find_partition_word(posixpath.basename(each)) or "").lower(): each for each in paths_by_directory}
    if len(directories) < len(paths_by_directory):
        directories = {posixpath.basename(each): each for each in paths_by_directory}
    directories = dict(sorted(directories.items(), key=lambda item: ROLES.index(get_role(item[0]))))
    group = {name: select_row_files(paths_by_directory[directory]) for name, directory in directories.items()}
    group = {name: paths for name, paths in group.items() if paths}
    if len(group) < 2:
        return None
    first_paths = next(iter(group.values()))
    extension = first_paths[0].rpartition(".")[2]
    is_media = MEDIA_FILE.search(first_paths[0])
    if (
        not is_media
        and extension in SHARD_EXTENSIONS
        and (len(first_paths) <= MAX_FILES_PER_DIRECTORY or extension == "parquet")
    ):
        first, last = map(inventory.sampler.read, (first_paths[0], first_paths[-1]))
        if first.column_names == last.column_names:
            return create_candidate(inventory, group)
        return None
    if not is_media and (len(first_paths) < MIN_ROW_FILES or "." not in first_paths[0].rpartition("/")[2]):
        return None
    # Beside images/, a subdirectory such as masks/ has one file for each row, and no further rows.
    for name, paths in group.items():
        start = len(directories[name]) + 1
        subdirectories = {path[start:].rpartition("/")[0].partition("/")[0] for path in paths}
        inputs = [each for each in subdirectories if not each.lower().startswith(ANNOTATION_WORDS)]
        if len(inputs) == 1 < len(subdirectories) and inputs[0]:
            directories[name] += f"/{inputs[0]}"
            group[name] = [path for path in paths if path.startswith(f"{directories[name]}/")]
    candidate = create_row_files_candidate(inventory, {name: directories[name] for name in group}, group)
    is_annotation = any(part.lower().startswith(ANNOTATION_WORDS) for part in first_paths[0].split("/")[:-1])
    if is_annotation:
        return replace(candidate, row_count=len(candidate.paths) // 2)
    return replace(candidate, priority=int(bool(is_media)))


def select_row_files(paths: Sequence[str]) -> list[str]:
    """Return the media files if they are a fair share of `paths`, and else the files of the most common extension."""
    paths_by_extension = group_by_extension(paths)
    media = {name: each for name, each in paths_by_extension.items() if MEDIA_FILE.search(each[0])}
    if len(media) > 1:
        media.pop("xml", None)  # Pascal VOC annotations
    if 4 * sum(map(len, media.values())) >= len(paths):
        return [path for each in media.values() for path in each]
    return max(
        paths_by_extension.items(), key=lambda item: (item[0] in SHARD_EXTENSIONS and len(paths) < 20, len(item[1]))
    )[1]


def _merge_folds(folds: Sequence[Candidate], prefix: str, first_number: str) -> Candidate:
    def add_placeholder(pattern: str) -> str:
        return pattern.replace(prefix + first_number, prefix + FOLD_PLACEHOLDER, 1)

    patterns = {name: list(map(add_placeholder, each)) for name, each in folds[0].membership["folders"].items()}
    paths = [path for fold in folds for path in fold.paths]
    arguments = [argument for fold in folds for argument in fold.arguments]
    return replace(folds[0], membership={"folders": patterns}, paths=paths, arguments=arguments)
