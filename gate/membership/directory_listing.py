"""The files of a `folders` partition, listed so that a working copy and a fresh clone give the same result."""

import hashlib
import os
import subprocess
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from gate.contract.paths import PathResolver, get_natural_sort_key, is_glob


def compute_listing_digest(names: Sequence[str], recorded_digest: str | None = None) -> str:
    """Hash `names` in NFC. Return `recorded_digest` if it is the digest of the same names in another normal form."""
    if all(map(str.isascii, names)):
        return _hash_names(names)
    composed, decomposed = (
        _hash_names(sorted((unicodedata.normalize(form, name) for name in names), key=get_natural_sort_key))
        for form in ("NFC", "NFD")
    )
    if recorded_digest and recorded_digest in (decomposed, _hash_names(names)):
        return recorded_digest
    return composed


def _hash_names(names: Sequence[str]) -> str:
    return hashlib.sha256("".join(f"{name}\n" for name in names).encode(errors="replace")).hexdigest()


def find_ignored_files(paths: PathResolver, pattern: str, names: Sequence[str]) -> set[str]:
    """Return the `names` that git ignores, and that a clone therefore lacks.

    Where most of them are ignored, the data set itself is stored outside git, and the result is empty.
    """
    if not (paths.root / ".git").exists():
        return set()
    prefix = Path(*takewhile(lambda part: not is_glob(part), Path(pattern).parts))
    command = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "-z"]
    command += ["--others", "--ignored", "--exclude-standard", "--", str(prefix)]
    try:
        process = subprocess.run(command, cwd=paths.directory, capture_output=True, check=False)
    except FileNotFoundError:  # git is not installed
        return set()
    ignored_paths = set(unicodedata.normalize("NFC", os.fsdecode(process.stdout)).split("\0"))
    ignored = {name for name in names if unicodedata.normalize("NFC", name) in ignored_paths}
    return ignored if 2 * len(ignored) <= len(names) else set()
