"""Held-out rows whose text or image is nearly that of a row in another partition. Equal ones are exact copies."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from importlib.util import find_spec
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Protocol

import numpy as np

from gate.contract.rule_settings import DuplicateSettings
from gate.engine.templates import Fragment, join_sql
from gate.errors import InputError
from gate.fields.contents import build_content_text_sql, get_content_fields
from gate.measure.content_matches import (
    ContentMatch,
    create_match_table,
    get_row_masks,
    get_separated_masks,
    iter_slots,
)
from gate.measure.row_files import get_file_digests, read_file, read_files, read_text_file
from gate.membership.ledger import Ledger
from gate.model.evidence import RowContent, encode_contents
from gate.search.arrays import Array, mark_run_starts
from gate.search.lsh import Nodes
from gate.search.minhash import TextIndex
from gate.text.progress import track_progress
lazy from gate.search.images import ImageIndex
lazy from gate.search.thumbnails import THUMBNAIL_SIZE, encode_preview, read_thumbnail

IMAGE_FILES = r"(?i)\.(png|jpe?g|jfif|gif|bmp|tiff?|webp|p[bgpn]m)$"
TEXT_FILES = r"(?i)\.(txt|md|rst|tex|html?|xml|json|csv|tsv|py|java|js|c|cpp)$"
MAX_TEXT_BYTES = 16 << 20
MAX_SPOOL_MEMORY_BYTES = 64 << 20
MAX_MISSES = 4  # a row's search ends after this many of its best candidates are below the threshold


class ContentIndex(Protocol):
    def find_candidates(self, nodes: Nodes, threshold: float) -> Iterator[tuple[int, list[int]]]: ...
    def compute_similarity(self, first_index: int, second_index: int) -> Fraction: ...


class ContentRows(NamedTuple):
    """The rows that have content, sorted by its digest so that the files' order does not change the search."""

    positions: Array
    items: Array  # each row's content, in the ContentIndex. Equal contents have one item.


def find_similar_rows(ledger: Ledger, settings: DuplicateSettings, threshold: Fraction, file_scope: str) -> Fragment:
    """Return the violation query. Files that are neither image nor text have the scope `file_scope`."""
    queries = []
    if get_content_fields(ledger.contract, ledger.source.columns):
        queries.append(_search_columns(ledger, threshold))
    if settings.files:
        queries.append(t"""
            select file as name, {file_scope} as scope, false as is_violation from {get_file_digests(ledger)}
            where not regexp_matches(file, {IMAGE_FILES}) and not regexp_matches(file, {TEXT_FILES})""")
        queries.extend(_search_files(ledger, threshold))
    return join_sql(queries or [t"select '' as name where false"], t" union all by name ")


def _search_columns(ledger: Ledger, threshold: Fraction) -> Fragment:
    db = ledger.db
    ledger.load_columns("texts", lambda columns: {"content": build_content_text_sql(ledger.contract, columns)})
    arrays = db.fetch_arrays(t"""
        select position, min(position) over (partition by digest) as item
        from (select position, md5_number(content) as digest from texts where content <> '')
        order by digest, position""")
    rows = ContentRows(arrays["position"], arrays["item"])
    texts = (text for (text,) in db.stream_rows(t"select coalesce(content, '') from texts"))
    return _search_texts(ledger, rows, track_progress(texts, "Hashing", sum(ledger.source.counts), "texts"), threshold)


def _search_files(ledger: Ledger, threshold: Fraction) -> Iterator[Fragment]:
    paths = ledger.contract.paths
    names, rows = _list_distinct_files(ledger, TEXT_FILES)
    if names:
        texts = (read_text_file(paths, name, MAX_TEXT_BYTES) for name in names)
        yield _search_texts(ledger, rows, track_progress(texts, "Hashing", len(names), "texts"), threshold)
    names, rows = _list_distinct_files(ledger, IMAGE_FILES)
    if names:
        yield _search_images(ledger, rows, names, threshold)


def _list_distinct_files(ledger: Ledger, name_pattern: str) -> tuple[list[str], ContentRows]:
    """Return one file name for each digest, and the rows whose items index that list."""
    files = t"(from {get_file_digests(ledger)} where regexp_matches(file, {name_pattern}))"
    names = [name for (name,) in ledger.db.fetch_all(t"select min(file) from {files} group by digest order by digest")]
    arrays = ledger.db.fetch_arrays(t"""select position, dense_rank() over (order by digest) - 1 as item
                                        from ledger join {files} using (file) order by item, position""")
    return names, ContentRows(arrays["position"], arrays["item"])


