"""Encode a new split in the contract's membership form, after verifying that writing it would lose no data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gate.commands.make_column import encode_with_column
from gate.commands.make_existing import validate_replaceable
from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.formats.files import list_table_files
from gate.formats.registry import encode_documents, validate_writable
from gate.measure.row_arrays import RowArrays
from gate.membership.forms.registry import get_form
from gate.membership.writing import ColumnValues, NewSplit
from gate.membership.writing import PartitionIndices as PartitionIndices


@dataclass(frozen=True)
class Assignment:
    rows: RowArrays
    names: Sequence[str]  # of the partitions, by index
    splits: Sequence[PartitionIndices]


def encode_membership(contract: Contract, assignment: Assignment) -> tuple[dict[str, bytes], Json | list[Json] | None]:
    """Return the new content of each file by name, and the lists to store in the artifact."""
    ledger = assignment.rows.ledger
    split = NewSplit(contract, ledger, assignment.names, assignment.splits)
    output = get_form(contract).write(split)
    if output.source_column is not None:
        return _encode_source_files(split, output.source_column), None
    known_entries: set[str] = set()
    if any(file.path.exists() for file, _ in output.documents):
        for values in split.entries.values():
            known_entries.update(map(str, values.tolist()))
    for file, document in output.documents:
        validate_writable(file, document)
        validate_replaceable(contract, ledger, file, document, known_entries)
    return encode_documents(ledger.db, output.documents), output.artifact_lists


def _encode_source_files(split: NewSplit, values: ColumnValues) -> dict[str, bytes]:
    contract, ledger = split.contract, split.ledger
    assert contract.membership.column is not None
    files = list_table_files(contract.paths, contract.source)
    values_by_file = np.split(values, np.cumsum(ledger.source.counts)[:-1])
    return {
        file.name: encode_with_column(ledger, file, contract.membership.column, file_values.tolist())
        for file, file_values in zip(files, values_by_file, strict=True)
    }
