from pathlib import Path

import pytest

from gate.contract.paths import PathResolver
from gate.contract.read import parse_contract
from gate.rules.amendments import find_amendments

BASE = {
    "version": "1",
    "source": "rows.csv",
    "rows": "{id: id, label: label, time: at}",
    "groups": "{patient: patient, site: site}",
    "membership": "{files: {train: train.txt, test: test.txt}}",
}


def compare(before, after, **options):
    def create_contract(terms):
        text = "".join(f"{key}: {value}\n" for key, value in (BASE | terms).items() if value)
        return parse_contract(text, PathResolver(Path("/"), Path("/"), Path("/")), "split-contract.yaml")

    return find_amendments(create_contract(before), create_contract(after), **options)


def format_partitions(test):
    return f"{{train: {{}}, test: {{{test}}}}}"


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("stage", None, "active"),
        ("source", "rows.csv", "[{path: ./rows.csv}]"),
        ("rows", "{id: id}", "{noun: row, id: {column: id}}"),
        ("groups", "{a: a, b: b, c: c}", "{a: a, c: c, b: b}"),
        ("groups", "{patient: p}", "{patient: {column: p, noun: patient, isolate: [test, train], reason: Why.}}"),
        ("groups", "{site: {pattern: '(.)'}}", "{site: {column: id, pattern: '(.)'}}"),
        ("membership", "{files: {a: a, b: b}}", "{files: {b: b, A: a}, holds: ids, scheme: repeated}"),
        ("partitions", None, "{test: {role: test}, train: {}}"),
        ("partitions", format_partitions("groups: 20%"), format_partitions("groups: 1/5")),
        ("partitions", format_partitions("rows: {max: 0.25}"), format_partitions("rows: {min: 0, max: 25%}")),
        ("owners", "{evaluation: [owner, other]}", "{evaluation: [Other, '@owner']}"),
        ("time", "{gap: 7d}", "{ordered: true, gap: 1w}"),
        ("duplicates", None, "false"),
        ("duplicates", "{columns: [a, b]}", "{columns: [b, a], normalize: false}"),
        ("splitter", "{name: ShuffleSplit, test_size: 0.2}", "{test_size: 20%, name: ShuffleSplit, n_splits: 1}"),
        ("reports", "[a.md, b.md]", "[b.md, ./a.md]"),
        ("waivers", "[{rule: group-overlap, max: 1, reason: A.}]", "[{rule: group-overlap, max: 1, reason: B.}]"),
    ],
)
def test_another_spelling_is_no_amendment(key, before, after):
    assert compare({key: before}, {key: after}) == []


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("reports", "[a.md]", "[a.md, 'paper/*.tex']"),
        ("rows", "{id: id}", "{id: id, label: label, time: at, parent: original}"),
        ("classes", None, "{min_rows: 2}"),
        ("classes", "{min_rows: 2}", "{min_rows: 2, max_shift: 5%}"),
        ("time", None, "{gap: 1d, label_delay: 3d}"),
        ("duplicates", None, "{columns: [text], normalize: true}"),
        ("duplicates", "{columns: [text]}", "{columns: [text], similarity: 0.9}"),
        ("features", "{columns: [a], forbidden: [b]}", "{columns: [a], forbidden: [b, c]}"),
        ("partitions", None, format_partitions("max_uses: 1, max_group_share: 50%")),
        ("source", "rows.csv", "{path: rows.csv, format: csv, delimiter: ',', encoding: utf-8}"),
    ],
)
def test_asking_more_is_exempt_and_undoing_it_is_not(key, before, after):
    assert {each.is_exempt for each in compare({key: before}, {key: after})} == {True}
    assert not all(each.is_exempt for each in compare({key: after}, {key: before}))


