"""The current step on a terminal, with a bar for each counted loop, once the work has taken QUIET_SECONDS."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gate.text.progress import ACTIVE_TASKS, ProgressTask
lazy from gate.cli.progress_display import display_progress

QUIET_SECONDS = 0.7


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yield the function that names the current step."""
    steps = ["starting"]
    if not sys.stderr.isatty():
        yield steps.append
        return
    tasks: list[ProgressTask] = []
    is_done = threading.Event()

    def display_after_delay() -> None:
        if not is_done.wait(QUIET_SECONDS):
            display_progress(steps, tasks, is_done)

    thread = threading.Thread(target=display_after_delay, daemon=True)
    thread.start()
    try:
        with ACTIVE_TASKS.set(tasks):
            yield steps.append
    finally:
        is_done.set()
        thread.join()
