"""The rule `contamination`, through the command line."""

import csv
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import get_finding, list_errors

FILES = "version: 1\nrows: {id: id}\nmembership: {files: {train: train.jsonl, test: test.jsonl}}\n"
COLUMN = "version: 1\nsource: rows.jsonl\nrows: {id: id}\nmembership: {column: part}\n"
RULE = "contamination: {columns: [text]}\n"
QUESTION = "How many legs do three spiders and two ants have in total?"


def draw_text(seed, word_count=14):
    rng = random.Random(seed)
    return " ".join(f"w{rng.randrange(10_000)}" for _ in range(word_count))


def format_records(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def build_chat(*contents, system_prompt=None):
    messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
    return messages + [{"role": "user", "content": content} for content in contents]


def write_files(project, train_values, test_values, settings=RULE):
    files = {
        f"{name}.jsonl": format_records({"id": f"{name}{index}", "text": value} for index, value in enumerate(values))
        for name, values in (("train", train_values), ("test", test_values))
    }
    return project.write({**files, "split-contract.yaml": FILES + settings})


def write_rows(project, rows, contract=COLUMN + RULE):
    records = ({"id": f"r{index}", "text": text, "part": part} for index, (text, part) in enumerate(rows))
    return project.write({"rows.jsonl": format_records(records), "split-contract.yaml": contract})


def test_a_finding_shows_the_item_beside_the_passage(project):
    document = "Quiz.\nHOW many legs do four spiders\nand two ants have in total? Think."
    audit = write_files(project, [draw_text(0), document], [draw_text(1), draw_text(2), QUESTION]).audit()
    assert list_errors(audit) == [("contamination", 1, ["test2"])]
    item, passage, limits = get_finding(audit, "contamination")["details"]
    assert item == f'test2 (test.jsonl row 3): "{QUESTION}"'
    assert passage == (
        '91.7% of it is in train1 (train.jsonl row 2): "HOW many legs do four spiders and two ants have in total"'
    )
    assert "paraphrase" in limits


@pytest.mark.parametrize(("coverage", "verdict"), [("90%", "HOLD"), ("95%", "ACCEPT")])
def test_coverage_is_the_threshold(project, coverage, verdict):
    settings = f"contamination: {{columns: [text], coverage: {coverage}}}"
    assert write_files(project, [QUESTION.replace("three", "3")], [QUESTION], settings).audit()["verdict"] == verdict


def test_violations_list_every_row_with_its_match(project):
    questions = [draw_text(seed) for seed in range(12)]
    write_files(project, [f"See: {question}" for question in questions], [*questions, questions[0], "Too short."])
    project.run("check", "--violations", "out.csv")
    with (project.root / "out.csv").open() as file:
        rows = [
            (row["rule"], row["id"], row["file"], row["row"], row["matched_partition"], row["matched_id"])
            for row in csv.DictReader(file)
        ]
    assert rows == [
        ("contamination", f"test{n}", "test.jsonl", str(n + 1), "train", f"train{n % 12}") for n in range(13)
    ]


@pytest.mark.parametrize(("limit", "verdict"), [(1, "HOLD"), (2, "ACCEPT")])
def test_a_waiver_counts_held_out_rows(project, limit, verdict):
    settings = RULE + f"waivers: [{{rule: contamination, max: {limit}, reason: Known and reported.}}]"
    audit = write_files(project, [f"See {QUESTION}"] * 3, [QUESTION, QUESTION.lower(), "Short."], settings).audit()
    assert audit["verdict"] == verdict


def test_only_an_earlier_role_counts(project):
    first, second, third = (draw_text(seed) for seed in range(3))
    rows = [
        (first, "train"),
        (f"{first} {draw_text(3)}", "test"),
        (second, "validation"),
        (f"{second} {draw_text(4)}", "test"),
        (f"{third} {draw_text(5)}", "validation"),
        (third, "test"),
    ]
    assert list_errors(write_rows(project, rows).audit()) == [("contamination", 1, ["r5"])]


@pytest.mark.parametrize("fold_count", [3, 40])
def test_each_fold_has_its_own_finding(project, fold_count):
    rows = [(QUESTION, 0), (f"{draw_text(0)} {QUESTION}", 1), (draw_text(1), 2), (f"{draw_text(1)} {draw_text(2)}", 2)]
    rows += [(draw_text(seed), seed) for seed in range(3, fold_count)]
    audit = write_rows(project, rows, COLUMN.replace("column:", "fold:") + RULE).audit()
    assert list_errors(audit) == [("contamination", 1, ["r0"])]
    assert get_finding(audit, "contamination")["split"] == "fold 0"


def test_partitions_that_may_overlap_are_not_compared(project):
    partitions = "partitions: {pretrain: {role: train, may_overlap: [test]}, train: {}, test: {}}\n"
    rows = [
        (f"See {QUESTION}", "pretrain"),
        (f"See {draw_text(0)}", "train"),
        (QUESTION, "test"),
        (draw_text(0), "test"),
    ]
    assert list_errors(write_rows(project, rows, COLUMN + partitions + RULE).audit()) == [("contamination", 1, ["r3"])]


def test_excluded_and_unlisted_rows_are_not_searched(project):
    contract = "version: 1\nsource: rows.jsonl\nrows: {id: id, exclude: {path: x.txt, reason: Spam.}}\n"
    contract += "membership: {files: {train: a.txt, test: b.txt}}\n"
    write_rows(project, [(f"See {QUESTION}", 0), (draw_text(0), 0), (QUESTION, 0)], contract + RULE)
    assert project.write({"a.txt": "r1\n", "b.txt": "r2\n", "x.txt": "r0\n"}).audit()["verdict"] == "ACCEPT"
    assert list_errors(project.write({"a.txt": "r0\n", "x.txt": "r1\n"}).audit()) == [("contamination", 1, ["r2"])]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_each_string_of_a_chat_is_one_text(project, suffix):
    words = draw_text(0, 20).split()
    chats = [build_chat("Hi", f'Say "this":\n{QUESTION}'), build_chat(" ".join(words[:10]), " ".join(words[10:]))]
    write_files(project, chats, [" ".join(words), QUESTION])
    pq.write_table(pa.table({"id": ["train0", "train1"], "text": chats}), project.root / "train.parquet")
    project.write({"split-contract.yaml": FILES.replace("train.jsonl", f"train.{suffix}") + RULE})
    assert list_errors(project.audit()) == [("contamination", 1, ["test1"])]


@pytest.mark.parametrize(("test_count", "prompt_count"), [(3, 1), (30, 1), (30, 3)])
def test_a_shared_system_prompt_is_a_template(project, test_count, prompt_count):
    def build_chats(seeds):
        return [build_chat(draw_text(seed), system_prompt=draw_text(-1000 - seed % prompt_count)) for seed in seeds]

    train_chats = [*build_chats(range(100, 120)), build_chat(f"Again: {draw_text(1)}")]
    audit = write_files(project, train_chats, build_chats(range(test_count))).audit()
    assert list_errors(audit) == [("contamination", 1, ["test1"])]


def test_an_item_that_both_partitions_repeat_is_no_template(project):
    audit = write_files(project, [f"{draw_text(seed)} {QUESTION}" for seed in range(20)], [QUESTION] * 20).audit()
    assert list_errors(audit)[0][:2] == ("contamination", 20)


def test_a_finding_shows_the_item_without_its_template(project):
    items = [f"{draw_text(0)}: {question}" for question in (QUESTION, *map(draw_text, range(1, 12)))]
    audit = write_files(project, [QUESTION], items).audit()
    assert get_finding(audit, "contamination")["details"][0] == f'test0 (test.jsonl row 1): "{QUESTION}"'


def test_a_row_counts_once_over_its_columns(project):
    records = [
        {"id": "a", "text": draw_text(0), "answer": draw_text(1)},
        {"id": "b", "text": draw_text(2), "answer": "4"},
    ]
    train = [{"id": "c", "text": f"{draw_text(1)} {draw_text(0)}", "answer": draw_text(2)}]
    files = {"train.jsonl": format_records(train), "test.jsonl": format_records(records)}
    project.write({**files, "split-contract.yaml": FILES + "contamination: {columns: [text, answer]}"})
    assert list_errors(project.audit()) == [("contamination", 2, ["a", "b"])]


def test_text_files_are_searched(project):
    contract = "version: 1\nmembership: {folders: {train: train, test: test}}\ncontamination: {files: path}\n"
    files = {
        "train/a.txt": f"{draw_text(0)}\r\n{QUESTION}".encode("utf-16"),
        "test/b.md": QUESTION,
        "test/c": draw_text(1),
    }
    audit = project.write({**files, "split-contract.yaml": contract}).audit()
    assert list_errors(audit) == [("contamination", 1, ["test/b.md"])]
    assert "test/c:1: this is not UTF-8" in project.write({"test/c": b"\x89PNG\x80"}).audit()["error"]


def test_short_rows_are_counted_in_a_warning(project):
    audit = write_files(project, ["What is love? Nobody knows."], ["What is love?", QUESTION]).audit()
    warning = get_finding(audit, "contamination")
    assert (audit["verdict"], warning["severity"], warning["examples"]) == ("ACCEPT", "warning", ["test0"])
    assert warning["message"].startswith("1 held-out row has no text with 6 or more tokens")


@pytest.mark.parametrize("partition", ["train", "test"])
def test_a_row_without_a_text_is_no_pass(project, partition):
    audit = write_rows(project, [(draw_text(0), "train"), (QUESTION, "test"), (None, partition)]).audit()
    assert audit["verdict"] == "ERROR"
    assert "1 row has no text (r2)" in audit["error"]


def test_an_empty_train_text_is_a_text(project):
    assert write_files(project, ["", " ", draw_text(0)], [QUESTION]).audit()["verdict"] == "ACCEPT"


def test_a_value_of_another_type_late_in_the_file_loses_no_row(project):
    texts = [*(f"text {index}" for index in range(5000)), 7.0, f"See {QUESTION}"]
    audit = write_files(project, texts, [QUESTION]).audit()
    assert "train5001 (train.jsonl row 5002)" in get_finding(audit, "contamination")["details"][1]


def test_a_missing_column_is_named(project):
    audit = write_files(project, ["a"], ["b"], "contamination: {columns: [txet]}").audit()
    assert 'there is no column "txet"' in audit["error"]


def test_the_html_report_highlights_the_passage_as_text(project):
    write_files(project, [f"<script>x</script> {QUESTION.replace('legs', '<legs>')} <b>"], [QUESTION])
    page = project.run("check", "--format", "html").stdout
    assert "<mark>How many &lt;legs&gt; do three spiders and two ants have in total</mark>? &lt;b&gt;" in page
    assert "<script" not in page
