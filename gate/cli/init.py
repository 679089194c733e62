"""`split-gate init`."""

import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gate.cli.output import detect_screen, print_result
from gate.cli.progress import show_progress
from gate.contract.discover import find_repository_paths
from gate.contract.tables import parse_tables
from gate.errors import GateError
from gate.model.result import EXIT_CODES
from gate.render import FORMATS
lazy from gate.cli.init_output import format_question, format_summary
lazy from gate.commands.init.draft import Draft, open_draft
lazy from gate.commands.init.install import create_empty_contract, install_draft, preview_draft
lazy from gate.commands.init.options import InitOptions
lazy from gate.github.workflows import build_workflow_files

TABLE_FORMATS = ("csv", "tsv", "list", "parquet", "json", "jsonl", "xlsx", "npy", "arrow", "fasta", "conll", "coco")
ANSWERS = {"yes": True, "y": True, "no": False, "n": False, "later": None}


def _validate_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"\w[\w.-]*", name):
        raise click.BadParameter("use letters, digits, dots, hyphens and underscores")
    return name


def _validate_encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return name and parse_tables({"path": "", "encoding": name})[0].encoding
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("init")
@click.argument("paths", nargs=-1, metavar="[FILE]...")
@click.option("--dry-run", is_flag=True, help="Print the contract and the audit, and write nothing.")
@click.option("--id", metavar="FIELD", help="What identifies a row.")
@click.option("--group", "groups", metavar="[NOUN=]FIELD", multiple=True, help="What must stay in one partition.")
@click.option("--label", metavar="FIELD", help="The class or target.")
@click.option("--time", metavar="FIELD", help="When each row was observed.")
@click.option("--source", metavar="FILE", help="The table of all rows.")
@click.option("--split", metavar="COLUMN", help="The column that names each row's partition.")
@click.option("--fold", metavar="COLUMN", help="The column that gives each row's fold.")
@click.option("--columns", metavar="A,B", default="", help="Names for the columns of files with no header.")
@click.option("--encoding", callback=_validate_encoding, help="Of text that is not Unicode, such as cp1252.")
@click.option("--table-format", type=click.Choice(TABLE_FORMATS), help="The files' format. Default: detected.")
@click.option("--format", "output_format", type=click.Choice(FORMATS), default="text", help="How to print the audit.")
@click.option("--name", callback=_validate_name, help="Write NAME.split-contract.yaml, for one split among several.")
@click.option("--forks/--no-forks", default=True, help="Whether the workflows also audit pull requests from forks.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, even on a terminal.")
def command(*, dry_run: bool, output_format: str, name: str | None, forks: bool, yes: bool, **arguments: Any) -> None:
    """Find a split, draft its contract, artifact and workflow, and audit it.

    FILE is a table, list or directory of the split, or PARTITION=PATH where its name does not say which. Without any,
    the working directory is searched. FIELD is a column, A+B for two, a pattern such as '^(\\w+)_' that extracts the
    value from the id, COLUMN:PATTERN, or none.

    Nothing is overwritten. The exit code is the audit's.
    """
    options = _build_options(arguments)
    repository = find_repository_paths(Path())
    empty_contract = create_empty_contract(repository, name, must_be_new=not dry_run)
    can_ask = not yes and not dry_run and output_format == "text" and sys.stdin.isatty() and sys.stdout.isatty()
    with ExitStack() as stack:
        with show_progress() as progress:
            draft = stack.enter_context(open_draft(empty_contract, options, progress))
        if can_ask and (answers := _ask_isolation(draft)):
            stack.close()
            with show_progress() as progress:
                draft = stack.enter_context(
                    open_draft(empty_contract, replace(options, isolation_answers=answers), progress)
                )
        if dry_run:
            outcome = preview_draft(draft, repository)
        else:
            outcome = install_draft(draft, repository, build_workflow_files(forks=forks))
    if output_format == "text":
        click.echo(format_summary(draft, outcome, detect_screen()), nl=False, color=True)
    else:
        click.echo(format_summary(draft, outcome, replace(detect_screen(), colour=False)), nl=False, err=True)
        print_result(outcome.result, output_format)
    raise click.exceptions.Exit(EXIT_CODES[outcome.result.verdict])


def _build_options(arguments: dict[str, Any]) -> InitOptions:
    if arguments["split"] and arguments["fold"]:
        raise click.UsageError("give --split or --fold, not both")
    reader_options = {
        "columns": [name.strip() for name in arguments.pop("columns").split(",") if name.strip()],
        "encoding": arguments.pop("encoding"),
        "format": arguments.pop("table_format"),
    }
    return InitOptions(**arguments, reader_options={name: value for name, value in reader_options.items() if value})


def _ask_isolation(draft: Draft) -> dict[str, bool]:
    """Return, by level, whether each group must stay in one partition."""
    answers = {}
    for level in draft.contract.levels:
        if question := format_question(draft, level, detect_screen()):
            try:
                choice = click.Choice(list(ANSWERS), case_sensitive=False)
                answer = ANSWERS[click.prompt(question, default="later", type=choice, show_choices=False)]
            except click.Abort:
                raise GateError("stopped; nothing was written") from None
            click.echo()
            if answer is not None:
                answers[level.name] = answer
    return answers
