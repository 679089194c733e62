"""What the artifact says was done with the split: fitted steps, and uses of held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gate.contract.artifact import Artifact, Json
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.spellings import resolve_entries
from gate.formats.scan import Scan
from gate.measure.fingerprints import PartitionHasher
from gate.measure.used_rows import UseMatcher
from gate.membership.entries import build_listed_id_sql
from gate.membership.layout import Layout, SplitPartition
from gate.membership.ledger import Ledger
from gate.model.measurements import PartitionUses
from gate.text.phrases import join_first_words, suggest_name


def load_ids(ledger: Ledger, scans: Sequence[Scan]) -> Fragment:
    """Return a new relation with the column `name`. The id's pattern is not applied to what already is an id."""
    table = ledger.engine.create_name("ids")
    columns, key = build_listed_id_sql(ledger.contract, scans)
    written = columns.build_text_sql("id") if all(scan.is_list for scan in scans) else key
    columns.load(ledger.db, table, {"key": key, "written": written})
    entries = resolve_entries(ledger.db, t"{table:identifier}", "key", t"ledger", "id")
    return t"""(select distinct if(written in (select id from ledger), written, key) as name
                    from {entries} where key is not null)"""


def count_uses(ledger: Ledger, artifact: Artifact) -> tuple[PartitionUses, ...]:
    """A use counts for each held-out partition that has most of the used rows, or consists mostly of them."""
    matcher = UseMatcher(PartitionHasher(ledger), artifact)
    matches: dict[str, list[tuple[Json, bool]]] = {}
    for use, partition, is_counted in _match_uses(ledger.layout, artifact, matcher):
        matches.setdefault(partition, []).append((use, is_counted))
    counts = []
    for partition, uses in matches.items():
        counted_uses = [use for use, is_counted in uses if is_counted]
        purposes = tuple(use["purpose"] for use in counted_uses)
        selections = tuple(use["purpose"] for use in counted_uses if use.get("selection"))
        counts.append(PartitionUses(partition, purposes, selections, len(uses) - len(counted_uses)))
    return tuple(counts)


def sample_used_rows(hasher: PartitionHasher, artifact: Artifact) -> list[Json]:
    """Return `used_rows` with a sample added for each use that counts and has no sample that shows it."""
    matcher, used_rows = UseMatcher(hasher, artifact), list(artifact.used_rows)
    uses = [use for use in artifact.test_uses if "fingerprint" in use]
    counted = {
        (use["fingerprint"], partition): None
        for use, partition, is_counted in _match_uses(hasher.ledger.layout, replace(artifact, test_uses=uses), matcher)
        if is_counted
    }
    for fingerprint, partition in counted:
        if not matcher.overlaps_samples(fingerprint, partition):
            used_rows += [entry for entry in matcher.sample_partition(fingerprint, partition) if entry not in used_rows]
    return used_rows


def _match_uses(layout: Layout, artifact: Artifact, matcher: UseMatcher) -> Iterator[tuple[Json, str, bool]]:
    """Yield each use with a partition that it concerns, and whether it counts for that partition."""
    slots = layout.get_partitions(0)
    for use in artifact.test_uses:
        names = [slot.name for slot in slots if slot.name.casefold() == use.get("partition", "").casefold()]
        if "partition" in use and not names and "fingerprint" not in use:
            find_partitions(layout, use["partition"], artifact.path)
        names = names or list_test_partitions(layout)  # a renamed partition is known by its rows
        for name in names:
            yield use, name, matcher.has_used_rows(use, name)
        # The rows may have moved to another partition. Across several splits, partitions share rows by design.
        if "fingerprint" in use and len(layout.split_names) == 1:
            for name in (slot.name for slot in slots if slot.role != "train" and slot.name not in names):
                if matcher.overlaps_samples(use["fingerprint"], name):
                    yield use, name, True


def list_test_partitions(layout: Layout) -> list[str]:
    """Return the partitions of a use that names none: the test sets or, without any, all held-out ones."""
    slots = layout.get_partitions(0)
    test_names = [slot.name for slot in slots if slot.role == "test"]
    return test_names or [slot.name for slot in slots if slot.role != "train"]


def find_partitions(layout: Layout, partition: str, path: str) -> list[SplitPartition]:
    if slots := layout.find_slots([(split, partition) for split in range(len(layout.split_names))]):
        return slots
    names = [slot.name for slot in layout.get_partitions(0)]
    raise InputError(
        path, f'there is no partition "{partition}"{suggest_name(partition, names) or _format_choices(names)}'
    )


def find_split(layout: Layout, name: str | int, path: str) -> int:
    """`2` names `fold 2` or `split 2`."""
    spellings = [f"{prefix}{name}".casefold() for prefix in ("", "fold ", "split ")]
    for index, split in enumerate(layout.split_names):
        if split and split.casefold() in spellings:
            return index
    names = list(filter(None, layout.split_names))
    raise InputError(
        path, f'there is no split "{name}"{_format_choices(names) if names else "; the only split has no name"}'
    )


def _format_choices(names: Sequence[str]) -> str:
    return f"; choose {join_first_words(names, 6, 'or')}"
