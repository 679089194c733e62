"""`gate.record_fit` and `gate.record_use`."""

from pathlib import Path
from typing import Any

from gate.api.checking import AnyPath
from gate.api.entries import By
from gate.api.errors import translate_errors
from gate.api.report import Report
from gate.api.row_resolver import RowResolver
from gate.api.splits import Partition
from gate.commands import usage
from gate.contract.discover import find_single_contract
from gate.contract.model import Contract
from gate.contract.read import read_artifact, read_contract
from gate.engine.database import Engine
from gate.membership.ledger import open_ledger
from gate.model.result import Result
from gate.pipeline.contracts import audit_contracts


@translate_errors
def record_fit(
    step: object, on: Any = "train", *, path: AnyPath = ".", split: str | int | None = None, by: By | None = None
) -> Report:
    """Record in the artifact which rows a preprocessing step was fitted on, and return the audit.

    Args:
        step: A name, or the fitted object, whose class gives one. A step that is recorded again is replaced.
        on: A partition's name, or the rows themselves: positions, ids, a mask or a frame.
        path: A contract, or a directory with one.
        split: The fold's name or index, where there are several.
        by: Whether integers are "ids" or "positions", where they could be either.
    """
    file, repository = find_single_contract(Path(path))
    contract = read_contract(file, repository)
    rows: str | list[str]
    if isinstance(on, str):
        rows = on
    elif isinstance(on, Partition):
        rows = on.ids.tolist()
    else:
        rows = _resolve_row_ids(contract, on, by)
    step_name = step if isinstance(step, str) else type(step).__name__
    usage.record_fit(contract, step_name, rows, split=split)
    return Report(Result(tuple(audit_contracts([file], repository))))


@translate_errors
def record_use(purpose: str, *, path: AnyPath = ".", partition: str | None = None, selection: bool = False) -> Report:
    """Record in the artifact that a held-out partition was used, and return the audit.

    Args:
        purpose: The purpose of the use, such as "final evaluation".
        path: A contract, or a directory with one.
        partition: By default, the test set.
        selection: Whether a model or a setting was chosen by the outcome.
    """
    file, repository = find_single_contract(Path(path))
    usage.record_use(read_contract(file, repository), purpose, partition=partition, selection=selection)
    return Report(Result(tuple(audit_contracts([file], repository))))


def _resolve_row_ids(contract: Contract, rows: Any, by: By | None) -> list[str]:
    with Engine() as engine, open_ledger(contract, read_artifact(contract), engine) as ledger:
        resolver = RowResolver(ledger, by)
        (ranks,) = resolver.resolve_ranks({(0, "on"): rows}).values()
        return list(resolver.rows.get_ids()[ranks])
