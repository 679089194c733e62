"""`split-gate plan`."""

from pathlib import Path

import click

from gate.cli.output import detect_screen
from gate.cli.progress import show_progress
from gate.contract.discover import find_single_contract
from gate.contract.read import read_contract
from gate.model.result import EXIT_CODES
lazy from gate.commands.plan import plan_split
lazy from gate.render.plan import render_plan


@click.command("plan")
@click.argument("contract_path", metavar="[CONTRACT]", default=".", type=click.Path(path_type=Path))
@click.pass_context
def command(context: click.Context, contract_path: Path) -> None:
    """Is the contract feasible, and what row shares can it give?

    Shows no candidate membership and no seed. Exits with 1 unless the contract is feasible.
    """
    contract = read_contract(*find_single_contract(contract_path))
    with show_progress() as progress:
        audit, spreads, classes = plan_split(contract, progress)
    click.echo(render_plan(audit, spreads, classes, detect_screen()), nl=False, color=True)
    context.exit(EXIT_CODES[audit.verdict])
