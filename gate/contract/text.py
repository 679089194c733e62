"""Bytes to text, for every document that people write."""

import json
from pathlib import Path

from gate.errors import InputError

LFS_POINTER = b"version https://git-lfs"


def detect_encoding(start: bytes) -> str:
    """Return the Unicode encoding that the first bytes of a file indicate; UTF-8 by default."""
    return json.detect_encoding(start)


def read_text(path: Path, display_path: str, max_bytes: int) -> str:
    """Return the whole file, without its byte-order mark and with its line ends as saved."""
    if path.stat().st_size > max_bytes:
        raise InputError(display_path, f"the file is larger than the limit of {max_bytes >> 20:,} MiB")
    data = path.read_bytes()
    reject_lfs_pointer(data, display_path)
    try:
        return data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(display_path, "this is not UTF-8 text; save the file as UTF-8", line) from None


def reject_lfs_pointer(start: bytes, display_path: str) -> None:
    if start.startswith(LFS_POINTER):
        raise InputError(display_path, "this is a Git LFS pointer, not the data; run `git lfs pull`")
