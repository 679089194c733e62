"""Progress bars."""

import os
import pty
import subprocess
import sys

from gate.text.progress import ACTIVE_TASKS, track_progress

# Counts until the test has seen the bar and closes standard input.
PROGRAM = """
import select, sys
from gate.cli import progress
from gate.text.progress import track_progress

progress.QUIET_SECONDS = 0
with progress.show_progress() as report_step:
    report_step("[bold]a.yaml: evaluating")
    for _ in track_progress(range(3000), "Searching", 3000, "rows"):
        if select.select([sys.stdin], [], [], 0.01)[0]:
            break
"""


def test_a_task_counts_consumed_values_and_ends_with_them():
    tasks = []
    with ACTIVE_TASKS.set(tasks):
        assert [(value, tasks[0].completed) for value in track_progress("ab", "", 2, "")] == [("a", 0), ("b", 1)]
    assert tasks == []


def test_a_terminal_shows_the_rate_and_the_time_left():
    controller, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"}
    output = b""
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stdin=subprocess.PIPE, stderr=terminal, env=environment):
        os.close(terminal)
        while b" left" not in output.partition(b"/s, ")[2]:
            output += os.read(controller, 4096)
    os.close(controller)
    assert b"[bold]a.yaml: evaluating" in output
    assert b" / 3,000 rows, " in output


def test_a_pipe_gets_nothing():
    assert subprocess.run([sys.executable, "-c", PROGRAM], input=b"", capture_output=True, check=True).stderr == b""
