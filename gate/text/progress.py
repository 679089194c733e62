"""Counters for long loops. They count only while a display, such as the command line's, has installed a task list."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(eq=False)
class ProgressTask:
    description: str
    total: int
    unit: str  # plural
    completed: int = 0


ACTIVE_TASKS: ContextVar[list[ProgressTask] | None] = ContextVar("active_tasks", default=None)


def track_progress[T](values: Iterable[T], description: str, total: int, unit: str) -> Iterable[T]:
    """Return `values`, of which there are `total`, counted as they are consumed."""
    tasks = ACTIVE_TASKS.get()
    if tasks is None:
        return values
    return _count_values(values, ProgressTask(description, total, unit), tasks)


def _count_values[T](values: Iterable[T], task: ProgressTask, tasks: list[ProgressTask]) -> Iterator[T]:
    tasks.append(task)
    try:
        for value in values:
            yield value
            task.completed += 1
    finally:
        tasks.remove(task)
