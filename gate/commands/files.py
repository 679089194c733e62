"""Atomic writes, transactions over several files, and edits that preserve a file's encoding."""

import codecs
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from gate.commands.signals import intercept_signals
from gate.contract.text import detect_encoding
from gate.errors import GateError, InputError

BYTE_ORDER_MARK = "\ufeff"
CACHE_DIRECTORIES = {".dvc", ".git"}
DIGEST_FILE_NAME = re.compile(r"[0-9a-f]{30,}(\.dir)?")  # an object in a content-addressed cache


@dataclass
class _UndoLog:
    """Each step is logged before it is taken, so an interruption at any point can be undone."""

    backups: dict[Path, Path | None] = field(default_factory=dict)  # None: the file did not exist
    temporary_files: list[Path] = field(default_factory=list)
    new_directories: list[Path] = field(default_factory=list)

    def create_parents(self, target: Path) -> None:
        for parent in reversed(target.parents):
            if not parent.exists():
                self.new_directories.append(parent)
                parent.mkdir(exist_ok=True)

    def reserve_temporary_file(self, target: Path) -> Path:
        path = target.with_name(f".split-gate-{os.urandom(6).hex()}.tmp")
        self.temporary_files.append(path)
        return path

    def back_up(self, target: Path) -> None:
        if target in self.backups:
            return
        backup = None
        if target.exists():
            backup = self.reserve_temporary_file(target)
            try:
                backup.hardlink_to(target)
            except OSError:  # the file system has no hard links
                shutil.copy2(target, backup)
        self.backups[target] = backup

    def roll_back(self) -> None:
        for target, backup in self.backups.items():
            if backup is None:
                target.unlink(missing_ok=True)
            else:
                backup.replace(target)
        self.remove_temporary_files()
        for directory in reversed(self.new_directories):
            with suppress(OSError):
                directory.rmdir()

    def remove_temporary_files(self) -> None:
        for path in self.temporary_files:
            with suppress(OSError):
                path.unlink()


_active_log: ContextVar[_UndoLog] = ContextVar("active_log")


@contextmanager
def open_transaction() -> Iterator[None]:
    """Undo every `write_atomically` in the block if the block raises or a termination signal arrives.

    A nested transaction is part of the outer one.
    """
    if _active_log.get(None) is not None:
        yield
        return
    log = _UndoLog()
    with intercept_signals() as signals, _active_log.set(log):
        try:
            yield
            signals.is_interruptible = False
            if signals.received:  # the block caught the interruption, so its work may be incomplete
                raise KeyboardInterrupt
        except BaseException:
            signals.is_interruptible = False
            log.roll_back()
            if signals.received:
                raise GateError(f"interrupted by {signals.received.name}; nothing was written") from None
            raise
        log.remove_temporary_files()


def write_atomically(path: Path, data: bytes | Path) -> None:
    """Replace `path` by `data`, which is the content or a file to copy. A reader never sees a partial file.

    A symbolic link is followed. Other hard links to the file keep the old content.
    """
    target = Path(os.path.realpath(path))
    with open_transaction():
        log = _active_log.get()
        try:
            _validate_writable(path, target)
            log.create_parents(target)
            temporary_file = log.reserve_temporary_file(target)
            with temporary_file.open("xb") as stream:
                _copy_data(data, stream)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, temporary_file)
            log.back_up(target)
            temporary_file.replace(target)
        except OSError as error:
            raise InputError(os.path.relpath(path), f"cannot be written: {error.strerror}") from None


def write_output(path: Path, data: bytes | Path) -> None:
    """Write a file named on the command line, which may also be a device, a pipe or a file descriptor."""
    is_descriptor = re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+", path.as_posix())
    if is_descriptor or (path.exists() and not path.is_file()):
        with path.open("ab") as stream:
            _copy_data(data, stream)
    else:
        write_atomically(path, data)


def edit_text(data: bytes, encoding: str | None, display_path: str, edit: Callable[[str], str]) -> bytes:
    """Apply `edit` to the decoded `data`, preserving the encoding, the byte order and the byte-order mark."""
    if encoding is None or encoding == "utf-8":
        encoding = detect_encoding(data)
    if encoding in ("utf-16", "utf-32"):  # these codecs would write this machine's byte order
        encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    with suppress(UnicodeError):
        text = data.decode(encoding)
        if text.encode(encoding) == data:
            mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
            return (mark + edit(text.removeprefix(mark))).encode(encoding)
    raise InputError(display_path, f"it cannot be rewritten as {encoding} without changing other text")


def _validate_writable(path: Path, target: Path) -> None:
    """A rename ignores the permissions of the file that it replaces, so they are checked here."""
    if CACHE_DIRECTORIES.intersection(target.parts) and (target.exists() or path.is_symlink()):
        cause = "belongs to git or DVC"
    elif DIGEST_FILE_NAME.fullmatch(target.name) and (target.exists() or path.is_symlink()):
        cause = "is a cache object"
    elif target.exists() and not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
        cause = "is read-only"
    else:
        return
    subject = f"it links to {os.path.relpath(target)}, which" if path.is_symlink() else "it"
    advice = "replace it with a writable copy (for DVC, run `dvc unprotect`)"
    raise InputError(os.path.relpath(path), f"cannot be written: {subject} {cause}; {advice}")


def _copy_data(data: bytes | Path, stream: BinaryIO) -> None:
    if isinstance(data, bytes):
        stream.write(data)
    else:
        with data.open("rb") as source:
            shutil.copyfileobj(source, stream)
