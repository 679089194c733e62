"""`split-gate card`."""

from pathlib import Path

import click

from gate.cli.progress import show_progress
from gate.commands.card import audit_for_card, write_card
from gate.contract.discover import find_single_contract
from gate.contract.read import read_contract
from gate.render.card import render_marked_card
from gate.render.escape import escape_terminal


@click.command("card")
@click.argument("contract_path", metavar="[CONTRACT]", default=".", type=click.Path(path_type=Path))
@click.option(
    "--into",
    "report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Refresh the card in this Markdown file, or add it at the end.",
)
def command(contract_path: Path, report: Path | None) -> None:
    """Print the split's documentation as Markdown, or keep it in a report."""
    contract = read_contract(*find_single_contract(contract_path))
    with show_progress() as progress:
        audit = audit_for_card(contract, progress)
    if report is None:
        click.echo(render_marked_card(audit), nl=False)
    else:
        click.echo("\n".join(map(escape_terminal, write_card(audit, report))))
    if audit.has_errors:
        click.echo("Warning: this split is held; `split-gate check` says why.", err=True)
