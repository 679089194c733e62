"""`split-gate check`."""

from collections.abc import Sequence
from pathlib import Path

import click

from gate.cli.output import print_result
from gate.cli.progress import show_progress
from gate.model.result import EXIT_CODES, Result
from gate.pipeline.contracts import Export, check_paths
from gate.render import FORMATS, render
from gate.render.escape import escape_terminal
lazy from gate.cluster.audit import connect_cluster
lazy from gate.commands.csv_exports import LedgerExport, ViolationExport
lazy from gate.commands.files import open_transaction, write_output
lazy from gate.commands.fix import apply_fixes
lazy from gate.commands.protection import RowFileGuard, validate_output_paths
lazy from gate.history import check_against

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option(
    "--format", "format_", type=click.Choice(FORMATS), default="text", show_default=True, help="How to print."
)
@click.option("--output", type=FILE, help="Write the result to this file instead of printing it.")
@click.option("--base", metavar="REF", help="Also compare with this git commit or branch (the history rules).")
@click.option("--ledger", type=FILE, help="Write a CSV with each row's id, groups and partition.")
@click.option("--violations", type=FILE, help="Write a CSV with every violating row of every rule.")
@click.option("--fix", is_flag=True, help="Repair wrong numbers in reports, then check again.")
@click.option("--engine", metavar="sc://HOST:PORT", help="Run the row-level work on this Spark Connect server.")
def command(
    paths: tuple[Path, ...],
    format_: str,
    output: Path | None,
    base: str | None,
    ledger: Path | None,
    violations: Path | None,
    fix: bool,
    engine: str | None,
) -> None:
    """Audit the contracts named, or all under a directory (default: here)."""
    paths = paths or (Path(),)
    if engine is not None and (base or ledger or violations):
        raise click.UsageError(
            "--engine excludes --base, --ledger and --violations, which need the rows on this machine"
        )
    output_paths = _list_output_paths({"--ledger": ledger, "--violations": violations, "--output": output})
    if not output_paths and not fix:
        result = _run_audit(paths, base, engine)
    else:
        guard, ledger_export, violation_export = RowFileGuard(output_paths), LedgerExport(), ViolationExport()
        exports: list[Export] = [guard]
        if ledger:
            exports.append(ledger_export)
        if violations:
            exports.append(violation_export)
        with open_transaction():
            result = _run_audit(paths, base, engine, exports)
            guard.validate()
            validate_output_paths(output_paths, result)
            fixed_reports = apply_fixes(result) if fix else []
            if fixed_reports:
                result = _run_audit(paths, base, engine)
            if ledger:
                ledger_export.write(ledger)
            if violations:
                violation_export.write(violations, result)
            if output:
                write_output(output, render(result, format_).encode(errors="backslashreplace"))
        for report in fixed_reports:
            click.echo(f"Fixed {escape_terminal(report)}", err=True)
    print_result(result, format_, output)
    raise click.exceptions.Exit(EXIT_CODES[result.verdict])


def _list_output_paths(paths_by_option: dict[str, Path | None]) -> list[Path]:
    options_by_file: dict[Path, str] = {}
    paths = []
    for option, path in paths_by_option.items():
        if path is None:
            continue
        first_option = options_by_file.setdefault(path.resolve(), option)
        if first_option != option:
            raise click.UsageError(f"{first_option} and {option} name the same file")
        paths.append(path)
    return paths


def _run_audit(paths: Sequence[Path], base: str | None, engine: str | None, exports: Sequence[Export] = ()) -> Result:
    with show_progress() as progress:
        if engine is not None:
            with connect_cluster(engine) as auditor:
                return check_paths(paths, progress=progress, auditor=auditor)
        if base is None:
            return check_paths(paths, exports=exports, progress=progress)
        return check_against(paths, base, progress, exports)
