"""`split-gate record`."""

from pathlib import Path

import click

from gate.cli.progress import show_progress
from gate.commands.record import record_split
from gate.commands.usage import record_fit, record_use
from gate.contract.discover import find_single_contract
from gate.contract.model import DEFAULT_ROLES, Contract
from gate.contract.read import read_contract
from gate.pipeline.reports import describe_new_bindings
from gate.render.escape import escape_terminal
from gate.text.phrases import format_count


@click.command("record")
@click.argument("contract_path", metavar="[CONTRACT]", default=".", type=click.Path(path_type=Path))
@click.option("--reason", metavar="TEXT", help="Why the recorded split is being replaced.")
@click.option("--fitted", metavar="STEP", help="Note that this preprocessing step was fitted; needs --on.")
@click.option("--test-use", metavar="PURPOSE", help="Note a use of the test set.")
@click.option("--on", metavar="PARTITION|FILE", help="The partition that was fitted on or used, or a file of ids.")
@click.option("--split", metavar="NAME", help="The split or fold that the step was fitted for.")
@click.option("--selection", is_flag=True, help="A model or setting was chosen by this use.")
def command(
    contract_path: Path,
    reason: str | None,
    fitted: str | None,
    test_use: str | None,
    on: str | None,
    split: str | None,
    selection: bool,
) -> None:
    """Write or update the artifact: what the split is now, or what was done with it."""
    issues = {
        "Give only one of --reason, --fitted and --test-use.": [reason, fitted, test_use].count(None) < 2,
        "--fitted needs --on.": fitted is not None and on is None,
        "--on needs --fitted or --test-use.": on is not None and fitted is None and test_use is None,
        "--split needs --fitted.": split is not None and fitted is None,
        "--selection needs --test-use.": selection and test_use is None,
    }
    if message := next((message for message, applies in issues.items() if applies), None):
        raise click.UsageError(message)
    contract = read_contract(*find_single_contract(contract_path))
    if fitted is not None and on is not None:
        partition_names = {*DEFAULT_ROLES, *map(str.casefold, contract.list_declared_partitions())}
        is_file = on.casefold() not in partition_names and Path(on).is_file()
        artifact = record_fit(contract, fitted, Path(on) if is_file else on, split=split)
        click.echo(escape_terminal(f"Recorded in {artifact.path} that {fitted} was fitted on {on}."))
    elif test_use is not None:
        artifact = record_use(contract, test_use, partition=on, selection=selection)
        click.echo(escape_terminal(f"Recorded in {artifact.path} a use of {artifact.test_uses[-1]['partition']}."))
    else:
        _run_record(contract, reason)


def _run_record(contract: Contract, reason: str | None) -> None:
    with show_progress() as progress:
        recorded = record_split(contract, reason=reason, progress=progress)
    artifact, previous = recorded.artifact, recorded.previous
    rows = format_count((artifact.observed or {})["rows"], contract.row_noun)
    if recorded.is_conflict_repaired:
        click.echo(escape_terminal(f"Repaired the merge conflict in {artifact.path}, keeping both sides' logs."))
    elif artifact == previous:
        click.echo(escape_terminal(f"{artifact.path} is up to date: split {artifact.id}, {rows}."))
        return
    replaced = f", replacing {artifact.supersedes[-1]['id']}" if recorded.is_replacement else ""
    click.echo(escape_terminal(f"Recorded split {artifact.id} ({rows}) in {artifact.path}{replaced}."))
    if previous and previous.splitter and not artifact.splitter:
        click.echo("The earlier splitter did not draw this split; it is kept under `supersedes`.")
    elif artifact.splitter and artifact.splitter.get("is_edited"):
        click.echo("The rows have changed since the splitter drew them, so `replay` no longer runs.")
    if bindings := describe_new_bindings(artifact.claims, previous.claims if previous else []):
        click.echo(f"Bound {format_count(len(bindings), 'number')} in the reports to the split:")
        for binding in bindings:
            click.echo(escape_terminal(f"  {binding}"))
    click.echo("Commit it with the data; `split-gate check` audits it.")