@pytest.mark.parametrize(
    ("key", "before", "after", "expected_text"),
    [
        (
            "partitions",
            format_partitions("rows: 20%"),
            format_partitions("rows: 0.8"),
            "partitions.test.rows: was 20%, now 80%",
        ),
        ("partitions", None, format_partitions("groups: 1"), "partitions.test.groups: set to 1"),
        ("partitions", None, format_partitions("role: train"), "partitions.test.role: set to train"),
        (
            "partitions",
            format_partitions("rows: 1/3"),
            format_partitions("rows: 33.3%"),
            "partitions.test.rows: was 1/3, now 33.3%",
        ),
        (
            "partitions",
            format_partitions("rows: {max: 1}"),
            format_partitions("rows: {max: 100%}"),
            "partitions.test.rows: was at most 1, now at most 100%",
        ),
        ("groups", "{a: a, b: b}", "{b: b, a: a}", "sampling unit: was a, now b"),
        ("groups", "{a: a}", "{a: id}", "groups.a.column: was a, now id"),
        ("groups", "{a: a}", "{a: {column: a, isolate: []}}", "groups.a.isolate: was every partition, now []"),
        ("rows", "{id: id, label: a}", "{id: id, label: b}", "rows.label: was a, now b"),
        ("rows", "{id: id}", "{id: id, exclude: {path: x, reason: Bad.}}", "rows.exclude.path: set to x"),
        ("owners", "{evaluation: [owner]}", "{evaluation: [author]}", "owners.evaluation: was owner, now author"),
        ("stage", None, "planned", "stage: was active, now planned"),
        ("classes", "{min_rows: 5}", "{min_rows: 6}", "classes.min_rows: was 5, now 6"),
        ("time", "{gap: 7d}", "{gap: 36h}", "time.gap: was 7d, now 36h"),
        ("time", "{cutoff: 2026-06-01}", "{ordered: true}", "time.cutoff: removed (was 2026-06-01)"),
        ("duplicates", "{columns: [a]}", "{columns: [a, id]}", "duplicates.columns: was a, now a and id"),
        ("dependents", "[a.json]", None, "dependents: removed (was a.json)"),
        ("waivers", None, "[{rule: group-overlap, max: 4, reason: Old.}]", "waivers.group-overlap.max: set to 4"),
        ("membership", "{column: s}", "{column: s, unused: allowed}", "membership.unused: set to allowed"),
        (
            "splitter",
            "{name: train_test_split}",
            "{name: train_test_split, shuffle: false}",
            "splitter.shuffle: set to false",
        ),
        (
            "splitter",
            "{name: ShuffleSplit}",
            "{name: ShuffleSplit, random_state: 0}",
            "splitter.random_state: set to 0",
        ),
    ],
)
def test_any_other_change_is_named_and_needs_approval(key, before, after, expected_text):
    assert [(str(each), each.is_exempt) for each in compare({key: before}, {key: after})] == [(expected_text, False)]


@pytest.mark.parametrize("after", ["false", "{columns: [blank]}", "{files: path}"])
def test_rows_without_identity_cannot_lose_their_default_duplicate_check(after):
    assert not all(each.is_exempt for each in compare({}, {"duplicates": after}, has_identity=False))


def test_declaring_the_partitions_does_not_change_what_is_isolated():
    terms = {"membership": "{column: split}", "groups": "{patient: {column: patient, isolate: [test]}}"}
    assert [each.is_exempt for each in compare(terms, terms | {"partitions": format_partitions("")})] == [True]


LOOKUP = "{patient: {column: session, lookup: {table: %s, key: session, value: %s}}}"
FILES = "{files: {train: train.txt, test: test.txt}%s}"
SEPARATION = "{axes: [{start: a, end: b}], min_distance: 5%s}"


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("groups", LOOKUP % ("a.csv", "speaker"), LOOKUP % ("a.csv", "session")),
        ("groups", LOOKUP % ("a.csv", "speaker"), LOOKUP % ("b.csv", "speaker")),
        ("groups", "{pair: {unordered: [a, b]}}", "{pair: {column: [a, b]}}"),
        ("groups", "{a: a}", "{a: {column: a, optional: true}}"),
        ("groups", "{a: {column: a, isolate: [], known: required}}", "{a: {column: a, isolate: []}}"),
        ("groups", "{a: {column: a, isolate: undecided}}", "{a: {column: a, isolate: []}}"),
        ("groups", "{a: a, b: b}", "{a: a}"),
        ("source", "rows.csv", "{path: rows.csv, where: {language: en}}"),
        ("source", "rows.csv", "{path: rows.csv, rename: {visit: patient}}"),
        ("source", "rows.csv", "{path: rows.csv, store: lake}"),
        ("membership", FILES % "", FILES % ", repeats: allowed"),
        ("partitions", None, format_partitions("may_overlap: [train]")),
        ("time", "{ordered: true}", "{ordered: true, per: patient}"),
        ("time", "{gap: {steps: 20}}", "{gap: {steps: 2}}"),
        ("time", "{gap: 20d}", "{gap: {steps: 20}}"),
        ("separation", SEPARATION % "", SEPARATION % ", within: site"),
        ("contamination", "{columns: [a]}", "{columns: [a], coverage: 100%}"),
        ("contamination", "{columns: [a, b]}", "{columns: [a]}"),
        ("changes", None, "{held_out: append}"),
    ],
)
def test_loosening_any_setting_needs_approval(key, before, after):
    assert not all(each.is_exempt for each in compare({key: before}, {key: after}))


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("groups", None, "{a: a}"),
        ("groups", "{a: a}", "{a: a, b: {column: b, isolate: [test], optional: true}}"),
        ("separation", None, SEPARATION % ", within: site"),
        ("contamination", None, "{columns: [a], coverage: 100%}"),
        ("contamination", "{columns: [a]}", "{columns: [a, b]}"),
        ("time", None, "{ordered: true, per: patient}"),
        ("source", "rows.csv", "[part0.csv, part1.csv]"),
    ],
)
def test_further_level_or_rule_and_renamed_files_are_exempt(key, before, after):
    assert {each.is_exempt for each in compare({key: before}, {key: after})} == {True}
