"""Load the relation `rows`: the source or, without one, the membership's own tables."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from gate.contract.fields import find_fields
from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.attributes import build_attribute_sql
from gate.fields.columns import Columns, Selection
from gate.fields.expressions import build_group_value_sql
from gate.fields.references import get_id_field
from gate.fields.spellings import build_respelled_sql, describe_value_column
from gate.formats.scan import IS_KEPT, Scan
from gate.membership.exclusions import count_filtered_rows
from gate.membership.inputs import Inputs

OWN_GROUP_PREFIX = "(ungrouped) "  # followed by the id, it names the group of a row that has none at an optional level


@dataclass(frozen=True)
class SourceRelation:
    columns: Columns  # the files behind the relation
    counts: tuple[int, ...]  # the row count of each file
    has_id: bool  # otherwise a row's id is its position in the source or, without a source, its location
    file_names: tuple[str, ...]  # the name of each file in a location
    filtered_count: int = 0  # the rows that `where` omits; they keep their positions, but are not in `rows`
    is_respelled: bool = False  # some value differs from its spelling in the file

    @cached_property
    def _start_positions(self) -> list[int]:
        return list(accumulate(self.counts, initial=0))

    def build_location_sql(self, position: Fragment = t"position") -> Fragment:
        """Build a row's location, such as `train.csv row 12`, by a binary search over the files."""
        starts = self._start_positions

        def build_search_sql(low: int, high: int) -> Fragment:
            if high - low == 1:
                return t"{self.file_names[low]} || ' row ' || ({position} + 1 - {starts[low]})"
            middle = (low + high) // 2
            below, above = build_search_sql(low, middle), build_search_sql(middle, high)
            return t"case when {position} < {starts[middle]} then {below} else {above} end"

        return t"({build_search_sql(0, len(self.counts))})"

    def locate_row(self, position: int) -> tuple[str, int]:
        """Return the row's file, and its number there, counted from 1."""
        index = bisect_right(self._start_positions, position) - 1
        return self.file_names[index], position - self._start_positions[index] + 1


def load_rows(
    inputs: Inputs,
    scans: Sequence[Scan],
    *,
    has_id: bool,
    in_place: bool = False,
    as_written: bool = False,
    extra_selection: Selection = lambda _: {},
    partition_names: Sequence[str] = (),
) -> SourceRelation:
    """`partition_names` has the partition of each scan, to distinguish the lists of one file."""
    db, contract = inputs.db, inputs.contract
    is_filtered = any(scan.row_filter for scan in scans)
    if is_filtered:
        scans = [scan.include_filtered_rows() for scan in scans]
    columns = inputs.create_row_columns(scans)
    build_group_sql = Columns.build_field_sql if as_written else build_group_value_sql
    selection: dict[str, Fragment] = {}
    if has_id:
        selection["id"] = columns.build_field_sql(get_id_field(contract))
    for index, level in enumerate(contract.levels):
        selection[f"group_{index}"] = build_group_sql(columns, level.field)
    selection |= build_attribute_sql(contract, columns, db)
    selection |= extra_selection(columns)
    if contract.has_file_rows:
        selection["path"] = columns.get_column("path").sql
    if is_filtered:
        selection["is_kept"] = columns.get_column(IS_KEPT).sql
    counts = inputs.create_view(columns, "stored", selection, in_place=in_place)
    filtered_count = count_filtered_rows(db, t"stored", columns.scans, counts) if is_filtered else 0
    source = SourceRelation(columns, counts, has_id, _list_file_names(columns.scans, partition_names), filtered_count)
    if contract.source and sum(counts) == filtered_count:
        cause = "the table has no rows that `where` keeps" if filtered_count else "the table has no rows"
        raise InputError(scans[0].display_path, cause)

    respelled = None if as_written else _respell_values(inputs, source)
    relation = respelled or t"stored"
    if is_filtered:
        relation = t"(select * exclude (is_kept) from {relation} where is_kept)"
    if not has_id:
        generated_id = t"cast(position as varchar)" if contract.source else source.build_location_sql()
        relation = t"(select *, {generated_id} as id from {relation})"
    db.execute(t"create view rows as from {_add_own_groups(contract, source, relation)}")
    return replace(source, is_respelled=respelled is not None)


def build_declared_group_sql(column: Fragment) -> Fragment:
    """Build the group that the data gives a row: `column`, or null where that is the row's own group."""
    return t"if(prefix({column}, {OWN_GROUP_PREFIX}), null, {column})"


def build_rule_field_hash_sql(contract: Contract, columns: Columns) -> Fragment | None:
    """Build a hash of the values that rules read later by position. Records that differ in it are not merged."""
    values = [
        t"{columns.build_field_sql(field)}" for key, field in find_fields(contract) if key[0] not in ("rows", "groups")
    ]
    return t"hash({values})" if values else None


def _add_own_groups(contract: Contract, source: SourceRelation, relation: Fragment) -> Fragment:
    """At an optional level, put each row that has no group in a group of its own."""
    names = [f"group_{index}" for index, level in enumerate(contract.levels) if level.is_optional]
    if not names:
        return relation
    own_group = t"{OWN_GROUP_PREFIX} || coalesce(id, {source.build_location_sql()})"
    groups = [t"coalesce(nullif({name:identifier}, '[]'), {own_group}) as {name:identifier}" for name in names]
    return t"(select * replace ({groups}) from {relation})"


def _list_file_names(scans: Sequence[Scan], partition_names: Sequence[str]) -> tuple[str, ...]:
    path_counts = Counter(scan.display_path for scan in scans)
    names = []
    for index, scan in enumerate(scans):
        if partition_names and partition_names[index] and path_counts[scan.display_path] > 1:
            names.append(f"{scan.display_path} {partition_names[index]}")
        else:
            names.append(scan.display_path)
    return tuple(names)


def _respell_values(inputs: Inputs, source: SourceRelation) -> Fragment | None:
    """Return `stored` with one spelling of each id, group and label, or None if no value changes."""
    contract = inputs.contract
    fields = [(f"group_{index}", f"groups.{level.name}", level.field) for index, level in enumerate(contract.levels)]
    if source.has_id:
        fields.append(("id", "rows.id", get_id_field(contract)))
    if contract.rows.label:
        fields.append(("label", "rows.label", contract.rows.label))
    files = [(scan.display_path, count) for scan, count in zip(source.columns.scans, source.counts, strict=True)]
    respelled = None
    for name, contract_key, field in fields:
        if source.columns.is_integer(field):
            continue
        column = describe_value_column(name, contract_key, field)
        if spelling_map := inputs.create_spelling_map(column, files):
            respelled = t"{build_respelled_sql(respelled or t'stored', name, spelling_map)}"
    return respelled
