"""The value of each form of FIELD, in each way that nested data is stored."""

import csv
import io
import json
import random
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gate.contract.fields import find_fields, list_lookups, parse_field
from gate.contract.paths import PathResolver
from gate.contract.read import parse_contract
from gate.engine.database import Database, Engine
from gate.errors import InputError
from gate.fields.columns import Columns
from gate.fields.expressions import build_group_value_sql
from gate.fields.lookups import create_lookup_tables
from gate.fields.references import list_column_names
from gate.fields.strings import build_strings_sql
from gate.membership.inputs import Inputs

STORAGES = ["parquet", "jsonl", "json-in-csv", "python-in-csv"]
CHATS = [
    {
        "n": 1,
        "meta": {"speaker": " ann ", "room": {"floor": 2.0}, "a.b": "dotted", "tags": ["x", "y"]},
        "turns": [{"role": "user", "text": 'it\'s "so" \\ é\n'}, {"role": "bot", "text": "B"}],
    },
    {"n": 2, "meta": {"speaker": None, "room": None, "a.b": None, "tags": []}, "turns": []},
]
QUOTED = 'it\'s "so" \\ é'


@pytest.fixture
def load(tmp_path):
    """Return the values of `field` for `records`."""

    def load_values(records, field, storage="jsonl", build=Columns.build_field_sql, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).write_text(text)
        document = {
            "version": 1,
            "source": write_records(tmp_path, records, storage),
            "groups": {"g": {"column": field}},
        }
        contract = parse_contract(json.dumps(document), PathResolver(tmp_path, tmp_path, tmp_path), "contract.yaml")
        with Engine() as engine:
            db = Database(engine)
            inputs = Inputs(db, contract)
            create_lookup_tables(db, contract, inputs)
            columns = Columns(inputs.scan_tables(contract.source), "id")
            columns.validate_paths(db, [parse_field(field)])
            columns.load(db, "loaded", {"value": build(columns, parse_field(field))})
            return [value for (value,) in db.fetch_all(t"from loaded")]

    return load_values


def write_records(directory, records, storage):
    name = f"rows.{storage.rpartition('-')[2]}"
    if storage == "parquet":
        pq.write_table(pa.Table.from_pylist(records), directory / name)
    elif storage == "jsonl":
        (directory / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        encode = json.dumps if storage == "json-in-csv" else repr
        text = io.StringIO()
        rows = [[encode(cell) if isinstance(cell, list | dict) else cell for cell in row.values()] for row in records]
        csv.writer(text, lineterminator="\n").writerows([list(records[0]), *rows])
        (directory / name).write_text(text.getvalue())
    return name


def parse_lists(values):
    return [json.loads(value) if value and value.startswith("[") else value for value in values]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("meta.speaker", ["ann", None]),
        ('meta["a.b"]', ["dotted", None]),
        ("turns[0].text", [QUOTED, None]),
        ("turns[-1].text", ["B", None]),
        ("turns[*].text", [[QUOTED, "B"], []]),
        ("turns[role=bot].text", [["B"], []]),
        ("meta.tags[*]", [["x", "y"], []]),
    ],
)
def test_path_has_the_same_value_in_every_storage(load, storage, path, expected):
    assert parse_lists(load(CHATS, path, storage)) == expected


@pytest.mark.parametrize("storage", ["parquet", "jsonl"])
def test_nested_selectors_give_one_flat_list(load, storage):
    records = [{"n": 1, "a": [{"k": {"on": True}, "b": [1, 2]}, {"k": {"on": False}, "b": [3]}]}]
    assert parse_lists(load(records, "a[*].b[*]", storage)) == [["1", "2", "3"]]
    assert parse_lists(load(records, "a[k.on=false].b[0]", storage)) == [["3"]]
    (items,) = parse_lists(load(records, "a[k.on=false]", storage))
    assert list(map(json.loads, items)) == [{"k": {"on": False}, "b": [3]}]


def test_column_with_the_exact_name_precedes_the_path(load):
    assert load([{"meta": {"room": "nested"}, "meta.room": "flat"}], "meta.room") == ["flat"]


@pytest.mark.parametrize(
    ("storage", "path", "message"),
    [
        ("parquet", "meta.speakr", 'no member "speakr".*speaker'),
        ("parquet", "turns.text", r"write \[\*\].text"),
        ("parquet", "n.x", "has no members"),
        ("jsonl", "meta.speakr", "no row has a value at that path"),
        ("jsonl", "turns[role=human].text", "no row has a value at that path"),
        ("jsonl", "mta.speaker", 'no column "mta.speaker"'),
    ],
)
def test_misspelled_path_is_an_error(load, storage, path, message):
    with pytest.raises(InputError, match=message):
        load(CHATS, path, storage)