def _search_texts(ledger: Ledger, rows: ContentRows, texts: Iterable[str], threshold: Fraction) -> Fragment:
    with SpooledTemporaryFile(MAX_SPOOL_MEMORY_BYTES) as spool_file:
        return _search_index(ledger, rows, TextIndex(texts, spool_file), threshold)


def _search_images(ledger: Ledger, rows: ContentRows, names: list[str], threshold: Fraction) -> Fragment:
    contract = ledger.contract
    if not find_spec("PIL"):
        command = "python -m pip install pillow"
        cause = f"duplicates.similarity needs the optional extra split-gate[images]; install it with `{command}`"
        raise InputError(contract.path, cause, contract.get_line("duplicates", "similarity"))

    def describe_images(*items: int) -> str:
        previews = (read_file(contract.paths, names[item], encode_preview) for item in items)
        return encode_contents(*(RowContent(jpeg_base64=preview) for preview in previews))

    thumbnails = read_files(contract.paths, names, read_thumbnail, "Decoding")
    index = ImageIndex(np.fromiter(thumbnails, (np.uint8, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))))
    return _search_index(ledger, rows, index, threshold, describe_images)


def _search_index(
    ledger: Ledger,
    rows: ContentRows,
    index: ContentIndex,
    threshold: Fraction,
    describe_items: Callable[[int, int], str] | None = None,
) -> Fragment:
    """Return the violation query. All rows of one content and mask are searched as one node."""
    masks, mask_indices = get_row_masks(ledger)
    classes = mask_indices[rows.positions]
    order = np.lexsort((classes, np.cumsum(mark_run_starts(rows.items))))
    order = order[classes[order] > 0]
    is_start = mark_run_starts(rows.items[order], classes[order])
    node_items = rows.items[order[is_start]]
    node_starts = np.append(np.flatnonzero(is_start), len(order))
    positions = rows.positions[order]

    matches = []
    item_pairs: list[tuple[int, int]] = []
    for node, other_node, slot, other_slot, similarity in _verify_candidates(
        ledger, index, node_items, classes[order[is_start]], masks, threshold
    ):
        matched_position = int(positions[node_starts[other_node]])
        for position in positions[node_starts[node] : node_starts[node + 1]].tolist():
            matches.append(ContentMatch(position, slot, matched_position, other_slot, similarity, len(item_pairs)))
        item_pairs.append((node_items[node], node_items[other_node]))
    if describe_items is None:
        return create_match_table(ledger, matches)
    return create_match_table(ledger, matches, lambda key: describe_items(*item_pairs[key]))


def _verify_candidates(
    ledger: Ledger, index: ContentIndex, items: Array, classes: Array, masks: list[int], threshold: Fraction
) -> Iterator[tuple[int, int, int, int, float]]:
    """Yield a node and its match, the slot of each, and their similarity. A class is an index in `masks`."""
    if not len(items):
        return
    separated_masks = get_separated_masks(ledger)
    held_out_slots = [[slot for slot in iter_slots(mask) if separated_masks.get(slot)] for mask in masks]
    is_query = np.array([bool(slots) for slots in held_out_slots])[classes]
    for node, candidates in index.find_candidates(Nodes(items, classes, is_query), float(threshold)):
        unmatched_slots = held_out_slots[classes[node]]
        miss_count = 0
        for candidate in candidates:
            candidate_mask = masks[classes[candidate]]
            slots = [slot for slot in unmatched_slots if separated_masks[slot] & candidate_mask]
            if not slots:
                continue
            similarity = index.compute_similarity(items[node], items[candidate])
            if similarity >= threshold:
                for slot in slots:
                    other_slot = next(iter_slots(separated_masks[slot] & candidate_mask))
                    yield node, candidate, slot, other_slot, float(similarity)
                unmatched_slots = [slot for slot in unmatched_slots if slot not in slots]
            else:
                miss_count += 1
            if not unmatched_slots or miss_count == MAX_MISSES:
                break
