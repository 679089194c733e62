"""`split-gate make`."""

from pathlib import Path

import click

from gate.cli.output import print_result
from gate.cli.progress import show_progress
from gate.contract.discover import find_single_contract
from gate.contract.read import read_contract
from gate.contract.splitter import format_stages, parse_recorded_stages
from gate.model.result import Audit, Result
from gate.pipeline.contracts import check_paths
from gate.render.escape import escape_terminal
from gate.text.phrases import format_count, join_words
lazy from gate.commands.make import make_split


@click.command("make")
@click.argument("contract_path", metavar="[CONTRACT]", default=".", type=click.Path(path_type=Path))
@click.option("--reason", metavar="TEXT", help="Why the existing split is being replaced.")
@click.option("--extend", is_flag=True, help="Keep every existing assignment, and assign only the new rows.")
@click.pass_context
def command(context: click.Context, contract_path: Path, reason: str | None, extend: bool) -> None:
    """Draw the split by the contract's splitter, once, and record it.

    Exits with 0 once the split is written, and with 1 if the contract is infeasible.
    """
    file, repository = find_single_contract(contract_path)
    contract = read_contract(file, repository)
    with show_progress() as progress:
        outcome = make_split(contract, reason, progress, extend=extend)
    if isinstance(outcome, Audit):
        print_result(Result((outcome,)))
        click.echo("Nothing was drawn or written.", err=True)
        context.exit(1)
    assert outcome.artifact.splitter
    splitter = format_stages(parse_recorded_stages(outcome.artifact.splitter))
    if extend:
        rows = format_count(outcome.added_row_count, contract.row_noun)
        click.echo(escape_terminal(f"Added {rows} by {splitter}; every other row stays where it was."))
    else:
        click.echo(escape_terminal(f"Drew split {outcome.artifact.id} by {splitter}."))
    click.echo(escape_terminal(f"Wrote {join_words(outcome.written)}."))
    if contract.stage == "planned":
        click.echo(escape_terminal(f"Changed `stage: planned` to `stage: active` in {contract.path}."))
    click.echo()
    with show_progress() as progress:
        result = check_paths([file], progress=progress)
    print_result(result)
