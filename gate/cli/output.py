"""Print a result."""

import os
import shutil
import sys
from pathlib import Path

import click

from gate.model.result import Result
from gate.render import render
from gate.render.escape import escape_terminal
from gate.render.terminal_formatter import TerminalFormatter


def detect_screen() -> TerminalFormatter:
    if not sys.stdout.isatty():
        return TerminalFormatter(False, None)
    has_color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return TerminalFormatter(has_color, shutil.get_terminal_size().columns)


def print_result(result: Result, format: str = "text", output: Path | None = None) -> None:
    """Print `result`, or only its verdict if it has been written to `output`."""
    if output is None:
        screen = detect_screen()
        click.echo(render(result, format, colour=screen.colour, width=screen.width), nl=False, color=True)
    else:
        click.echo(f"{result.verdict}: wrote {escape_terminal(str(output))}", err=True)
    # If a program reads the result, the user still needs to see the errors.
    if output or format != "text" or not sys.stdout.isatty():
        for audit in result.audits:
            if audit.error:
                print_error(audit.error)


def print_error(message: str) -> None:
    for line in message.split("\n"):
        click.echo(f"ERROR: {escape_terminal(line)}", err=True)
