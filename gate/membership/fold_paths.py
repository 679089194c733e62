"""`{fold}` in a path: one split for each value that it takes in the names of existing files."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from gate.contract.model import FOLD_PLACEHOLDER, Contract
from gate.contract.paths import get_natural_sort_key
from gate.errors import InputError
from gate.membership.layout import validate_partition_count

type NamesByFold = Mapping[str, list[str]]


def group_by_fold(contract: Contract, pattern: str, names: Iterable[str]) -> NamesByFold:
    """Group `names` by the value of `{fold}`. A name is left out if it has two values, as `fold_1/train_2.csv` has."""
    directory = contract.paths.directory
    relative_pattern = Path(os.path.relpath(directory / pattern, directory)).as_posix()
    expression = glob.translate(relative_pattern, recursive=True, include_hidden=True, seps="/")
    placeholder = re.escape(FOLD_PLACEHOLDER)
    expression = expression.replace(placeholder, "(?P<fold>[^/]+?)", 1).replace(placeholder, "(?P=fold)")
    names_by_fold = defaultdict(list)
    for match in filter(None, map(re.compile(expression).match, names)):
        names_by_fold[match["fold"]].append(match.string)
    return dict(names_by_fold)


def list_folds(contract: Contract, matches: Mapping[str, NamesByFold]) -> list[str]:
    """Return the values of `{fold}` in natural order. Each pattern in `matches` must have a file for each value."""
    examples = {fold: names[0] for names_by_fold in matches.values() for fold, names in names_by_fold.items()}
    validate_partition_count(contract, len(examples), 1)
    folds = sorted(examples, key=get_natural_sort_key)
    format_path = contract.paths.format_path
    for pattern, names_by_fold in matches.items():
        if not names_by_fold:
            raise InputError(format_path(pattern), f"no file matches this path for any value of {FOLD_PLACEHOLDER}")
        for fold in folds:
            if fold not in names_by_fold:
                cause = f'no such file, but {format_path(examples[fold])} gives {FOLD_PLACEHOLDER} the value "{fold}"'
                raise InputError(format_path(pattern.replace(FOLD_PLACEHOLDER, fold)), cause)
    return folds
