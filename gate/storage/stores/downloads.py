"""The temporary directory of one run's downloads, and their progress."""

import errno
import itertools
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from gate.storage.stores.errors import StoreError

FIRST_REPORT_SECONDS = 2.0
REPORT_INTERVAL_SECONDS = 10.0


def format_size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB"


class Downloads:
    def __init__(self, report_progress: Callable[[str], None]) -> None:
        self._report_progress = report_progress
        self._numbers = itertools.count()
        self.close: Callable[[], object] = lambda: None

    @cached_property
    def _directory(self) -> Path:
        directory = Path(tempfile.mkdtemp(prefix="split-gate-")).resolve()
        self.close = weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        return directory

    def allocate_path(self) -> Path:
        """Return an unused path. A name from a store never becomes a local file name."""
        return self._directory / f"download_{next(self._numbers)}"

    @contextmanager
    def track_progress(self, display_path: str, total_bytes: int | None) -> Iterator[Callable[[int], None]]:
        """Yield a thread-safe function that counts received bytes, and report that count periodically."""
        no_space = "the temporary directory has no room for the download; set TMPDIR to a larger disk"
        if total_bytes and total_bytes > shutil.disk_usage(self._directory).free:
            raise StoreError(display_path, f"{no_space} ({format_size(total_bytes)} needed)")
        received_bytes = 0
        lock = threading.Lock()
        is_finished = threading.Event()

        def add_bytes(byte_count: int) -> None:
            nonlocal received_bytes
            with lock:
                received_bytes += byte_count

        def report_periodically() -> None:
            delay = FIRST_REPORT_SECONDS
            while not is_finished.wait(delay):
                total = f" of {format_size(total_bytes)}" if total_bytes else ""
                self._report_progress(f"Downloading {display_path}: {format_size(received_bytes)}{total}")
                delay = REPORT_INTERVAL_SECONDS

        reporter = threading.Thread(target=report_periodically, daemon=True)
        reporter.start()
        try:
            yield add_bytes
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise StoreError(display_path, no_space) from None
            raise
        finally:
            is_finished.set()
            reporter.join()
