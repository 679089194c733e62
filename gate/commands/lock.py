"""An inter-process lock around the read-modify-write of an artifact."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gate.contract.model import Contract
from gate.errors import InputError

POLL_SECONDS = 0.05
MAX_DENIED_ATTEMPTS = 20

_acquired_locks: set[tuple[int, int, Path]] = set()  # process id, thread id, lock file


@contextmanager
def lock_artifact(contract: Contract) -> Iterator[None]:
    """Block until no other process or thread updates the artifact of `contract`. Re-entrant within a thread.

    The lock file is beside the artifact, so that containers and hosts that share the directory share the lock. It is
    deleted on release, and the operating system releases the lock of a process that dies.
    """
    artifact_path = Path(os.path.realpath(contract.paths.locate(contract.artifact_name)))
    lock_path = artifact_path.with_name(f".{artifact_path.name}.lock")
    key = (os.getpid(), threading.get_ident(), lock_path)
    # In a read-only directory there is no update to lose, and an unchanged split must still be recordable.
    if key in _acquired_locks or not os.access(lock_path.parent, os.W_OK):
        yield
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock_file(lock_path))
        except OSError as error:
            path = contract.paths.format_path(contract.artifact_name)
            raise InputError(path, f"cannot be locked with {lock_path.name}: {error.strerror}") from None
        _acquired_locks.add(key)
        stack.callback(_acquired_locks.discard, key)
        yield


if sys.platform == "win32":

    @contextmanager
    def _lock_file(path: Path) -> Iterator[None]:
        """The file's existence is the lock: with O_TEMPORARY, Windows deletes it when its handle is closed."""
        denied_count = 0
        while True:
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
                break
            except FileExistsError:
                denied_count = 0
            except PermissionError:  # also raised while the deletion is pending
                denied_count += 1
                if denied_count > MAX_DENIED_ATTEMPTS:
                    raise
            time.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            os.close(descriptor)

else:
    import fcntl

    @contextmanager
    def _lock_file(path: Path) -> Iterator[None]:
        """The previous holder unlinks the file, so a lock counts only if `path` still names the locked inode."""
        while True:
            descriptor = _open_lock_file(path)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                if _is_linked(descriptor, path):
                    try:
                        yield
                    finally:
                        with suppress(OSError):
                            path.unlink()
                    return
            finally:
                os.close(descriptor)

    def _open_lock_file(path: Path) -> int:
        """NFS needs write access to lock. Another user's lock file may grant only read access."""
        flags = os.O_CREAT | os.O_NOFOLLOW
        try:
            return os.open(path, flags | os.O_RDWR, 0o666)
        except PermissionError:
            return os.open(path, flags | os.O_RDONLY, 0o666)

    def _is_linked(descriptor: int, path: Path) -> bool:
        try:
            return os.path.samestat(os.fstat(descriptor), path.stat())
        except FileNotFoundError:
            return False
