"""Log in the artifact what was done with the split: a fitted step, or a use of held-out rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from gate.commands.lock import lock_artifact
from gate.commands.record import record_split, write_artifact
from gate.contract.artifact import Artifact, Json
from gate.contract.model import Contract
from gate.contract.read import read_artifact
from gate.contract.tables import Table
from gate.engine.database import Engine
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.references import list_column_names
from gate.formats import scan_file
from gate.formats.documents import scan_array
from gate.formats.files import File
from gate.measure.fingerprints import PartitionHasher, combine_fingerprints
from gate.measure.usage import find_partitions, find_split, list_test_partitions, load_ids, sample_used_rows
from gate.membership.ledger import Ledger, open_ledger
from gate.pipeline.redaction import redact_artifact
from gate.text.phrases import join_words


def record_fit(
    contract: Contract, step: str, on: str | Path | Sequence[str | int | float], *, split: str | int | None = None
) -> Artifact:
    """Log that `step` was fitted on a partition (a str), on the ids in a file (a Path), or on these ids.

    It replaces what was logged for that step and split. With several splits and no `split`, a partition means that the
    step was fitted again in each, and ids belong to the split whose train they are, or else to all.
    """
    with _open_for_update(contract) as (artifact, ledger):
        step = _require_text(artifact, step, "a step needs a name")
        names = ledger.layout.split_names
        index = None if split is None else find_split(ledger.layout, split, contract.path)
        fits = dict(
            _iter_partition_fits(ledger, on, index) if isinstance(on, str) else _iter_id_fits(ledger, on, index)
        )
        if not all(fits.values()):
            raise InputError(artifact.path, f"there are no rows on which {step} could have been fitted")
        entries: list[Json] = []
        for split_index, ids in fits.items():
            split_name = None if split_index is None else names[split_index]
            entries.append({"step": step, **({"split": split_name} if split_name else {}), "fitted_on": ids})
        scopes = {entry.get("split") for entry in entries}
        kept = [
            old
            for old in artifact.preprocessing
            if old["step"] != step or not (None in scopes or old.get("split") in (None, *scopes))
        ]
        return _save_artifact(contract, replace(artifact, preprocessing=[*kept, *entries]))


def record_use(contract: Contract, purpose: str, *, partition: str | None = None, selection: bool = False) -> Artifact:
    """Append a use of a held-out partition, by default the test set. With `selection`, a choice was made by it."""
    with _open_for_update(contract) as (artifact, ledger):
        purpose = _require_text(artifact, purpose, "a use needs a purpose")
        layout = ledger.layout
        names = [partition] if partition else list_test_partitions(layout)
        if len(names) != 1:
            cause = f"say which partition was used: {join_words(names, 'or')}" if names else "no partition is held out"
            raise InputError(contract.path, cause)
        slot = find_partitions(layout, names[0], contract.path)[0]
        if slot.role == "train":
            raise InputError(contract.path, f"{slot.name} is not held out, so its uses are not counted")
        hasher = PartitionHasher(ledger)
        fingerprint = combine_fingerprints(layout, hasher.measure_fingerprints(), slot.name)
        use: Json = {"purpose": purpose, "partition": slot.name, **({"selection": True} if selection else {})}
        use |= {"date": datetime.now(UTC).date().isoformat(), "fingerprint": fingerprint}
        artifact = replace(artifact, test_uses=[*artifact.test_uses, use])
        return _save_artifact(contract, replace(artifact, used_rows=sample_used_rows(hasher, artifact)))


@contextmanager
def _open_for_update(contract: Contract) -> Iterator[tuple[Artifact, Ledger]]:
    """Lock the artifact for an update. A split that has no artifact yet is recorded first."""
    with lock_artifact(contract):
        artifact = read_artifact(contract) or record_split(contract).artifact
        with Engine() as engine, open_ledger(contract, artifact, engine) as ledger:
            if not ledger.layout.slots:
                raise InputError(contract.path, "the split has no partitions yet")
            yield artifact, ledger


def _iter_partition_fits(ledger: Ledger, name: str, split: int | None) -> Iterator[tuple[int | None, list[str]]]:
    for slot in find_partitions(ledger.layout, name, ledger.contract.path):
        if split in (None, slot.split):
            yield (
                slot.split,
                _fetch_sorted_ids(ledger, t"(select id as name from row_partitions where slot = {slot.index})"),
            )


def _iter_id_fits(
    ledger: Ledger, on: Path | Sequence[str | int | float], split: int | None
) -> Iterator[tuple[int | None, list[str]]]:
    db, contract = ledger.db, ledger.contract
    if isinstance(on, Path):
        scan = scan_file(db, File(str(on), str(on), on, Table(str(on))), list_column_names(contract))
    else:
        scan = scan_array(db, contract.path, list(on))
    ids = load_ids(ledger, [scan])
    if split is None and len(ledger.layout.split_names) > 1:
        split = db.fetch_scalar(t"""
            select min(split) from (
                select split from (select distinct split, id from row_partitions where role = 'train')
                left join {ids} on id = name
                group by split having count(name) = count(*) and count(*) = (select count(*) from {ids}))""")
    yield split, _fetch_sorted_ids(ledger, ids)


def _fetch_sorted_ids(ledger: Ledger, relation: Fragment) -> list[str]:
    names = ledger.db.fetch_scalar(t"select list(distinct name order by name) from {relation} where name is not null")
    return list(names or ())


def _require_text(artifact: Artifact, text: str, cause: str) -> str:
    if not text.strip():
        raise InputError(artifact.path, cause)
    return text.strip()


def _save_artifact(contract: Contract, artifact: Artifact) -> Artifact:
    artifact = redact_artifact(contract, artifact, read_artifact(contract))
    write_artifact(contract, artifact)
    return artifact
