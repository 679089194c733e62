"""`contamination` on a cluster. Each shard indexes all held-out texts, and scans its own part of the earlier texts.

The search makes one or two scans, and the second depends on the whole result of the first. So each task runs the search
from its start, with the merged results of the finished scans, and stops after its own part of the next.
"""

import pickle
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

lazy import numpy as np

from gate.cluster.ledgers import LedgerFactory, open_shard_ledger
from gate.cluster.measuring import MeasuredSplit
from gate.cluster.reading import BY_ID, SharedTables
from gate.cluster.worker import Shard, write_parquet
from gate.engine.shared_tables import preset_value
from gate.engine.templates import Fragment
from gate.measure.rows import build_row_name_sql
from gate.measure.violations import find_violations
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules import contamination
from gate.rules.rule import RuleContext
lazy from gate.measure.contaminated_rows import ContaminationQueries, find_contaminated_rows, search_rows
lazy from gate.search.arrays import Array
lazy from gate.search.contamination import EarlierText, ScanResult, TextScanner, scan_texts
lazy from gate.search.seeds import SeedIndex

SCAN, MERGE = "scan", "merge"  # the channels


class _ScanNeededError(Exception):
    """Ends a run of the search at the first scan that is not finished."""


def find_contamination(split: MeasuredSplit, context: RuleContext) -> RuleViolations:
    cluster, factory = split.cluster, split.decisions.factory
    parent = cluster.map_shards(split.by_id, [BY_ID], partial(_send_texts, split.decisions.tables))
    while True:
        parent = cluster.combine_stages(parent, cluster.map_shards(parent, [SCAN], partial(_scan_shard, factory)))
        merged = cluster.gather_shards(parent, MERGE, partial(_finish_search, factory, replace(context, artifact=None)))
        if (violations := merged.results[0]) is not None:
            return violations
        parent = cluster.combine_stages(parent, merged)


def _send_texts(tables: SharedTables, shard: Shard) -> None:
    with open_shard_ledger(tables, shard) as ledger:
        db, layout = ledger.db, ledger.layout
        db.execute(t"""
            create table texts as select position, {build_row_name_sql(ledger)} as id, mask, texts
            from ledger join (select position, texts from stored_received) using (position)
            where bit_count(mask) > 0""")
        shard.send_table(db, SCAN, "own_rows", t"from texts", t"position")
        held_out_mask = layout.build_mask_sql(slot for slot in layout.slots if slot.role != "train")
        held_out_rows = write_parquet(db, t"from texts where bit_count(mask & {held_out_mask}) > 0")
        shard.send_file(SCAN, "held_out_rows", held_out_rows, to_all_shards=True)
        shard.send_file(MERGE, "held_out_rows", held_out_rows)


def _scan_shard(factory: LedgerFactory, shard: Shard) -> None:
    """Send this shard's part of the next scan, with the rows that the findings may name."""
    own_rows = shard.read_table("own_rows")
    finished_scans = _read_finished_scans(shard)
    scan_count = len(finished_scans)
    with _open_ledger(factory, shard, own_rows) as ledger, suppress(_ScanNeededError):
        query = t"select real_position, real_position in (select position from {own_rows}) as is_own from ledger"
        positions, is_own = ledger.db.fetch_arrays(t"{query} order by position").values()

        def scan_own_texts(index: SeedIndex, item_masks: Sequence[int], texts: Iterable[EarlierText]) -> ScanResult:
            if finished_scans:
                return finished_scans.pop(0)
            own_texts = (text._replace(key=int(positions[text.key])) for text in texts if is_own[text.key])
            scan = scan_texts(index, item_masks, own_texts)
            _send_value(shard, MERGE, "parts", (scan_count, scan))
            matched = ledger.db.create_integer_table({"position": {match.key for match in scan.matches}})
            named_rows = t"from {own_rows} where texts is null or position in (from {matched})"
            shard.send_file(MERGE, "named_rows", write_parquet(ledger.db, named_rows))
            raise _ScanNeededError

        _search_rows(ledger, scan_own_texts)


