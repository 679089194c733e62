"""The `split-gate` command. Each subcommand is imported only when it runs."""

import gc
import importlib
import io
import signal
import sys
from typing import Any

import click

import gate
from gate.commands.signals import intercept_signals
from gate.errors import as_gate_error
lazy from gate.cli.output import print_error
lazy from gate.cli.stores import STORES_OPTION

COMMANDS = ("check", "init", "record", "plan", "make", "card", "protect")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"gate.cli.{cmd_name}").command
        if cmd_name != "protect" and STORES_OPTION not in command.params:
            command.params.append(STORES_OPTION)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError:
            raise
        except Exception as error:
            print_error(str(as_gate_error(error, "split-gate")))
            ctx.exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(gate.__version__, prog_name="split-gate")
def cli() -> None:
    """Audit a machine-learning data split against its contract.

    Exit codes: 0 ACCEPT, 1 HOLD (the split or a report contradicts the contract), 2 ERROR (could not audit).
    """


def main() -> None:
    gc.disable()  # a run is short and makes few cycles; collecting during imports costs a tenth of a small audit
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # click would exit with 1, which means HOLD
    try:
        with intercept_signals():  # so that temporary directories are removed
            cli()
    finally:
        gc.freeze()
