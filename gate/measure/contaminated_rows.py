"""Held-out rows whose text is contained in a text of an earlier role."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_

import numpy as np

from gate.contract.model import ROLES
from gate.contract.rule_settings import ContaminationSettings
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.measure.content_matches import (
    ContentMatch,
    create_match_table,
    get_row_masks,
    get_separated_masks,
    iter_slots,
)
from gate.measure.row_texts import stream_row_texts
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.evidence import RowContent, encode_contents
from gate.search.arrays import Array
from gate.search.contamination import (
    EarlierText,
    Item,
    Match,
    TextScanner,
    find_contamination,
    scan_texts,
    shorten_text,
)
from gate.text.progress import track_progress

type RowStream = Callable[[Array], Iterator[tuple[int, list[str] | None]]]  # see stream_row_texts


@dataclass(frozen=True)
class ContaminationQueries:
    """Violation queries."""

    contaminated_rows: Fragment
    short_rows: Fragment  # held-out rows that have no text long enough to search for
    incomplete_rows: Fragment  # rows that have no value in any of the fields


@dataclass
class _HeldOutTexts:
    positions_by_text: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    repeated_positions: set[int] = field(default_factory=set)  # rows that have the same texts as an earlier row
    row_hashes: set[int] = field(default_factory=set)

    def add_row(self, position: int, texts: Sequence[str]) -> None:
        row_hash = hash(tuple(texts))
        if row_hash in self.row_hashes:
            self.repeated_positions.add(position)
        self.row_hashes.add(row_hash)
        for text in dict.fromkeys(texts or [""]):
            self.positions_by_text[text].append(position)

    def count_distinct_rows(self, positions: list[int]) -> int:
        return len(positions) - len(self.repeated_positions.intersection(positions))


@cache_per_database
def find_contaminated_rows(ledger: Ledger, settings: ContaminationSettings) -> ContaminationQueries:
    return search_rows(ledger, settings, partial(stream_row_texts, ledger, settings), scan_texts)


def search_rows(
    ledger: Ledger, settings: ContaminationSettings, stream_rows: RowStream, scanner: TextScanner
) -> ContaminationQueries:
    masks, mask_indices = get_row_masks(ledger)
    earlier_masks = _get_earlier_masks(ledger)
    # The search's bits are held-out slots: an item has those that it is in, and a text those that it is earlier than.
    held_out_bits = sum(1 << slot for slot in earlier_masks)
    item_masks = [mask & held_out_bits for mask in masks]
    text_masks = [sum(1 << slot for slot, bits in earlier_masks.items() if mask & bits) & ~mask for mask in masks]
    incomplete_positions: set[int] = set()

    def read_rows(selected_masks: list[int], description: str) -> Iterator[tuple[int, list[str]]]:
        is_selected = np.array([bool(mask) for mask in selected_masks])[mask_indices]
        rows = stream_rows(is_selected)
        for position, texts in track_progress(rows, description, int(is_selected.sum()), "rows"):
            if texts is None:
                incomplete_positions.add(position)
            else:
                yield position, texts

    def read_earlier_texts() -> Iterator[EarlierText]:
        for position, texts in read_rows(text_masks, "Searching"):
            mask_index = mask_indices[position]
            for text in texts:
                yield EarlierText(position, text, text_masks[mask_index], bool(item_masks[mask_index]))

    held_out = _HeldOutTexts()
    for position, texts in read_rows(item_masks, "Reading"):
        held_out.add_row(position, texts)
    item_positions = list(held_out.positions_by_text.values())
    items = [
        Item(
            text,
            mask=reduce(or_, (item_masks[mask_indices[position]] for position in positions)),
            row_count=held_out.count_distinct_rows(positions),
        )
        for text, positions in held_out.positions_by_text.items()
    ]
    result = find_contamination(items, len(held_out.row_hashes), read_earlier_texts, settings.coverage, scanner)

    def list_row_matches(key: int, match: Match) -> Iterator[ContentMatch]:
        score = match.matched_count / match.token_count
        for position in item_positions[match.item]:
            for slot in iter_slots(match.mask & masks[mask_indices[position]]):
                matched_slot = next(iter_slots(earlier_masks[slot] & masks[mask_indices[match.key]]))
                yield ContentMatch(position, slot, match.key, matched_slot, score, key)

    def describe_match(key: int) -> str:
        match = result.matches[key]
        item_text = shorten_text(items[match.item].text[match.item_span].strip())
        return encode_contents(RowContent(passage=item_text), RowContent(*match.excerpt))

    row_matches = (each for key, match in enumerate(result.matches) for each in list_row_matches(key, match))
    short_positions = _list_short_rows(item_positions, set(result.short_items))
    return ContaminationQueries(
        contaminated_rows=create_match_table(ledger, row_matches, describe_match),
        short_rows=_build_rows_sql(ledger, sorted(short_positions)),
        incomplete_rows=_build_rows_sql(ledger, sorted(incomplete_positions)),
    )


def _get_earlier_masks(ledger: Ledger) -> dict[int, int]:
    """Return, for each held-out slot that has some, the mask of the separated slots with an earlier role."""
    slots = ledger.layout.slots
    earlier_masks = {}
    for slot, separated_mask in get_separated_masks(ledger).items():
        earlier_roles = ROLES[: ROLES.index(slots[slot].role)]
        if mask := sum(1 << other for other in iter_slots(separated_mask) if slots[other].role in earlier_roles):
            earlier_masks[slot] = mask
    return earlier_masks


def _list_short_rows(item_positions: list[list[int]], short_items: set[int]) -> set[int]:
    """Return the positions of the rows that have only `short_items`."""
    short_positions = {position for item in short_items for position in item_positions[item]}
    for item, positions in enumerate(item_positions):
        if item not in short_items:
            short_positions.difference_update(positions)
    return short_positions


def _build_rows_sql(ledger: Ledger, positions: list[int]) -> Fragment:
    return t"""select {build_row_name_sql(ledger)} as name, position from ledger
               where position in (select unnest(cast({json.dumps(positions)} as bigint[])))"""
