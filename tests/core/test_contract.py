import json
from fractions import Fraction
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from gate.contract.model import PartitionSettings
from gate.contract.sizes import Bounds, compute_allowed_counts
from gate.contract.values import Size, parse_size
from tests.support import IDS, TWENTY_TERMS, get_sizes

SCHEMAS = sorted((Path(__file__).parents[2] / "schemas").glob("*.json"))


def undescribed(schema, path=""):
    if isinstance(schema, dict):
        for name, member in schema.get("properties", {}).items():
            if "description" not in member:
                yield f"{path}/{name}"
    members = schema.items() if isinstance(schema, dict) else enumerate(schema) if isinstance(schema, list) else ()
    for name, member in members:
        if name not in ("if", "then", "else", "not"):
            yield from undescribed(member, f"{path}/{name}")


@pytest.mark.parametrize("path", SCHEMAS, ids=lambda path: path.name)
def test_schemas_are_valid_and_describe_every_key(path):
    schema = json.loads(path.read_text())
    Draft202012Validator.check_schema(schema)
    assert list(undescribed(schema)) == []


def test_all_mistakes_come_together_with_their_lines(project):
    contract = """
        version: 1
        sorce: rows.csv
        rows: {id: row_id, lable: x}
        groups:
          entity: {column: entity, isolate: [tset]}
        membership: {files: {train: a.txt, test: b.txt}, scheme: kfolds}
        partitions:
          train: {rows: 1.0}
          test: {rows: {min: 30%, max: 20%}, groups: lots}
        classes: {min_rows: 2}
    """
    assert project.write({"split-contract.yaml": contract}).audit()["error"].splitlines() == [
        'split-contract.yaml:2: sorce: unknown key; did you mean "source"?',
        'split-contract.yaml:3: rows.lable: unknown key; did you mean "label"?',
        'split-contract.yaml:5: groups.entity.isolate: there is no partition "tset"; did you mean "test"?',
        'split-contract.yaml:6: membership.scheme: must be repeated or kfold, not "kfolds"; did you mean "kfold"?',
        "split-contract.yaml:8: partitions.train.rows: 1.0 is ambiguous; write 1 for a count or 100% for a share",
        'split-contract.yaml:9: partitions.test.groups: must be a count (4) or a share (20%, 0.2, 1/3), not "lots"',
        "split-contract.yaml:9: partitions.test.rows: min (30%) is more than max (20%)",
        "split-contract.yaml:10: classes: has no effect without rows.label",
    ]


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ("", "split-contract.yaml: the contract is empty"),
        ("- a", "must be a mapping of keys to values, not a list"),
        ("source: rows.csv", 'the key "version" is missing'),
        ("version: 2", "version: must be 1, not 2"),
        ("version: 1\nrows: {id: a", "this is not valid YAML"),
        ("version: 1\nrows:\n\tid: a", "indent with spaces, not tabs"),
        ("version: 1\nname: a\nname: b", 'split-contract.yaml:3: the key "name" is given twice'),
        (TWENTY_TERMS, "it names no membership, and split-artifact.json has none"),
        (TWENTY_TERMS + "membership: {column: a, fold: b}", "membership takes one form, not column and fold"),
        (TWENTY_TERMS + "membership: {column: a, delimiter: ';'}", "put it under source"),
        (TWENTY_TERMS + "membership: {lists: l.json, holds: entiy}", 'did you mean "entity"?'),
        (TWENTY_TERMS + "membership: {column: splt}", 'rows.csv: there is no column "splt" (it has row_id and entity)'),
        (TWENTY_TERMS + "membership: {lists: test.text}", 'test.text: no such file; did you mean "test.txt"?'),
        (TWENTY_TERMS + "waivers: [{rule: row-size, max: 1, reason: x}]", "must be a rule that can be waived"),
        (TWENTY_TERMS + "partitions: {test: {rows: 120%}}", "120% is more than the whole"),
        (TWENTY_TERMS + "partitions: {test: {}, Test: {}}", "partitions.Test: is given twice"),
        ("version: 1\nmembership: {column: split}", "needs a source, or a table"),
        ("version: 1\npartitions: {test: {groups: 1}}", "partitions.test.groups: has no effect without groups"),
        ("version: 1\ngroups: {g: {pattern: 'r.'}}", "put the value in a capture group"),
        ("version: 1\ngroups: {g: {pattern: '(?=a)(b)'}}", "split-contract.yaml:2: groups.g.pattern"),
        ("version: 1\nsource: {path: rows.csv, encoding: klingon}", '"klingon" is not a text encoding'),
    ],
)
def test_an_invalid_contract_is_an_error(project, contract, message):
    assert message in project.write_twenty_row_split().write({"split-contract.yaml": contract}).audit()["error"]


