"""Propose group levels: entities in columns, side tables and ids, and the pairs of an interaction table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from gate.commands.init.statistics import FieldStatistics, Profiler
from gate.membership.detection.column_names import (
    ENTITY_NOUNS,
    LABEL,
    derive_noun,
    find_entity_noun,
    has_id_suffix,
    match_name,
)
from gate.membership.detection.samples import ColumnSample

MIN_ENTITY_COUNT = 20  # fewer values of an ambiguous column are categories
MIN_UNNAMED_GROUPS = 5
UNNAMED_NOUNS = ("directory", "stem")  # only their distribution shows that they are entities
MAX_INTERACTION_COLUMNS = 4
USER = re.compile(r"(user|customer|reviewer|u)(_?(id|idx))?")
ITEM = re.compile(r"(item|movie|product|book|song|track|business|article|anime|game|i)(_?(id|idx))?|asin|isbn")
HEAD = re.compile(r"(head|subject|source|src|from|h|(entity|node|drug|protein|e)_?(1|a))(_(id|entity|node))?")
TAIL = re.compile(r"(tail|object|target|dst|to|t|(entity|node|drug|protein|e)_?(2|b))(_(id|entity|node))?")
NAMED_ENTITY = r"(?i)(?:^|[^a-z])((?:{})[-_]?\d+)"
ID_ENTITY_WORDS = {
    "patient": "patient|pat|case",
    "subject": "subject|subj|sub",
    "speaker": "speaker|spk",
    "video": "video|vid",
}
VIDEO_FRAME = r"([^/]+)_(?:mp4|MP4|mov|MOV|avi|mkv|webm)[-_]\d+[^/]*$"
# Roboflow appends the original extension and a hash to each exported or augmented copy.
EXPORTED_COPY = r"([^/]+)\.rf\.[0-9a-f]+\.\w+$"
AUGMENTATION = (
    r"(?:aug(?:mented)?|[hv]?flip(?:ped)?|rot(?:ated?)?|mirror(?:ed)?|noisy?e?|blur(?:red)?|zoom|crop|copy|pitch)"
)
AUGMENTED_COPY = rf"(?i)(?:^|/)(?:{AUGMENTATION}\d*[-_])*([^/]+?)(?:[-_ ]+{AUGMENTATION}(?:[-_\d][^/.]*)?)?(?:\.\w+)*$"
FILE_SUFFIX = r"(?:(?:_[A-Za-z]{3,4})+\.rf\.[0-9a-f]+)?(?:\.[A-Za-z]\w*)*$"
STEM_PATTERNS = (r"(?:^|/)([^/\d]*\d+)[-_][^/]*$", r"([^/]*\d[^/]*)[-_][A-Za-z]*\d+" + FILE_SUFFIX)
PARENT_DIRECTORY = r"([^/]+)/[^/]+$"


@dataclass(frozen=True)
class LevelProposal:
    noun: str
    field: Any
    isolation: Literal["all", "undecided", "none"] = "all"
    is_optional: bool = False


def create_level(noun: str, field: Any, statistics: FieldStatistics) -> LevelProposal:
    return LevelProposal(noun, field, "undecided" if statistics.crossing_count else "all", statistics.missing_count > 0)


def may_be_entity(column: ColumnSample) -> bool:
    if match_name(LABEL, column.name) or not (column.is_key or column.kind == "list"):
        return False
    return bool(find_entity_noun(column.name)) or has_id_suffix(column.name) or column.kind == "path"


def propose_column_level(profiler: Profiler, column: ColumnSample, field: Any) -> LevelProposal | None:
    """`field` reads `column`, directly or by lookup."""
    noun = find_entity_noun(column.name)
    if column.kind == "list":
        if noun is None or field != column.name:
            return None
        return LevelProposal(noun, f"{column.name}[*]", "undecided")
    statistics = profiler.measure(field)
    if not statistics.has_groups or (2 * statistics.missing_count > statistics.row_count and noun not in ENTITY_NOUNS):
        return None
    if column.kind == "path" and statistics.is_unique_in_partitions:
        return None  # the content rule compares it
    is_entity = noun in ENTITY_NOUNS - {"group"} or bool(noun and has_id_suffix(column.name))
    if is_entity or statistics.distinct_count >= MIN_ENTITY_COUNT or (noun and statistics.is_mostly_isolated):
        if noun is None and statistics.crossing_count and profiler.is_partition_counter(field):
            return None
        level_noun = derive_noun(column.name.rpartition(".")[2])
        return create_level("record" if level_noun == "id" else level_noun, field, statistics)
    return None


def list_name_fields(column: ColumnSample) -> list[tuple[str, dict[str, str]]]:
    """Return the patterns that extract a possible entity from most sampled values of `column`, with their nouns."""
    patterns = [(noun, NAMED_ENTITY.format(words)) for noun, words in ID_ENTITY_WORDS.items()]
    patterns += [("video", VIDEO_FRAME), ("directory", PARENT_DIRECTORY)]
    patterns += [*(("stem", pattern) for pattern in STEM_PATTERNS), ("original", EXPORTED_COPY)]
    if any(re.search(rf"(?i)(^|[-_/ ]){AUGMENTATION}[-_.\d][^/]*$", value) for value in column.values):
        patterns.append(("original", AUGMENTED_COPY))
    fields = []
    for noun, pattern in patterns:
        matches = [match for value in column.values if (match := re.search(pattern, value))]
        is_unique = len(matches) > 100 and len({match[1] for match in matches}) == len(matches)
        is_constant = noun == "stem" and len({match[1] for match in matches}) == 1
        if 2 * len(matches) > len(column.values) and not is_constant and not (is_unique and column.kind != "path"):
            fields.append((noun, {"column": column.name, "pattern": pattern}))
    return fields


def propose_name_level(profiler: Profiler, column: ColumnSample, class_count: int) -> LevelProposal | None:
    """Return the entity inside the ids or paths in `column`. `class_count` is 0 where there is no label."""
    fields = list_name_fields(column)
    profiler.load_fields([field for _, field in fields])
    candidates = []
    for noun, field in fields:
        statistics = profiler.measure(field)
        if not statistics.has_groups and not statistics.crossing_count:
            continue
        if noun in UNNAMED_NOUNS:
            is_class = statistics.distinct_count == class_count or statistics.distinct_count < MIN_UNNAMED_GROUPS
            has_parts = noun == "stem" and _has_numbered_parts(column, field, statistics)
            is_entity = not is_class and (statistics.is_mostly_isolated or has_parts)
        else:
            may_be_counter = statistics.is_unique_in_partitions or noun == "original"
            is_entity = not (may_be_counter and profiler.is_partition_counter(field))
        if is_entity:
            candidates.append(create_level(noun, field, statistics))

    def rank(level: LevelProposal) -> tuple[bool, bool, int]:
        """The finest level that crosses is the clearest evidence. Of the others, the coarsest protects most."""
        is_crossing = level.isolation == "undecided"
        group_count = profiler.measure(level.field).distinct_count
        return is_crossing, level.noun not in UNNAMED_NOUNS, group_count if is_crossing else -group_count

    return max(candidates, key=rank, default=None)


def _has_numbered_parts(column: ColumnSample, field: dict[str, str], statistics: FieldStatistics) -> bool:
    """Whether many stems each have parts with the same few numbers, as crops and slices do but timestamps do not."""
    matches = (re.search(field["pattern"], value) for value in column.values)
    suffixes = [re.sub(FILE_SUFFIX, "", match.string[match.end(1) :], count=1) for match in matches if match]
    has_many_stems = statistics.distinct_count**2 * 4 >= statistics.row_count
    return has_many_stems and 2 * len(set(suffixes)) <= len(suffixes)


def propose_class_directory(profiler: Profiler, column: ColumnSample) -> dict[str, str] | None:
    """Return the parent directory as the label, if the same directories are in several partitions."""
    field = {"column": column.name, "pattern": PARENT_DIRECTORY}
    if ("directory", field) not in list_name_fields(column):
        return None
    statistics = profiler.measure(field)
    is_label = statistics.crossing_count > 1 and not statistics.is_mostly_isolated and not statistics.missing_count
    return field if is_label else None


def propose_interaction_levels(
    profiler: Profiler, columns: Sequence[ColumnSample], *, has_header: bool
) -> list[LevelProposal]:
    """In ratings and triples the entities overlap by design, and each pair of them is what must not."""
    keys = [column for column in columns if column.kind in ("integer", "token", "path")]

    def find_key(pattern: re.Pattern[str]) -> ColumnSample | None:
        return next((column for column in keys if match_name(pattern, column.name)), None)

    first, second = find_key(USER), find_key(ITEM)
    is_bipartite = bool(first and second)
    if not is_bipartite:
        first, second = find_key(HEAD), find_key(TAIL)
    if not has_header and 2 <= len(columns) <= MAX_INTERACTION_COLUMNS and list(columns[:2]) == keys[:2]:
        first, second = columns[:2]
        if keys[:3] == list(columns[:3]) and len(columns) == 3 and columns[2].distinct_count > second.distinct_count:
            second = columns[2]  # head, relation, tail
        if "path" in (first.kind, second.kind):
            return []
    if not first or not second:
        return []
    pair: Any = [first.name, second.name]
    if any(profiler.measure(name).is_unique_in_partitions for name in pair):
        return []
    statistics = profiler.measure(pair)
    if not is_bipartite and (
        5 * statistics.repeat_count > statistics.row_count or (match_name(LABEL, second.name) and has_header)
    ):
        return []
    # Users and items are numbered independently, so equal integers do not show that two columns have one domain.
    shares_values = first.kind == "token" and not set(first.values).isdisjoint(second.values)
    is_graph = not is_bipartite and (has_header or shares_values or profiler.has_reversed_pairs(*pair))
    if is_graph:
        pair = {"unordered": pair}
        entities = [LevelProposal("entity", {"any": [first.name, second.name]}, "none")]
    else:
        nouns = ("user", "item") if is_bipartite else ("first_entity", "second_entity")
        entities = [LevelProposal(noun, name, "none") for noun, name in zip(nouns, pair, strict=True)]
    if is_bipartite:  # a split by user is kept as one
        entities = [
            each if profiler.measure(each.field).crossing_count else replace(each, isolation="all") for each in entities
        ]
    return [*entities, create_level("pair", pair, profiler.measure(pair))]
