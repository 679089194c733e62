"""The split that a report is checked against, as facts that a number can state."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

from gate.contract.model import DEFAULT_ROLES, Contract
from gate.model.measurements import Measurements, PartitionMeasurements, SplitMeasurements
from gate.text.phrases import format_count, format_percent, format_share, join_words
from gate.wording.figures import Fold
from gate.wording.tokens import HELD_OUT, ContractWords

type Names = tuple[str, ...]

MAX_CLASS_COUNT = 1000
MAX_UNNAMED_CLASS_COUNT = 20  # with more classes, a number equals some class's count too often by coincidence
ROLES = ("train", "validation", "test")


class FactKey(NamedTuple):
    partitions: Names = ()  # counted together; none for all of the data
    level: str | None = None  # None for rows
    class_name: str | None = None
    of: Names = ()  # the denominator of a share; none for all of the data
    split: str | None = None


class Fact(NamedTuple):
    key: FactKey
    value: int
    total: int


class Query(NamedTuple):
    """What a figure says that it counts."""

    partitions: Names
    is_share: bool
    base: Names = ()
    class_name: str | None = None
    fold: Fold = None
    is_validation_listed: bool = False  # a figure beside it gives the size of validation
    is_two_way: bool = False  # with one other share it makes 100%
    is_ratio_term: bool = False


class Subject:
    def __init__(self, contract: Contract, measurements: Measurements, failed_rules: Collection[str] = ()) -> None:
        self.failed_rules = failed_rules
        self.contract = contract
        self.measurements = measurements
        self.levels = (None, *(level.name for level in contract.levels))
        self.roles = frozenset(partition.role for partition in measurements.splits[0].partitions)
        self._levels_by_noun = {
            noun.casefold(): level.name for level in reversed(contract.levels) for noun in (*level.nouns, level.name)
        }
        self.list_facts = cache(self._list_facts)
        self.suggest_sentence = cache(self._suggest_sentence)
        self.describe_fact = cache(self._describe_fact)

    @cached_property
    def words(self) -> ContractWords:
        names = {partition.name.casefold() for split in self.measurements.splits for partition in split.partitions}
        classes = [name for name in self.measurements.classes if name[:1].isalpha()][:MAX_CLASS_COUNT]
        return ContractWords(
            frozenset(noun.casefold() for noun in self.contract.rows.nouns),
            frozenset(self._levels_by_noun),
            frozenset(name for name in names - set(DEFAULT_ROLES) if len(name) > 1 and name[0].isalpha()),
            frozenset(classes),
        )

    @cached_property
    def count_facts(self) -> list[Fact]:
        """The size of each partition, of each two roles and of all of the data, at each level, and of each class."""
        facts = []
        for split in self.measurements.splits:
            singles = [(partition.name,) for partition in split.partitions]
            pairs = [_select_roles(split, *roles) for roles in combinations(ROLES, 2)]
            selections = dict.fromkeys([*singles, (), *pairs, _list_names(split.partitions)])
            keys = [FactKey(names, level) for names in selections for level in self.levels]
            if len(self.measurements.classes) <= MAX_UNNAMED_CLASS_COUNT:
                keys += [FactKey(names, None, name) for names in (*singles, ()) for name in self.measurements.classes]
            facts += [fact for key in keys if (fact := self.compute_fact(key, split))]
        return facts

    @cached_property
    def combined_counts(self) -> set[tuple[str | None, float]]:
        """The level and size of all of the data, and of each two roles together."""
        return {(fact.key.level, fact.value) for fact in self.count_facts if len(fact.key.partitions) != 1}

    def get_levels(self, noun: str | None) -> Sequence[str | None]:
        """Return the levels that `noun` can count, with None for rows."""
        if noun is None:
            return self.levels
        if noun in self._levels_by_noun:
            return (self._levels_by_noun[noun],)
        if noun == "group":
            return self.levels[1:2]
        return self.levels if noun == "case" and noun not in self.contract.rows.nouns else (None,)

    def get_noun(self, level: str | None) -> str:
        return next((each.nouns[0] for each in self.contract.levels if each.name == level), self.contract.row_noun)

    def is_own_name(self, name: str, title: str) -> bool:
        """Whether the contract's name or paths, or the report's `title`, contain the data set name `name`."""
        known = (
            title,
            self.contract.name or "",
            self.contract.path,
            *(table.path for table in self.contract.list_tables()),
        )
        return any(normalize_name(name) in normalize_name(text) for text in known)

    def compute_facts(self, key: FactKey) -> list[Fact]:
        """Return the value of `key` in each split that it applies to."""
        splits = [split for split in self.measurements.splits if key.split in (None, split.name)]
        return [fact for split in splits if (fact := self.compute_fact(key, split))]

    def compute_fact(self, key: FactKey, split: SplitMeasurements) -> Fact | None:
        """Return None if `split` lacks a partition, level or class that `key` names."""
        names = {partition.name for partition in split.partitions}
        if not names.issuperset(key.partitions + key.of) or key.level not in self.levels:
            return None
        if key.class_name is None:
            return Fact(key, self._count(key.partitions, key.level, split), self._count(key.of, key.level, split))
        if key.class_name not in self.measurements.classes:
            return None
        partitions = [partition for partition in split.partitions if partition.name in (key.partitions or names)]
        extents = [extent for partition in partitions if (extent := partition.classes.get(key.class_name))]
        count = sum(extent.groups if key.level else extent.rows for extent in extents)
        return Fact(key, count, self._count(key.partitions, key.level, split))

    def _count(self, names: Names, level: str | None, split: SplitMeasurements) -> int:
        total = self.measurements.get_totals(split)
        whole = total.rows if level is None else total.groups.get(level, 0)
        partitions = [partition for partition in split.partitions if partition.name in names]
        if not names or (level and len(partitions) == len(split.partitions) > 2):
            return whole
        if level is None:
            return sum(partition.rows for partition in partitions)
        pairs = split.overlaps[level].pairs if level in split.overlaps else {}
        shared_count = sum(count for pair, count in pairs.items() if set(pair) <= set(names))
        return sum(partition.groups.get(level, 0) for partition in partitions) - shared_count

    def _list_facts(self, query: Query, level: str | None) -> list[Fact]:
        """Return each fact that `query` can mean, the most literal first."""
        facts = []
        for split in self._select_splits(query.fold):
            split_name = split.name if isinstance(query.fold, int) else None
            for names, base in _iter_readings(query, split):
                if fact := self.compute_fact(FactKey(names, level, query.class_name, base, split_name), split):
                    facts.append(fact)
        return list(dict.fromkeys(facts))

    def _select_splits(self, fold: Fold) -> Sequence[SplitMeasurements]:
        """Reports count folds from 1 where files often count from 0, so there `fold 2` may be either."""
        splits = self.measurements.splits
        if not isinstance(fold, int):
            return splits
        numbers = [get_fold_number(split) for split in splits]
        expected = {fold, fold - 1} if 0 in numbers else {fold or 1}
        return [split for split, number in zip(splits, numbers, strict=True) if number in expected] or splits

    def _describe_fact(self, fact: Fact) -> str:
        key, noun = fact.key, self.get_noun(fact.key.level)
        class_suffix = f' of the class "{key.class_name}"' if key.class_name else ""
        split_suffix = f" (split {key.split})" if key.split else ""
        if not key.partitions:
            return f"the data has {format_count(fact.value, noun)}{class_suffix}{split_suffix}"
        verb = "have" if len(key.partitions) > 1 else "has"
        share = format_share(fact.value, fact.total, noun)
        return f"{join_words(key.partitions)} {verb} {share}{class_suffix}{split_suffix}"

    def _suggest_sentence(self, key: FactKey) -> str | None:
        """Return a true sentence with both units, each with its numerator and denominator."""
        if len(key.partitions) != 1 or key.class_name or len(self.measurements.splits) > 1:
            return None
        (split,) = self.measurements.splits
        facts = [self.compute_facts(FactKey(key.partitions, level))[0] for level in self.levels[:2]]
        rows, *groups = (
            f"{fact.value:,} of {format_count(fact.total, self.get_noun(fact.key.level))} "
            f"({format_percent(fact.value, fact.total)})"
            for fact in facts
        )
        if groups and resolve_name(HELD_OUT, split) == [key.partitions]:
            return f"{groups[0]} {'was' if facts[1].value == 1 else 'were'} held out, containing {rows}."
        return f"The {key.partitions[0]} set has {' from '.join([rows, *groups])}."


def normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def get_fold_number(split: SplitMeasurements) -> int | None:
    digits = "".join(filter(str.isdecimal, split.name or ""))
    return int(digits) if 0 < len(digits) < 10 else None


def resolve_name(name: str, split: SplitMeasurements) -> list[Names]:
    """Return the sets of partitions that a role or name can mean, the likeliest first."""
    matching = [partition for partition in split.partitions if name in (partition.role, partition.name.casefold())]
    if name == HELD_OUT or (not matching and name in ("validation", "test")):
        matching = [partition for partition in split.partitions if partition.role != "train"]
    readings: list[Names] = [
        (partition.name,) for partition in sorted(matching, key=lambda partition: partition.role != "test")
    ]
    return [*readings, _list_names(matching)] if len(matching) > 1 else readings


def _list_names(partitions: Sequence[PartitionMeasurements]) -> Names:
    return tuple(partition.name for partition in partitions)


def _select_roles(split: SplitMeasurements, *roles: str) -> Names:
    return _list_names([partition for partition in split.partitions if partition.role in roles])


def _iter_readings(query: Query, split: SplitMeasurements) -> Iterator[tuple[Names, Names]]:
    """Yield the partitions that a figure may count, and those that its share may be of."""
    all_names = _list_names(split.partitions)
    role_pairs = [_select_roles(split, *roles) for roles in combinations(ROLES, 2)]
    if not query.partitions:
        yield from ((names, ()) for names in ((), all_names))
        return
    options = [resolve_name(name, split) for name in query.partitions]
    if not all(options):
        return
    readings = [names for option in options for names in option]
    if len(options) > 1 and not query.is_ratio_term:  # together, or each of them
        named = {name for option in options for name in option[0]}
        readings.append(tuple(name for name in all_names if name in named))
    elif query.partitions == ("train",) and (query.is_two_way or not query.is_validation_listed):
        readings.append(_select_roles(split, "train", "validation"))
    elif query.partitions == ("test",) and query.is_two_way and not query.is_validation_listed:
        readings.append(_select_roles(split, "validation", "test"))
    bases: list[Names] = [()]
    if query.is_share:
        bases += [all_names, *(names for name in query.base for names in resolve_name(name, split))]
        if query.is_two_way:
            bases += role_pairs
        elif query.partitions == ("validation",) or "train" in query.base:
            bases.append(_select_roles(split, "train", "validation"))
        if query.base and query.base != query.partitions:
            bases.append(_select_roles(split, query.base[0], "validation"))
    for names in filter(None, readings):
        yield from ((names, base) for base in bases if not base or set(names) < set(base) or query.base)
