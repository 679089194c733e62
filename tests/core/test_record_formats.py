"""FASTA, CoNLL, COCO and Arrow: each record is a row, and damage is an error that names its location."""

import gzip
import io
import json
import random
import re

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gate.contract.tables import Table
from gate.engine.database import Database, Engine
from gate.errors import InputError
from gate.formats import line_blocks, scan_file
from gate.formats.files import File
from gate.formats.registry import detect_format
from tests.support import get_sizes, list_errors

WORDS = ["the", "#", "#tag", "-", "-DOC", "1", "1-2", '"', "'s", "Zoë", "猫", ",", "_", ">", "a\\b"]


@pytest.fixture(scope="module")
def database():
    with Engine() as engine:
        yield Database(engine)


@pytest.fixture
def read_rows(database, tmp_path):
    def read(name, content, column_names, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        scan = scan_file(database, File(name, name, path, Table(name, **options)), {"id"})
        return database.fetch_all(
            t"select {[scan.find_column(each).sql for each in column_names]} from {scan.relation}"
        )

    return read


def save_variant(rng, text):
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    data = rng.choice([text, text.rstrip("\r\n")]).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return rng.choice([data, gzip.compress(data)])


def mutate(rng, data):
    index = rng.randrange(len(data))
    insertion = rng.choice([b"\n", b"\n\n", b">", b"\t", b" ", b"#", b"-", b"\xff", b"1", b""])
    return rng.choice([data[:index], data[:index] + insertion + data[index + rng.randrange(4) :]])


def generate_fasta(rng):
    rows, text = [], ""
    for index in range(rng.randint(1, 12)):
        description = rng.choice([None, "a > b", "é family=1"])
        sequence = "".join(rng.choices("ACGTacgtN-*", k=rng.randint(1, 50)))
        rows.append((f"s{index}|é", description, sequence))
        text += f">s{index}|é{rng.choice(' \t')}{description or ''}\n" + rng.choice(["", "; note\n"])
        width = rng.randint(5, 60)
        for start in range(0, len(sequence), width):
            text += sequence[start : start + width] + rng.choice(["\n", " \n", "\n\n"])
    return text, rows


@pytest.mark.parametrize("seed", range(20))
def test_each_fasta_record_is_a_row(read_rows, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(line_blocks, "BLOCK_BYTES", rng.choice([16, 100, 10_000]))
    text, rows = generate_fasta(rng)
    assert read_rows("a.fa", save_variant(rng, text), ["name", "description", "sequence"]) == rows


def generate_conll(rng, is_conllu):
    rows, text = [], ""
    delimiter, end = rng.choice([" ", "\t", "   "]), rng.choice(["\n", " \n"])
    for _ in range(rng.randint(1, 8)):
        words = rng.choices(WORDS + ["New York"] * is_conllu, k=rng.randint(1, 12))
        tags = rng.choices(["O", "B-LOC", "NOUN"], k=len(words))
        rows.append((" ".join(words), " ".join(tags)))
        text += "# text = x\n" if is_conllu else rng.choice(["", "-DOCSTART- -X- O\n\n"])
        for number, (word, tag) in enumerate(zip(words, tags, strict=True), 1):
            if is_conllu:
                text += rng.choice(["", f"{number}-{number + 1}" + "\t_" * 9 + "\n"])
                text += f"{number}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n"
                text += rng.choice(["", f"{number}.1" + "\t_" * 9 + "\n"])
            else:
                text += delimiter.join([word, "NN", tag]) + end
        text += rng.choice(["\n", "\n\n", " \n"])
    return text, rows


@pytest.mark.parametrize("name", ["a.conll", "a.conllu", "conllu.conll"])
@pytest.mark.parametrize("seed", range(12))
def test_each_conll_sentence_is_a_row(read_rows, monkeypatch, name, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(line_blocks, "BLOCK_BYTES", rng.choice([16, 100, 10_000]))
    text, rows = generate_conll(rng, "conllu" in name)
    assert read_rows(name, save_variant(rng, text), ["text", "tags"]) == rows


def parse_fasta_sequences(text):
    lines = [line.strip(" \t") for line in text.split("\n")]
    records = "".join("\n" if line[:1] == ">" else line for line in lines if line[:1] not in ";#")
    return [(re.sub("[ \t]", "", sequence),) for sequence in records.split("\n")[1:]]


def parse_conllu_texts(text):
    blocks = re.split(r"\n[ \t]*(?=\n)", text)
    tokens = [re.findall(r"(?m)^[ \t]*\d+\t([^\t]*)", block) for block in blocks]
    return [(" ".join(words),) for words in tokens if words]


@pytest.mark.parametrize(
    ("name", "generate", "column_name", "parse"),
    [
        ("a.fa", generate_fasta, "sequence", parse_fasta_sequences),
        ("a.conllu", lambda rng: generate_conll(rng, True), "text", parse_conllu_texts),
    ],
)
def test_a_mutated_file_matches_a_simple_parser_or_is_an_error(read_rows, name, generate, column_name, parse):
    error_count = 0
    for seed in range(200):
        rng = random.Random(seed)
        data = mutate(rng, generate(rng)[0].encode())
        try:
            rows = read_rows(name, data, [column_name])
        except InputError:
            error_count += 1
        else:
            assert rows == parse(data.decode()), seed
    assert 20 < error_count < 180


@pytest.mark.parametrize("seed", range(8))
def test_each_coco_image_is_a_row(read_rows, seed):
    rng = random.Random(seed)
    names = {3: "cat", 1: "dog", 8: "owl"}
    image_ids = rng.sample(range(1000), rng.randint(1, 30))
    pairs = [(rng.choice(image_ids), rng.choice(list(names))) for _ in range(rng.randrange(40))]
    members = [
        ("images", [{"id": each, "file_name": f"{each}.jpg"} for each in image_ids]),
        ("annotations", [{"image_id": image, "category_id": category, "bbox": [1.5]} for image, category in pairs]),
        ("categories", [{"id": key, "name": name} for key, name in names.items()]),
    ]
    text = json.dumps(dict(rng.sample(members, 3)), indent=rng.choice([None, 1]))
    assert read_rows("a.json", save_variant(rng, text), ["id", "file_name", "categories"]) == [
        (str(each), f"{each}.jpg", sorted({names[category] for image, category in pairs if image == each}))
        for each in image_ids
    ]


def test_json_with_nested_images_is_not_coco(read_rows):
    document = {"data": [{"id": "a", "images": [{"id": 1}], "categories": ["x"]}]}
    assert read_rows("a.json", json.dumps(document), ["id"]) == [("a",)]


def encode_arrow(table, *, is_file=False, compression=None):
    output = io.BytesIO()
    create_writer = pa.ipc.new_file if is_file else pa.ipc.new_stream
    with create_writer(output, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=7)
    return output.getvalue()


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("seed", range(3))
def test_each_arrow_record_is_a_row(read_rows, is_file, compression, seed):
    rng = random.Random(seed)
    words = rng.choices([*WORDS, None], k=rng.randint(1, 40))
    texts = pa.array(words, pa.string())
    table = pa.table(
        {"id": range(len(words)), "view": pa.array(words, pa.string_view()), "code": texts.dictionary_encode()}
    )
    data = encode_arrow(table, is_file=is_file, compression=compression)
    assert read_rows("a.arrow", data, table.column_names) == [(index, word, word) for index, word in enumerate(words)]


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
@pytest.mark.parametrize("column_count", [1, 2, 30])
def test_an_arrow_file_written_by_polars_is_read(read_rows, compression, column_count):
    frame = pl.DataFrame({f"text{index}": ["first", "second"] for index in range(column_count)})
    data = frame.write_ipc(None, compression=compression).getvalue()
    assert read_rows("a.arrow", data, frame.columns) == [("first",) * column_count, ("second",) * column_count]


@pytest.mark.parametrize("is_file", [False, True])
def test_every_truncation_of_an_arrow_file_is_an_error(read_rows, is_file):
    data = encode_arrow(pa.table({"id": range(20)}), is_file=is_file)
    for length in range(4, len(data), 4):
        with pytest.raises(InputError, match="not a whole Arrow file"):
            read_rows("a.arrow", data[:length], ["id"])


TOKEN = "1\ta" + "\t_" * 8 + "\n"
COCO = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "cat"}]}


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.fa", "ACGT\n>a\nAC\n", 1, "before the first FASTA header"),
        ("a.fa", ">a\nAC\n>b\n", 3, "has no sequence"),
        ("a.fa", ">a\nAC>b\nGT\n", 2, "neither a FASTA header"),
        ("a.fa", ">a\nAC\n<<<<<<< HEAD\n", 3, "merge conflict"),
        ("a.fa", b">a\nAC\n>caf\xe9\nAC\n", 3, "not UTF-8"),
        ("a.conll", "a NN O\nb NN O\n\nc N", 4, "has 2 fields where the other tokens have 3"),
        ("a.conllu", TOKEN + "\n# sent_id = 2\n", 3, "truncated"),
        ("a.conllu", TOKEN + TOKEN, 2, "follows no blank line"),
        ("a.conllu", TOKEN + "2\tb\t_", 2, "has 3 fields"),
        ("a.json", json.dumps(COCO)[:-3], 1, "not valid JSON"),
        ("a.json", json.dumps(COCO | {"images": [{"id": 1}, {"file_name": "b"}]}), None, "has no `id`"),
        (
            "a.json",
            json.dumps(COCO | {"annotations": [{"image_id": 1, "category_id": 2}]}),
            None,
            "not in `categories`",
        ),
        ("a.arrow", "id\n1\n", None, "does not start with an Arrow schema"),
        pytest.param("a.arrow", encode_arrow(pa.table({"id": [1]})) * 2, None, "follows its end marker", id="joined"),
    ],
)
def test_a_malformed_file_is_an_error(read_rows, name, content, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_rows(name, content, [])
    assert raised.value.line == line


@pytest.mark.parametrize(
    ("suffix", "train", "test"),
    [
        ("fasta", ">a\nACGT\nAC\n>b\nGG\n", ">c other\nACG\nTAC\n>d\nGGA\n"),
        ("conll", "Hi O\nAnn B-PER\n\nBye O\n", "Hi O\nAnn O\n\nAnn O\nHi O\n"),
    ],
)
def test_the_default_content_ignores_names_and_tags(project, suffix, train, test):
    contract = f"version: 1\nmembership: {{files: {{train: train.{suffix}, test: test.{suffix}}}}}"
    audit = project.write({f"train.{suffix}": train, f"test.{suffix}": test, "split-contract.yaml": contract}).audit()
    assert [(rule, count) for rule, count, _ in list_errors(audit)] == [("duplicates", 1)]


def test_a_saved_dataset_directory_stands_for_its_shards(project):
    files = {
        "train/data-00000-of-00002.arrow": ["a", "b"],
        "train/data-00001-of-00002.arrow": ["c"],
        "train/cache-1f.arrow": ["a"],
        "test/data-00000-of-00001.arrow": ["d"],
    }
    project.write({name: encode_arrow(pa.table({"id": ids})) for name, ids in files.items()})
    contract = "version: 1\nmembership: {files: {train: train, test: test/}}"
    project.write({"train/state.json": {}, "test/state.json": {}, "split-contract.yaml": contract})
    assert get_sizes(project.audit()) == {"train": (3,), "test": (1,)}
    (project.root / "train/data-00001-of-00002.arrow").unlink()
    assert "has 1 of its 2 shards" in project.audit()["error"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"id;label\na1;x\na2;y\n", ("csv", ";", True)),
        (b"Export\nimage,size\na.jpg,3\nb.jpg,4\n", ("csv", ",", True)),
        (b"a.jpg 3\nb.jpg 4\n", ("csv", " ", False)),
        (b"2\n1 2 0\n3 4 0\n", ("csv", " ", False)),
        (b"a1\t3\na2\t4\n", ("tsv", "\t", False)),
        (b"my a.jpg\nmy b.jpg\n", ("list", None, False)),
        (b"patient\np1\np2\n", ("list", None, True)),
        (b'{"a": 1}\n{"a": 2}\n', ("jsonl", None, None)),
        (b"[1, 2]", ("json", None, None)),
        (b'{"images": [{"id": 1, "file_name": "a"}], "annotations": []}', ("coco", None, None)),
        (gzip.compress(b">a\nACGT\n", mtime=0), ("fasta", None, None)),
        (b"Hi O\nAnn B-PER\n\nBye O\nnow O\n", ("conll", None, None)),
        (("# text = a\n" + TOKEN).encode("utf-16"), ("conll", None, None)),
        pytest.param(encode_arrow(pa.table({"id": [1]})), ("arrow", None, None), id="arrow"),
        pytest.param(pd.DataFrame({"id": [1]}).to_parquet(), ("parquet", None, None), id="parquet"),
    ],
)
def test_a_format_is_detected_from_content(tmp_path, content, expected):
    (tmp_path / "data").write_bytes(content)
    detection = detect_format(File("data", "data", tmp_path / "data", Table("data")))
    assert (detection.format.name, detection.delimiter, detection.has_header) == expected
