import math
import random
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest

from gate.search.neighbors import Boxes, NeighborIndex
from tests.support import get_finding, list_errors, read_violations

PARTITIONS = ("train", "validation", "test")


def find_violating_ids(rows, is_close):
    """The definition, by brute force. Each row is (within, values..., partition)."""
    return {
        f"r{index}"
        for index, row in enumerate(rows)
        if row[-1] != "train"
        and any(other[-1] != row[-1] and other[0] == row[0] and is_close(row, other) for other in rows)
    }


def get_violating_ids(project):
    return {row["id"] for row in read_violations(project) if row["rule"] == "proximity"}


@pytest.mark.parametrize("seed", range(12))
def test_intervals_agree_with_brute_force(table, project, seed):
    rng = random.Random(seed)
    axis_count = 1 + seed % 3
    unit = Decimal(rng.choice(["1", "0.1", "0.01", "0.100000000000000001"]))
    min_distance = rng.choice([0, 0, 2]) * (Decimal(1) if unit == 1 else Decimal("0.1"))
    extent = {1: 400, 2: 50, 3: 25}[axis_count] * (3 if min_distance > 2 * unit else 1)
    rows = []
    for index in range(90):
        values = [
            number * unit for _ in range(axis_count) for number in (rng.randint(-extent, extent), rng.randrange(9))
        ]
        rows.append([rng.choice("ab"), *values, PARTITIONS[index % 3]])

    def is_close(row, other):
        return all(
            max(row[axis], other[axis]) - min(row[axis] + row[axis + 1], other[axis] + other[axis + 1]) < min_distance
            for axis in range(1, 2 * axis_count, 2)
        )

    header = "scene " + " ".join(f"x{axis} w{axis}" for axis in range(axis_count))
    axes = ", ".join(f"{{start: x{axis}, length: w{axis}}}" for axis in range(axis_count))
    audit = table(header, rows, f"separation: {{within: scene, axes: [{axes}], min_distance: {min_distance}}}")
    expected = find_violating_ids(rows, is_close)
    assert 0 < len(expected) < 60
    assert get_finding(audit, "proximity")["count"] == len(expected)
    assert get_violating_ids(project) == expected


@pytest.mark.parametrize(("latitude", "longitude"), [(48.0, 11.0), (0.0, 180.0), (89.9, 0.0)])
def test_coordinates_agree_with_the_haversine_formula(table, project, latitude, longitude):
    rng = random.Random(1)
    spread = 0.08 / math.cos(math.radians(latitude))
    rows = [
        ["", latitude + rng.uniform(-0.08, 0.08), (longitude + rng.uniform(-spread, spread) + 180) % 360 - 180, name]
        for name in PARTITIONS * 30
    ]

    def is_close(row, other):
        first_latitude, first_longitude, latitude, longitude = map(math.radians, (*row[1:3], *other[1:3]))
        haversine = math.sin((latitude - first_latitude) / 2) ** 2
        haversine += math.cos(first_latitude) * math.cos(latitude) * math.sin((longitude - first_longitude) / 2) ** 2
        return 2 * 6_371_009 * math.asin(math.sqrt(haversine)) < 900

    table("unused lat lon", rows, "separation: {latitude: lat, longitude: lon, min_distance: 0.9km}")
    expected = find_violating_ids(rows, is_close)
    assert 0 < len(expected) < 60
    assert get_violating_ids(project) == expected


