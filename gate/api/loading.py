"""`gate.load`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gate.api.checking import AnyPath
from gate.api.errors import translate_errors
from gate.api.report import NotAcceptedError, Report
from gate.api.splits import Partition, Split, Splits
from gate.contract.discover import find_single_contract
from gate.engine.database import Engine
from gate.errors import InputError
from gate.fields.references import get_id_column
from gate.measure.row_arrays import RowArrays
from gate.membership.layout import SplitPartition
from gate.membership.ledger import Ledger
from gate.model.result import Result
from gate.pipeline.contracts import open_file_audit
from gate.pipeline.redaction import redact_audit
from gate.storage.stores.session import use_stores


@translate_errors
def load(path: AnyPath = ".", *, allow_hold: bool = False, stores: AnyPath | None = None) -> Splits:
    """Audit a split, and return the ids and positions that were audited.

    `path` is a contract, or a directory with one. Raises `NotAcceptedError` unless the verdict is ACCEPT or, with
    `allow_hold`, HOLD. Reports such as the README are not read, so their wording never stops a training run.
    """
    file, repository = find_single_contract(Path(path))
    allowed_verdicts = ("ACCEPT", "HOLD") if allow_hold else ("ACCEPT",)
    with use_stores(stores), Engine() as engine, open_file_audit(file, repository, engine) as opened:
        audit, ledger = opened.audit, opened.ledger
        if ledger and not ledger.layout.slots:
            audit = replace(audit, failure=InputError(audit.path, "there is no split yet; `split-gate make` draws one"))
        report = Report(Result((redact_audit(audit),)))
        if ledger is None or audit.verdict not in allowed_verdicts:
            raise NotAcceptedError(report)
        return _read_splits(ledger, report)


def _read_splits(ledger: Ledger, report: Report) -> Splits:
    rows = RowArrays(ledger)
    layout = ledger.layout
    ids = rows.get_ids()
    ledger_positions = rows.get_positions()
    if ledger.lists_each_split and not ledger.contract.source:
        # A row is read once for each split that lists it, so only its rank is meaningful.
        source_row_count = len(ledger_positions)
        positions = np.arange(source_row_count)
    else:
        source_row_count = sum(ledger.source.counts)
        positions = ledger_positions

    def read_partition(slot: SplitPartition) -> Partition:
        query = t"select position from ledger join masks using (mask) where slot = {slot.index}"
        member_positions = ledger.db.fetch_arrays(query)["position"]
        ranks = np.searchsorted(ledger_positions, np.sort(member_positions))
        return Partition(slot.name, slot.role, ids[ranks], positions[ranks])

    folds = tuple(
        Split(name, {slot.name: read_partition(slot) for slot in layout.get_partitions(index)})
        for index, name in enumerate(layout.split_names)
    )
    id_name = get_id_column(ledger.contract) if ledger.source.has_id and ledger.has_unique_ids else None
    return Splits(folds, ids, positions, source_row_count, report, id_name)
