"""`gate.record`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gate.api.checking import AnyPath
from gate.api.entries import By, PartitionEntries, SplitTuples, normalize_splits
from gate.api.errors import translate_errors
from gate.api.report import Report
from gate.api.row_resolver import RowResolver
from gate.api.splitter import build_splitter_record, complete_splitter_record
from gate.api.tables import build_membership_lists
from gate.commands.make import is_stored, validate_replacement, write_split
from gate.commands.record import ReasonRequiredError, record_split
from gate.contract.artifact import Json
from gate.contract.discover import find_single_contract
from gate.contract.model import DEFAULT_ROLES, Contract
from gate.contract.read import read_artifact, read_contract
from gate.contract.splitter import parse_recorded_stages
from gate.engine.database import Engine
from gate.errors import GateError, InputError
from gate.membership.ledger import open_ledger
from gate.membership.writing import resolve_source_contract
from gate.model.result import Result
from gate.pipeline.contracts import audit_contracts
from gate.solve.splitters import get_library_versions


@translate_errors
def record(
    path: AnyPath = ".",
    splits: Mapping[str, Any] | SplitTuples | None = None,
    *,
    train: Any = None,
    validation: Any = None,
    test: Any = None,
    splitter: object = None,
    ids: Any = None,
    by: By | None = None,
    reason: str | None = None,
    **partitions: Any,
) -> Report:
    """Store a split where the contract names it, write its artifact, and return the audit.

    Args:
        path: A contract, or a directory with one.
        splits: What `splitter.split(...)` yields, or a mapping from partition to rows.
        train, validation, test, partitions: The rows of one partition: positions, ids, a mask or a frame. With none
            of these and no `splits`, the membership is recorded as it stands.
        splitter: The scikit-learn object that drew it; two for a split in two stages; or a mapping like the
            contract's, such as `{"name": "train_test_split", "test_size": 0.2, "random_state": 0}`.
        ids: The id of each row that the splitter saw, where those are not the source's rows in its order.
            Positions then count among these.
        by: Whether integers are "ids" or "positions", where they could be either.
        reason: Why an existing split is replaced. Recording the same split again needs none.

    Raises:
        GateError: Nothing was written, and the message says why. A split that breaks its contract is still recorded,
            and the report says HOLD.
    """
    file, repository = find_single_contract(Path(path))
    contract = read_contract(file, repository)
    declared_names = list(contract.list_declared_partitions())
    for name in partitions.keys() - DEFAULT_ROLES.keys() - set(declared_names):
        raise GateError(f"gate.record takes no argument {name!r}, and the contract has no such partition")
    named_partitions = {"train": train, "validation": validation, "test": test, **partitions}
    all_splits = normalize_splits(splits, named_partitions)
    splitter_settings = build_splitter_record(splitter, contract) if splitter is not None else None
    try:
        if all_splits and not contract.source and contract.membership.form == "artifact":
            inline_lists, _ = build_membership_lists(all_splits, by)
            _write_artifact(
                contract, reason, splitter_settings, inline_lists if len(inline_lists) > 1 else inline_lists[0]
            )
        elif all_splits:
            _write_membership(contract, all_splits, splitter_settings, ids, by, reason)
        else:
            _write_artifact(contract, reason, splitter_settings)
    except ReasonRequiredError as error:
        raise ReasonRequiredError(error.path, error.change, 'reason="..."') from None
    return Report(Result(tuple(audit_contracts([file], repository))))


def _write_artifact(
    contract: Contract, reason: str | None, splitter: Json | None, inline_lists: Json | list[Json] | None = None
) -> None:
    environment = get_library_versions(parse_recorded_stages(splitter)) if splitter else None
    record_split(contract, reason=reason, splitter=splitter, membership=inline_lists, environment=environment)


def _write_membership(
    contract: Contract,
    all_splits: list[PartitionEntries],
    splitter: Json | None,
    ids: Any,
    by: By | None,
    reason: str | None,
) -> None:
    source_contract, artifact = resolve_source_contract(contract), read_artifact(contract)
    with Engine() as engine, open_ledger(source_contract, None, engine, source_only=True) as ledger:
        resolver = RowResolver(ledger, by, ids, has_splitter=splitter is not None)
        assignment = resolver.resolve_splits(all_splits, list(contract.list_declared_partitions()))
        if splitter:
            splitter = complete_splitter_record(contract, {**splitter, **resolver.describe_row_order()}, assignment)
        try:
            is_same = contract.stage == "active" and is_stored(contract, artifact, assignment)
        except InputError:  # there is no membership yet, or none that can be read
            is_same = False
        if is_same:
            _write_artifact(contract, reason, splitter)
        else:
            validate_replacement(source_contract, reason)
            write_split(contract, assignment, reason=reason, splitter=splitter)
