"""Draws progress with rich, which a short run never imports."""

import threading

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TaskID, TextColumn, TimeRemainingColumn
from rich.spinner import Spinner
from rich.text import Text

from gate.render.escape import escape_terminal
from gate.text.progress import ProgressTask

REFRESH_SECONDS = 0.1


class RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        text = f"{task.completed:,.0f} / {task.total:,.0f} {task.fields['unit']}"
        if task.speed:
            text += f", {task.speed:,.0f}/s,"
        return Text(text)


def display_progress(steps: list[str], tasks: list[ProgressTask], is_done: threading.Event) -> None:
    """Draw the last of `steps` and all `tasks`, which another thread changes, until `is_done`. Then erase them."""
    console = Console(stderr=True)
    spinner = Spinner("dots")
    columns = TextColumn("  {task.description}"), BarColumn(20), RateColumn(), TimeRemainingColumn(compact=True), "left"
    bars = Progress(*columns, console=console)
    task_ids: dict[ProgressTask, TaskID] = {}
    with Live(Group(spinner, bars), console=console, transient=True, auto_refresh=False) as live:
        while not is_done.is_set():
            spinner.update(text=Text(escape_terminal(steps[-1])))
            active_tasks = tasks.copy()
            for task in task_ids.keys() - active_tasks:
                bars.remove_task(task_ids.pop(task))
            for task in active_tasks:
                if task not in task_ids:
                    task_ids[task] = bars.add_task(task.description, True, task.total, task.completed, unit=task.unit)
                bars.update(task_ids[task], completed=task.completed)
            live.refresh()
            is_done.wait(REFRESH_SECONDS)