def test_truncated_json_cell_is_an_error(load):
    records = [{"n": 1, "meta": '{"speaker": "ann"}'}, {"n": 2, "meta": '{"speaker": "bo'}]
    with pytest.raises(InputError, match=r'rows.csv.*not valid JSON: \{"speaker": "bo'):
        load(records, "meta.speaker", "json-in-csv")


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"unordered": ["a", "b"]}, ["x|y", None]),
        ({"any": ["a", "b"]}, [["x", "y"], None]),
        ({"any": ["a", "tags"]}, [["P-1", "q-2", "y"], None]),
        (["site", {"any": ["a", "b"]}], [["s|x", "s|y"], None]),
        (["site", "tags"], [["s|P-1", "s|q-2"], []]),
        ({"unordered": ["tags", "site"]}, [["P-1|s", "q-2|s"], []]),
        ({"column": "tags", "pattern": "^(.)-", "ignore_case": True}, [["p", "q"], []]),
        ({"column": "tags", "pattern": r'^\["([^"]+)'}, ["q-2", []]),
        ({"any": [{"unordered": ["a", "b"]}, "site"]}, [["s", "x|y"], ["s"]]),
        ({"any": ["a", "b"], "lookup": {"table": "map.json"}}, [["X", "Y1", "Y2"], None]),
        ({"column": "a", "lookup": {"table": "map.json"}}, [["Y1", "Y2"], None]),
        ({"column": "tags", "pattern": r"(\d)", "lookup": {"table": "map.json"}}, [["one"], []]),
        ({"column": "site", "lookup": {"table": "map.json"}}, [None, None]),
    ],
)
def test_forms_nest_as_groups(load, field, expected):
    records = [
        {"site": "s", "a": "y", "b": "x", "tags": ["q-2", "P-1", "q-2"]},
        {"site": "s", "a": None, "b": None, "tags": []},
    ]
    files = {"map.json": '{"x": "X", "y": ["Y2", "Y1"], "1.0": "one"}'}
    assert parse_lists(load(records, field, build=build_group_value_sql, files=files)) == expected


def test_unordered_sorts_canonical_values(load):
    records = [{"a": "./b.png", "b": "a.png", "c": "1.0"}, {"a": "1", "b": "b.png", "c": "a.png"}]
    assert load(records, {"unordered": ["a", "b", "c"]}) == ["1|a.png|b.png"] * 2


def test_combinations_equal_a_brute_force_product(load):
    rng = random.Random(7)
    records = [{name: rng.choices("abcd", k=rng.randrange(4)) for name in "xyz"} for _ in range(60)]
    expected = [sorted({"|".join(sorted(pair)) for pair in product(row["x"], row["y"] + row["z"])}) for row in records]
    field = {"unordered": ["x", {"any": ["y", "z"]}]}
    assert parse_lists(load(records, field, build=build_group_value_sql)) == expected


def test_lookup_keeps_the_order_of_rows(load):
    records = [{"n": number, "key": f"k{number % 7}"} for number in range(5000)]
    field = {"column": "key", "lookup": {"table": "map.csv", "key": "k", "value": "v"}}
    values = load(records, field, files={"map.csv": "k,v\nk3,c\nk1,a\nk1,a\nk2,\n"})
    assert values == [{1: "a", 3: "c"}.get(number % 7) for number in range(5000)]


def test_lookup_takes_composite_keys_and_nested_lookups(load):
    value = {"column": "room", "lookup": {"table": "rooms.json"}}
    field = {"column": ["day", "slot"], "lookup": {"table": "map.csv", "key": ["d", "s"], "value": value}}
    files = {"map.csv": "d,s,room\n1.0,am,r1\n1.0,pm,r2\n", "rooms.json": '{"r1": "north", "r2": "south"}'}
    assert load([{"day": 1, "slot": "pm"}, {"day": 2, "slot": "am"}], field, files=files) == ["south", None]


@pytest.mark.parametrize(
    ("lookup", "text", "message"),
    [
        ({"key": "k", "value": "v"}, "k,v\n7,a\n8,b\n7.0,c\n", 'map.csv: row 3: .*"7" has two values, "a" and "c"'),
        ({"key": "k", "value": "w"}, "k,v\n7,a\n", 'map.csv.*no column "w"'),
        ({"key": "k", "value": "v"}, "k,v\n", "map.csv.*no row with a key and a value"),
        ({}, "k,v\n7,a\n", "map.csv.*lookup.key and lookup.value"),
    ],
)
def test_invalid_lookup_table_is_an_error(load, lookup, text, message):
    with pytest.raises(InputError, match=message):
        load([{"n": 1, "a": 7}], {"column": "a", "lookup": {"table": "map.csv", **lookup}}, files={"map.csv": text})


@pytest.mark.parametrize("storage", STORAGES)
def test_strings_are_the_leaves_without_keys(load, storage):
    records = [
        {"q": "[draft] why", "turns": [{"text": 'a "b":', "n": 1}, {"text": "c", "n": 2}]},
        {"q": None, "turns": []},
    ]
    assert load(records, ["q", "turns"], storage, build_strings_sql) == [["[draft] why", 'a "b":', "c"], []]


def test_fields_of_any_setting_are_found(tmp_path):
    text = """{version: 1, source: a.csv, time: {ordered: true}, rows: {time: meta.at},
               contamination: {columns: [{any: [q, {column: r, lookup: {table: b.json}}]}]}}"""
    contract = parse_contract(text, PathResolver(tmp_path, tmp_path, tmp_path), "contract.yaml")
    assert {key for key, _ in find_fields(contract)} == {("rows", "time"), ("contamination", "columns", 0)}
    assert list_column_names(contract) == {"id", "meta", "meta.at", "q", "r"}
    assert [lookup.table[0].path for lookup in list_lookups(contract)] == ["b.json"]
