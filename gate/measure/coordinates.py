"""The fields under `separation`, as boxes for the search. Numbers are compared in decimal arithmetic."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from gate.contract.fields import Field
from gate.contract.rule_settings import Axis, SeparationSettings
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.columns import Columns
from gate.fields.times import UNREADABLE, build_instant_sql
from gate.membership.ledger import Ledger
from gate.search.neighbors import Boxes, IntArray
from gate.text.phrases import join_words

EARTH_RADIUS_METRES = 6_371_009
MAX_NARROW_DIGITS = 17  # the sum of three such numbers fits in 64 bits
WIDE_DECIMAL = t"decimal(38, 18)"
MICROSECOND_DIGITS = 6
MISSING_VALUES = ("NA", "NaN", "nan", "N/A", "null", "None")


@dataclass(frozen=True)
class Coordinates:
    """Each array has a value for each assigned row that has all the fields, in order of position."""

    positions: IntArray
    mask_ids: IntArray  # the `rowid` in `mask_sizes`
    boxes: Boxes
    is_empty: Any  # an interval of length 0 overlaps nothing
    incomplete_positions: Fragment  # a query for the assigned rows that lack a field


def read_coordinates(ledger: Ledger, settings: SeparationSettings) -> Coordinates:
    return _CoordinateReader(ledger, settings).read()


class _CoordinateReader:
    def __init__(self, ledger: Ledger, settings: SeparationSettings) -> None:
        self._ledger = ledger
        self._settings = settings
        self._names = {field: f"field_{index}" for index, field in enumerate(settings.list_coordinate_fields())}
        self._values = self._load_table(self._select_texts)
        conditions = [t"{name:identifier} is not null" for name in self._names.values()]
        self._is_complete = t"true"
        for condition in [*conditions, *([t"scope is not null"] if settings.within else [])]:
            self._is_complete = t"{self._is_complete} and {condition}"
        self._assigned = t"""(select value.*, mask_sizes.rowid as mask_id from {self._values} as value
                              join (select position, mask from ledger) using (position) join mask_sizes using (mask)
                              where bit_count(mask) > 0)"""
        self._rows = t"{ledger.engine.create_name('coordinates'):identifier}"

    def read(self) -> Coordinates:
        db, settings = self._ledger.db, self._settings
        db.execute(t"create table {self._rows} as from {self._assigned} where {self._is_complete}")
        query = t"select position, mask_id, 0 as scope from {self._rows}"
        if settings.within:
            scopes = t"select scope, row_number() over () as code from (select distinct scope from {self._rows})"
            query = t"select position, mask_id, code as scope from {self._rows} join ({scopes}) using (scope)"
        positions, mask_ids, scope_codes = self._fetch_by_position(query)
        is_empty = np.zeros(len(positions), bool)
        if settings.latitude and settings.longitude:
            boxes = self._read_points(scope_codes, settings.latitude, settings.longitude)
        else:
            lows, highs = zip(*map(self._read_axis, settings.axes), strict=True)
            boxes = Boxes(scope_codes, lows, highs)
            is_empty = np.any([low == high for low, high in zip(lows, highs, strict=True)], axis=0)
        incomplete = t"select position from {self._values} where not ({self._is_complete})"
        return Coordinates(positions, mask_ids, boxes, is_empty, incomplete)

    def _select_texts(self, columns: Columns) -> dict[str, Any]:
        selection = {}
        for field, name in self._names.items():
            text = t"({columns.build_field_sql(field)})"
            selection[name] = t"list_transform([{text}], lambda v: if(v in ({MISSING_VALUES}), null, v))[1]"
        if self._settings.within:
            selection["scope"] = t"{columns.build_field_sql(self._settings.within)}"
        return selection

    def _load_table(self, selection: Any) -> Fragment:
        name = self._ledger.engine.create_name("separation")
        self._ledger.load_columns(name, selection)
        return t"{name:identifier}"

    def _fetch_by_position(self, query: Fragment) -> list[Any]:
        """The first column of `query` is `position`. Positions are nearly sorted already, so a stable sort is fast."""
        columns = [np.asarray(column) for column in self._ledger.db.fetch_arrays(query).values()]
        order = np.argsort(columns[0], kind="stable")
        return [
            columns[0][order],
            *(np.asarray(c[order], np.float64 if c.dtype.kind == "f" else np.int64) for c in columns[1:]),
        ]

    def _get_column(self, field: Field) -> Fragment:
        return t"{self._names[field]:identifier}"

    def _read_points(self, scopes: IntArray, latitude: Field, longitude: Field) -> Boxes:
        """Return unit vectors, between which the chord grows with the great-circle distance."""
        degrees = []
        for field, limit in ((latitude, 90), (longitude, 360)):
            value = t"try_cast({self._get_column(field)} as double)"
            self._validate_rows(
                field, t"(abs({value}) <= {limit}) is not true", f"is not a number from -{limit} to {limit}"
            )
            degrees.append(value)
        _, latitudes, longitudes = self._fetch_by_position(t"select position, {degrees} from {self._rows}")
        latitudes, longitudes = np.radians(latitudes), np.radians(longitudes)
        cosines = np.cos(latitudes)
        points = [cosines * np.cos(longitudes), cosines * np.sin(longitudes), np.sin(latitudes)]
        assert isinstance(self._settings.min_distance, Decimal)
        angle = float(self._settings.min_distance) / EARTH_RADIUS_METRES
        return Boxes(scopes, points, points, 2 * math.sin(angle / 2) if angle <= math.pi else math.inf)

    def _read_axis(self, axis: Axis) -> tuple[IntArray, IntArray]:
        """Return integers that are ordered as each row's start, and as its end plus `min_distance`."""
        relation: Fragment = self._rows
        distance = _to_decimal(self._settings.min_distance)
        length = _to_decimal(axis.constant_length)
        fields = [field for field in (axis.start, axis.end, axis.length) if field]
        values = {field: self._get_column(field) for field in fields}
        digits = {field: self._count_digits(field) for field in fields}
        if digits[axis.start] is None or isinstance(self._settings.min_distance, timedelta):
            instants = [field for field in (axis.start, axis.end) if field]
            relation, seconds = self._load_instants(instants)
            values |= seconds
            digits |= dict.fromkeys(instants, (11, MICROSECOND_DIGITS))
        digit_counts = [_count_decimal_digits(distance), _count_decimal_digits(length)]
        for field, counts in digits.items():
            if counts is None:
                self._validate_rows(field, t"try_cast({values[field]} as {WIDE_DECIMAL}) is null", "is not a number")
            digit_counts.append(counts or (0, 0))
        scale = max(fraction for _, fraction in digit_counts)
        is_narrow = max(integer for integer, _ in digit_counts) + scale <= MAX_NARROW_DIGITS
        number_type = t"decimal(18, {scale})" if is_narrow else WIDE_DECIMAL

        start = t"cast({values[axis.start]} as {number_type})"
        end = t"{start} + cast({format(length, 'f')} as {number_type})"
        if axis.end:
            end = t"cast({values[axis.end]} as {number_type})"
        elif axis.length:
            end = t"{start} + cast({values[axis.length]} as {number_type})"
        table = t"{self._ledger.engine.create_name('intervals'):identifier}"
        self._ledger.db.execute(
            t"create table {table} as select position, {start} as low, {end} as high from {relation}"
        )
        if last_field := axis.end or axis.length:
            is_reversed = t"position in (select position from {table} where high < low)"
            self._validate_rows(last_field, is_reversed, "makes the interval end before it starts")
        padded = t"select position, low, high + cast({format(distance, 'f')} as {number_type}) as high from {table}"
        _, lows, highs = self._fetch_by_position(_build_integers_sql(padded, scale if is_narrow else None))
        return lows, highs

    def _count_digits(self, field: Field) -> tuple[int, int] | None:
        """Return the most digits before and after the point, or None if some value is not a number."""
        text = self._get_column(field)
        invalid_count, integer_digits, fraction_digits = self._ledger.db.fetch_one(t"""
            select count(*) filter (not coalesce(abs(number) < 1e20, false)),
                   strlen(cast(cast(least(max(abs(number)), 1e20) as hugeint) as varchar)),
                   max(case when contains(text, 'e') or contains(text, 'E') then 18
                            when contains(text, '.') then strlen(text) - strpos(text, '.') else 0 end)
            from (select {text} as text, try_cast({text} as double) as number from {self._rows})""")
        return None if invalid_count else (integer_digits or 0, fraction_digits or 0)

    def _load_instants(self, fields: list[Field]) -> tuple[Fragment, Mapping[Field, Fragment]]:
        """Return a relation like `_rows`, and the SQL of each field in it as seconds since 1970."""
        contract = self._ledger.contract
        names = {field: f"instant_{index}" for index, field in enumerate(fields)}
        instants = self._load_table(
            lambda columns: {
                name: build_instant_sql(columns, field, contract.time.format) for field, name in names.items()
            }
        )
        has_duration = isinstance(self._settings.min_distance, timedelta)
        cause = "is neither a number nor a date"
        if has_duration:
            cause = "is not a date, which a min_distance with a unit of time needs"
        for field, name in names.items():
            is_unreadable = t"position in (select position from {instants} where {name:identifier} >= {UNREADABLE})"
            if not has_duration:  # among numbers, the value at fault is the one that is neither
                is_text = t"try_cast({self._get_column(field)} as {WIDE_DECIMAL}) is null"
                self._validate_rows(field, t"{is_text} and {is_unreadable}", cause)
            self._validate_rows(field, is_unreadable, cause)
        if not has_duration and self._settings.min_distance:
            cause = (
                f"separation.min_distance: the axis has times, so {self._settings.min_distance} needs a unit (30s, 7d)"
            )
            raise InputError(contract.path, cause, contract.get_line("separation", "min_distance"))
        seconds = {
            field: t"cast(epoch_us({name:identifier}) as decimal(18, 0)) * 0.000001" for field, name in names.items()
        }
        return t"{self._rows} join {instants} using (position)", seconds

    def _validate_rows(self, field: Field, is_invalid: Fragment, cause: str) -> None:
        query = t"select position, {self._get_column(field)} from {self._rows} where {is_invalid} order by 1 limit 1"
        for position, text in self._ledger.db.fetch_all(query):
            file, row_number = self._ledger.source.locate_row(position)
            columns = join_words(part.column or "the id" for part in field)
            raise InputError(file, f'row {row_number:,}: separation: "{text[:60]}" in {columns} {cause}')


def _build_integers_sql(intervals: Fragment, scale: int | None) -> Fragment:
    """Return (position, low, high) as integers: scaled by 10 ** `scale` or, with no `scale`, as ranks."""
    if scale is not None:
        factor = t"{10**scale}::bigint"
        return t"select position, cast(low * {factor} as bigint), cast(high * {factor} as bigint) from ({intervals})"
    return t"""
        select position, min(rank), max(rank)
        from (select position, dense_rank() over (order by value) as rank
              from (select position, unnest([low, high]) as value from ({intervals})))
        group by position"""


def _to_decimal(amount: Decimal | timedelta) -> Decimal:
    """A duration becomes seconds."""
    if isinstance(amount, timedelta):
        return Decimal(amount // amount.resolution).scaleb(-MICROSECOND_DIGITS).normalize()
    return amount


def _count_decimal_digits(number: Decimal) -> tuple[int, int]:
    integer, _, fraction = format(number, "f").partition(".")
    return len(integer), len(fraction)