def test_yaml_keeps_what_was_typed(project):
    contract = "version: 1\nsource: rows.csv\nrows: {id: 007}\ngroups: {country: no}\nmembership: {column: 2026}\n"
    project.write({"rows.csv": "007,no,2026\na,x,train\nb,y,test\nc,y,test\n", "split-contract.yaml": contract})
    assert get_sizes(project.audit()) == {"train": (1, 1), "test": (2, 1)}


def test_a_json_contract_with_tabs_and_a_name(project):
    contract = {"version": 1, "membership": {"files": {"train": "train.txt", "test": "test.txt"}}}
    project.write_twenty_row_split().write({"mine.split-contract.json": json.dumps(contract, indent="\t")})
    assert project.run("record", "mine.split-contract.json").exit_code == 0
    assert project.artifact("mine.split-artifact.json")["observed"]["rows"] == 20


@pytest.mark.parametrize(
    ("artifact", "message"),
    [
        ("", "split-artifact.json: the file is empty"),
        ('{"version": 1,\n"membership": }', "split-artifact.json:2: this is not valid JSON"),
        (
            '{"version": 1,\n"membrship": {}}',
            'split-artifact.json:2: membrship: unknown key; did you mean "membership"',
        ),
        ({"version": 1, "membership": {"train": [*IDS * 10, None]}}, "membership.train[200]: must be text or a number"),
    ],
)
def test_an_invalid_artifact_is_an_error(project, artifact, message):
    assert message in project.write_twenty_row_split().write({"split-artifact.json": artifact}).audit()["error"]


@pytest.mark.parametrize(
    ("terms", "total", "expected"),
    [
        ({"train": None, "test": "21%"}, 5, {"test": (2, 2)}),
        ({"train": "79%", "test": None}, 5, {"train": (3, 3)}),
        ({"train": "93%", "test": "7%"}, 100, {"train": (92, 93), "test": (7, 8)}),
        ({"train": None, "test": "1/3"}, 6, {"test": (2, 2)}),
        ({"train": None, "test": {"min": "15%", "max": 0.25}}, 21, {"test": (4, 5)}),
        ({"train": None, "test": {"min": 3}}, 21, {"test": (3, 21)}),
        ({"train": "70%", "val": "15%", "test": "15%"}, 10, {"train": (6, 8), "val": (1, 2), "test": (1, 2)}),
        ({"train": "70%", "val": "15%", "test": "15%"}, 100, {"train": (70, 70), "val": (15, 15), "test": (15, 15)}),
    ],
)
def test_shares_become_counts(terms, total, expected):
    roles = {"train": "train", "val": "validation", "test": "test"}
    partitions = [
        PartitionSettings(name, roles[name], parse_size(rows) if rows else None) for name, rows in terms.items()
    ]
    found = {p.name: compute_allowed_counts(p, "rows", total, partitions) for p in partitions if p.rows}
    assert found == {name: Bounds(*bounds) for name, bounds in expected.items()}


def test_every_scikit_learn_holdout_meets_its_own_share():
    from sklearn.model_selection import ShuffleSplit

    for total in (5, 20, 100, 137, 1000):
        for percent in range(1, 80):
            terms = [
                PartitionSettings("train", "train", parse_size(f"{100 - percent}%")),
                PartitionSettings("test", "test", parse_size(f"{percent}%")),
            ]
            drawn = next(ShuffleSplit(1, test_size=percent / 100, random_state=0).split(range(total)))
            for partition, rows in zip(terms, drawn, strict=True):
                assert len(rows) in compute_allowed_counts(partition, "rows", total, terms)


def test_all_of_the_rows_is_not_one_row():
    assert Size(max=Fraction(1)) != Size(max=1)
    assert parse_size("20%") == parse_size(0.2)
