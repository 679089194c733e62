"""Audits whose contracts use paths, lists and lookups, and the default duplicate check with groups."""

import json

import pytest

from tests.support import get_sizes, list_errors


@pytest.fixture
def audit(project):
    def audit_records(terms, files=None, **partitions):
        paths = {name: f"{name}.jsonl" for name in partitions}
        contract = f"version: 1\nmembership: {{files: {json.dumps(paths)}}}\n{terms}\n"
        texts = {paths[name]: "".join(json.dumps(row) + "\n" for row in rows) for name, rows in partitions.items()}
        return project.write({**texts, **(files or {}), "split-contract.yaml": contract}).audit()

    return audit_records


def count_errors(audit):
    return {rule: count for rule, count, _ in list_errors(audit)}


def build_chat(*prompts):
    return {
        "messages": [{"role": "system", "content": "Be brief."}, *({"role": "user", "content": p} for p in prompts)]
    }


def test_list_items_are_groups_in_any_spelling(audit):
    train = [{"id": 1, "authors": ["102.0", "ann"]}, {"id": 2, "authors": ["ann"]}]
    test = [{"id": 3, "authors": ["bo", 102, "bo"]}, {"id": 4, "authors": "ann"}]
    result = audit("rows: {id: id}\ngroups: {author: authors}", train=train, test=test)
    assert list_errors(result) == [("group-overlap", 2, ["102", "ann"])]
    assert get_sizes(result) == {"train": (2, 2), "test": (2, 3)}


@pytest.mark.parametrize(
    ("test_prompts", "normalize", "expected"),
    [(["a b", "c"], False, 1), (["c", "a b"], False, 0), (["a b"], False, 0), (["A\nb", "C"], True, 1)],
)
def test_list_content_is_compared_whole(audit, test_prompts, normalize, expected):
    terms = f"duplicates: {{columns: ['messages[role=user].content'], normalize: {json.dumps(normalize)}}}"
    result = audit(terms, train=[build_chat("a b", "c"), build_chat()], test=[build_chat(*test_prompts), build_chat()])
    assert count_errors(result).get("duplicates", 0) == expected


def test_unordered_content_is_normalized_before_it_is_sorted(audit):
    terms = "duplicates: {columns: [{unordered: [a, b]}], normalize: true}"
    result = audit(terms, train=[{"a": "Pear", "b": "apple"}], test=[{"a": "Apple", "b": "pear"}])
    assert count_errors(result) == {"duplicates": 1}


def test_content_that_one_partition_lacks_does_not_pass(audit):
    test = [{"messages": [{"role": "human", "content": "a"}]}]
    result = audit("duplicates: {columns: ['messages[role=user].content']}", train=[build_chat("a")], test=test)
    assert result["verdict"] != "ACCEPT"
    assert "no row of test has a value" in json.dumps(result)


def test_id_label_time_and_parent_take_paths_and_lookups(audit):
    terms = """rows: {id: m.id, label: m.y, parent: m.of, time: {column: m.day, lookup: {table: days.json}}}
time: {ordered: true}"""
    train = [{"m": {"id": "a", "y": "cat", "day": 2}}]
    test = [{"m": {"id": "b", "y": "cat", "day": 1, "of": "a"}}, {"m": {"id": "c", "y": "cat", "day": 3}}]
    days = {"days.json": {"1": "2024-01-01", "2": "2024-01-02", "3": "2024-01-03"}}
    assert count_errors(audit(terms, days, train=train, test=test)) == {"derived-rows": 1, "time-order": 1}


def test_lookup_table_is_a_recorded_input(project, audit):
    terms = "rows: {id: id}\ngroups: {speaker: {column: session, lookup: {table: map.json}}}"
    partitions = {"train": [{"id": 1, "session": "s1"}], "test": [{"id": 2, "session": "s2"}]}
    assert audit(terms, {"map.json": {"s1": "ann", "s2": "bo"}}, **partitions)["verdict"] == "ACCEPT"
    assert project.run("record").exit_code == 0
    changed = audit(terms, {"map.json": {"s1": "ann", "s2": "ann"}}, **partitions)
    assert {"group-overlap", "artifact-stale"} <= count_errors(changed).keys()


def test_invalid_pattern_inside_a_lookup_names_its_field(audit):
    terms = "groups: {g: {any: [a, {column: b, lookup: {table: m.csv, key: {column: k, pattern: 'x'}, value: v}}]}}"
    assert "groups.g.pattern" in audit(terms, train=[{"a": 1, "b": 2}], test=[{"a": 3, "b": 4}])["error"]


def build_notes(patients, build_text):
    return [
        {"patient": f"p{patient}", "note": build_text(patient, index)} for patient in patients for index in range(4)
    ]


def test_default_check_finds_a_copy_under_another_group(audit):
    def build_text(patient, index):
        return f"Visit {index} of case {patient}: the wound is healing well."

    train, test = build_notes(range(6), build_text), build_notes(range(6, 9), build_text)
    assert count_errors(audit("groups: {patient: patient}", train=train, test=test)) == {}
    test[0]["note"] = train[5]["note"]
    assert count_errors(audit("groups: {patient: patient}", train=train, test=test)) == {"duplicates": 1}


@pytest.mark.parametrize(
    "build_text",
    [
        lambda _, index: f"Every speaker reads sentence number {index} of the script.",
        lambda patient, index: f"A remark that only speaker {patient} makes, {index}." if index else "Thank you.",
        lambda patient, index: str((patient + index) % 5),
    ],
    ids=["script", "common reply", "few values"],
)
def test_default_check_accepts_content_that_groups_share_naturally(audit, build_text):
    train, test = build_notes(range(6), build_text), build_notes(range(6, 9), build_text)
    assert audit("groups: {patient: patient}", train=train, test=test)["verdict"] == "ACCEPT"


@pytest.mark.parametrize(
    ("second", "expected"), [("train", {}), ("test", {"duplicates": 1, "derived-rows": 1})], ids=["train", "test"]
)
def test_may_overlap_allows_copies_and_derived_rows_in_one_pair_only(audit, second, expected):
    terms = """rows: {id: id, parent: of}
duplicates: {columns: [text]}
partitions: {pretrain: {role: train, may_overlap: [train]}, train: {}, test: {}}"""
    partitions = {name: [{"id": name, "text": name, "of": None}] for name in ("pretrain", "train", "test")}
    partitions[second].append({"id": "copy", "text": "pretrain", "of": "pretrain"})
    assert count_errors(audit(terms, **partitions)) == expected
