"""The option `--stores`, which every command that reads data has."""

from pathlib import Path

import click

from gate.storage.stores.session import STORES_VARIABLE, use_stores


def _open_session(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    context.with_resource(use_stores(path))


STORES_OPTION = click.Option(
    ["--stores"],
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    expose_value=False,
    callback=_open_session,
    help=f"The YAML file that defines the stores (default: {STORES_VARIABLE}).",
)