@pytest.mark.parametrize("seed", range(4))
def test_the_index_finds_a_real_match_for_exactly_the_boxes_that_have_one(seed):
    rng = np.random.default_rng(seed)
    lows = rng.integers(0, 100_000, (2, 3000))
    lengths = rng.integers(1, 40, (2, 3000))
    lengths[rng.integers(0, 2, 3000), np.arange(3000)] *= rng.choice([1, 300], 3000)  # long and thin, both ways
    highs = lows + lengths
    is_query = rng.random(3000) < 0.3
    overlaps = ((lows[:, :, None] < highs[:, None]) & (lows[:, None] < highs[:, :, None])).all(axis=0)
    index = NeighborIndex(Boxes(np.zeros(3000, np.int64), list(lows), list(highs)))
    queries, targets = index.find_matches(is_query, ~is_query)
    assert sorted(queries) == list(np.flatnonzero(is_query & overlaps[:, ~is_query].any(axis=1)))
    assert overlaps[queries, targets].all() and not is_query[targets].any()


def test_segments_that_touch_in_decimal_do_not_overlap(table):
    rows = [["0.1", "0.2", "train"], ["0.3", "0.4", "test"]]
    assert list_errors(table("start length", rows, "separation: {axes: [{start: start, length: length}]}")) == []


def test_times_take_a_duration_and_a_constant_length(table):
    start = datetime(2026, 5, 1, 8)
    minutes = {0: "train", 34: "test", 35: "test", 200: "validation"}
    rows = [[start + timedelta(minutes=minute), name] for minute, name in minutes.items()]
    audit = table("at", rows, "separation: {axes: [{start: at, length: 30min}], min_distance: 5min}")
    assert list_errors(audit) == [("proximity", 1, ["r1"])]
    assert get_finding(audit, "proximity")["details"] == [
        "r1 (rows.csv row 2) is within 5 minutes of r0 (rows.csv row 1) in train."
    ]


def test_each_fold_has_its_own_violations(table):
    rows = [[frame, fold] for frame, fold in [(0, 0), (50, 0), (53, 1), (100, 1), (200, 2), (300, "test")]]
    audit = table("frame", rows, "separation: {axes: [frame], min_distance: 5}", form="fold")
    found = [(each["split"], each["examples"]) for each in audit["findings"] if each["rule"] == "proximity"]
    assert found == [("fold 0", ["r1"]), ("fold 1", ["r2"])]


def test_partitions_that_may_overlap_are_not_compared_and_a_waiver_applies(table):
    rows = [[0, "train"], [100, "test"], [101, "probe"], [1, "probe"]]
    terms = (
        "separation: {axes: [frame], min_distance: 5}\npartitions: {train: {}, test: {}, probe: {may_overlap: [test]}}"
    )
    assert list_errors(table("frame", rows, terms)) == [("proximity", 1, ["r3"])]
    assert list_errors(table("frame", rows, terms + "\nwaivers: [{rule: proximity, max: 1, reason: known}]")) == []


@pytest.mark.parametrize(
    ("value", "separation", "expected"),
    [
        ("", "axes: [{start: a, end: b}]", "1 row has no a or b (r1)"),
        ("NA", "axes: [{start: a, end: b}]", "1 row has no a or b (r1)"),
        ("ten", "axes: [{start: a, end: b}]", 'rows.csv: row 2: separation: "ten" in a is neither a number nor a date'),
        ("99", "axes: [{start: a, end: b}]", 'row 2: separation: "60" in b makes the interval end before it starts'),
        ("91", "latitude: a, longitude: b, min_distance: 1km", '"91" in a is not a number from -90 to 90'),
        ("50", "axes: [a]", "separation.min_distance: must be more than 0"),
        ("50", "latitude: a, longitude: b, min_distance: 500", "must be a distance with its unit (500m, 2km)"),
        ("50", "latitude: a, min_distance: 5m", "needs either axes, or both latitude and longitude"),
        ("50", "axes: [{start: a}]", "an interval needs start, and either end or length"),
        ("50", "axes: [a], min_distance: 5min", '"0" in a is not a date'),
    ],
)
def test_an_unusable_value_or_setting_is_an_error_that_names_it(table, value, separation, expected):
    audit = table("a b", [[0, 10, "train"], [value, 60, "test"]], f"separation: {{{separation}}}")
    assert expected in audit["error"]
