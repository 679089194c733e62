"""`folders`: each file under a partition's directories or globs is an entry, with the column `path`."""

from collections.abc import Mapping

from gate.contract.model import convert_to_directory_glob, convert_to_glob
from gate.errors import InputError
from gate.formats.scan import scan_values
from gate.membership.directory_listing import compute_listing_digest, find_ignored_files
from gate.membership.fold_paths import group_by_fold, list_folds
from gate.membership.forms.form import (
    EntryList,
    MembershipForm,
    ReadRequest,
    StoredMembership,
    normalize_partition_name,
)
from gate.membership.inputs import Inputs
from gate.membership.layout import format_fold_name
lazy from gate.membership.detection.folders import detect_directories
lazy from gate.membership.writing import MembershipOutput, NewSplit, create_moved_files_error


def read_directories(request: ReadRequest) -> StoredMembership:
    inputs = request.inputs
    contract = inputs.contract
    digests = request.artifact.digests if request.artifact else {}
    matches = {}
    for path in contract.membership.list_fold_paths():
        pattern = convert_to_directory_glob(path)
        matches[path] = group_by_fold(contract, pattern, _list_files(inputs, convert_to_glob(pattern), digests))
    folds = list_folds(contract, matches)

    lists = []

    def add_list(partition: str, path: str, names: list[str], splits: list[int] | None) -> None:
        scan = scan_values(inputs.db, contract.paths.format_path(path), list(dict.fromkeys(names)), "path")
        lists.append(EntryList(scan, normalize_partition_name(partition), splits))

    for partition, tables in contract.membership.files.items():
        if shared_paths := [table.path for table in tables if table.path not in matches]:
            names = [name for path in shared_paths for name in _list_files(inputs, path, digests)]
            add_list(partition, shared_paths[0], names, None)
        if fold_paths := [table.path for table in tables if table.path in matches]:
            for split, fold in enumerate(folds):
                names = [name for path in fold_paths for name in matches[path][fold]]
                add_list(partition, fold_paths[0], names, [split])
    split_names: list[str | None] = list(map(format_fold_name, folds))
    return StoredMembership(lists, split_names or [None])


def _list_files(inputs: Inputs, pattern: str, recorded_digests: Mapping[str, str]) -> list[str]:
    """Return the files that `pattern` matches, and add their listing to `inputs`."""
    paths = inputs.contract.paths
    names = paths.list_row_files(pattern)
    if not names:
        raise InputError(paths.format_path(pattern), "no file matches this glob or is in this directory")
    recorded_digest = recorded_digests.get(pattern)
    digest = compute_listing_digest(names, recorded_digest)
    # An artifact that lists the ignored files as rows keeps its meaning.
    ignored_names = set() if digest == recorded_digest else find_ignored_files(paths, pattern, names)
    if ignored_names:
        names = [name for name in names if name not in ignored_names]
        digest = compute_listing_digest(names, recorded_digest)
    inputs.add_listing(pattern, names, ignored_names, digest)
    return names


def reject_write(split: NewSplit) -> MembershipOutput:
    raise create_moved_files_error(split.contract)


FORM = MembershipForm("folders", read_directories, reject_write, lambda inventory: detect_directories(inventory))