def _finish_search(factory: LedgerFactory, context: RuleContext, shard: Shard) -> RuleViolations | None:
    """Return None if another scan is needed, and send the shards the finished ones."""
    parts_by_scan = defaultdict(list)
    for scan_index, part in map(pickle.loads, shard.read_files("parts")):
        parts_by_scan[scan_index].append(part)
    scans = [_merge_scans(parts) for _, parts in sorted(parts_by_scan.items())]
    named_rows = shard.read_table("named_rows" if scans else "held_out_rows")
    with _open_ledger(factory, shard, t"(select distinct * from {named_rows})") as ledger:
        positions = ledger.db.fetch_arrays(t"select real_position from ledger order by position")["real_position"]
        pending_scans = list(scans)

        def replay_scan(index: SeedIndex, item_masks: Sequence[int], texts: Iterable[EarlierText]) -> ScanResult:
            if not pending_scans:
                raise _ScanNeededError
            deque(texts, maxlen=0)  # reading them records the rows that have no text
            scan = pending_scans.pop(0)
            matches = [match._replace(key=int(positions.searchsorted(match.key))) for match in scan.matches]
            return replace(scan, matches=matches)

        try:
            queries = _search_rows(ledger, replay_scan)
        except _ScanNeededError:
            _send_value(shard, SCAN, "scans", scans, to_all_shards=True)
            return None
        preset_value(ledger, find_contaminated_rows, context.contract.contamination, value=queries)
        table = find_violations(
            replace(ledger, source=factory.source),
            t"""
            select violation.* replace (own.real_position as position, other.real_position as matched_position)
            from ({contamination.build_query(context, ledger)}) as violation
            join ledger as own on own.position = violation.position
            left join ledger as other on other.position = matched_position""",
        )
    return table.summary if table else RuleViolations()


def _open_ledger(factory: LedgerFactory, shard: Shard, other_rows: Fragment) -> Ledger:
    """Open the held-out rows and `other_rows`, numbered from 0, because the search has arrays by position."""
    held_out_rows = shard.read_table("held_out_rows")
    rows = t"""(select id, mask, texts, position as real_position,
                       row_number() over (order by real_position) - 1 as position
                from (select * from {held_out_rows} union all
                      select * from {other_rows} where position not in (select position from {held_out_rows})))"""
    ledger = factory.open_ledger(shard.db.engine, rows)
    source = replace(ledger.source, counts=(ledger.db.fetch_scalar(t"select count(*) from ledger"),))
    return replace(ledger, source=source, has_unique_ids=True)  # each id is already the row's name


def _search_rows(ledger: Ledger, scanner: TextScanner) -> ContaminationQueries:
    def stream_rows(is_selected: Array) -> Iterator[tuple[int, list[str] | None]]:
        for position, texts in ledger.db.stream_rows(t"select position, texts from ledger order by position"):
            if is_selected[position]:
                yield position, texts

    assert ledger.contract.contamination
    return search_rows(ledger, ledger.contract.contamination, stream_rows, scanner)


def _merge_scans(parts: Sequence[ScanResult]) -> ScanResult:
    """An item keeps its first match for each of its bits, as in one scan of all texts."""
    matches = []
    matched_masks: dict[int, int] = defaultdict(int)
    for match in sorted((match for part in parts for match in part.matches), key=lambda match: match.key):
        if mask := match.mask & ~matched_masks[match.item]:
            matched_masks[match.item] |= mask
            matches.append(match._replace(mask=mask))
    seed_text_counts = np.sum([part.seed_text_counts for part in parts], axis=0)
    return ScanResult(matches, seed_text_counts, sum(part.text_count for part in parts))


def _read_finished_scans(shard: Shard) -> list[ScanResult]:
    return max(map(pickle.loads, shard.read_files("scans")), key=len, default=[])


def _send_value(shard: Shard, channel: str, table: str, value: object, *, to_all_shards: bool = False) -> None:
    path = shard.db.engine.create_scratch_path()
    path.write_bytes(pickle.dumps(value))
    shard.send_file(channel, table, path, to_all_shards=to_all_shards)
