"""Near-duplicates of texts and images."""

import base64
import io
import random
import re
import string
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from tests.support import get_finding, list_errors

FOLDERS = "version: 1\nmembership: {folders: {train: train, test: test}}\nduplicates: {files: path, similarity: 0.9}\n"


def compute_jaccard(first, second):
    a, b = ({text[n : n + 5] for n in range(len(text) - 4)} for text in (first, second))
    return Fraction(len(a & b), len(a | b))


def draw_letters(rng, count):
    return "".join(rng.choices(string.ascii_lowercase, k=count))


def audit_texts(table, train, test, similarity):
    lines = [*([text, "train"] for text in train), *([text, "test"] for text in test)]
    return table("text", lines, f"duplicates: {{columns: [text], similarity: {similarity}}}")


@pytest.mark.parametrize("threshold", ["0.5", "0.8", "0.9"])
@pytest.mark.parametrize("template", [0, 60])
def test_pairs_at_the_threshold_are_found_and_none_below_it(table, threshold, template):
    rng = random.Random(0)
    start = draw_letters(rng, template)
    train = [start + draw_letters(rng, 200 - template) for _ in range(600)]
    edit_sequences = ([text[:-cut] + draw_letters(rng, cut) for cut in range(1, 80)] for text in train[:300])
    above, below = [], []
    for text, edited_texts in zip(train, edit_sequences, strict=False):
        above.append([each for each in edited_texts if compute_jaccard(text, each) >= Fraction(threshold)][-1])
        below.append(next(each for each in edited_texts if compute_jaccard(text, each) < Fraction(threshold)))
    assert 294 <= get_finding(audit_texts(table, train, above, threshold), "near-duplicates")["count"] <= 300
    assert list_errors(audit_texts(table, train, below, threshold)) == []


def test_every_held_out_row_of_a_cluster_is_counted(table):
    rng = random.Random(0)
    text = draw_letters(rng, 400)
    variants = [f"{text} {number}" for number in range(2000)]
    assert list_errors(audit_texts(table, variants[:1500], [*variants[1500:], variants[-1], "unlike"], 0.9))[0][:2] == (
        "near-duplicates",
        501,
    )


def test_an_exact_copy_is_reported_once_and_case_does_not_count(table):
    audit = audit_texts(table, ["the same text", "Hi"], ["the same text", "hi", "ho", ""], 0.9)
    assert list_errors(audit) == [("duplicates", 1, ["r2 = r0"]), ("near-duplicates", 1, ["r3"])]


def test_each_fold_counts_its_own_held_out_rows(table):
    text = draw_letters(random.Random(0), 200)
    lines = [[text + "a", 0], [text + "b", 1], [text + "c", 1], ["unlike", 2]]
    audit = table("text", lines, "duplicates: {columns: [text], similarity: 0.9}", form="fold")
    assert list_errors(audit) == [("near-duplicates", 1, ["r0"]), ("near-duplicates", 2, ["r1", "r2"])]


def draw_image(seed):
    levels = np.random.default_rng(seed).integers(0, 256, (8, 8), dtype=np.uint8)
    return Image.fromarray(levels).resize((128, 128), Image.Resampling.BICUBIC)


def encode_image(image, format="PNG"):
    data = io.BytesIO()
    image.save(data, format)
    return data.getvalue()


def convert_to_16_bit(image):
    return Image.fromarray(np.asarray(image).astype(np.uint16) * 200 + 300)


def convert_to_alpha(image):
    return Image.merge("LA", (Image.new("L", image.size), image.point(lambda level: 255 - level)))


def test_a_resized_or_reencoded_image_is_found_and_no_other(project):
    project.write({f"train/{n}.png": encode_image(draw_image(n)) for n in range(20)})
    files = {
        "train/black.png": encode_image(Image.new("L", (9, 9), 1)),
        "train/deep.png": encode_image(convert_to_16_bit(draw_image(50))),
        "test/small.jpg": encode_image(draw_image(0).resize((90, 90)).convert("RGB"), "JPEG"),
        "test/scan.png": encode_image(convert_to_16_bit(draw_image(1))),
        "test/stencil.png": encode_image(convert_to_alpha(draw_image(2))),
        "test/new.png": encode_image(draw_image(99)),
        "test/new-scan.png": encode_image(convert_to_16_bit(draw_image(51))),
        "test/white.png": encode_image(Image.new("L", (9, 9), 255)),
    }
    audit = project.write({**files, "split-contract.yaml": FOLDERS}).audit()
    assert list_errors(audit) == [("near-duplicates", 3, ["test/scan.png", "test/small.jpg", "test/stencil.png"])]


def test_text_files_are_compared_as_texts(project):
    text = draw_letters(random.Random(0), 200)
    project.write({"train/a.txt": text, "test/b.txt": f"{text}!".encode("utf-16"), "split-contract.yaml": FOLDERS})
    assert list_errors(project.audit()) == [("near-duplicates", 1, ["test/b.txt"])]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("test/b.png", lambda: encode_image(draw_image(1))[:200], "test/b.png: this is not a whole image"),
        ("test/b.png", lambda: encode_image(draw_image(1), "EPS"), "test/b.png: this is not a whole image"),
        ("test/b.png", lambda: encode_image(Image.new("1", (10_000, 9000))), "limit of 80,000,000 pixels"),
        ("test/b.wav", lambda: b"RIFF", "1 file is neither image nor text"),
    ],
)
def test_a_file_that_cannot_be_compared_is_an_error(project, name, content, cause):
    project.write({"train/a.png": encode_image(draw_image(0)), name: content(), "split-contract.yaml": FOLDERS})
    assert cause in project.audit()["error"]


def test_a_missing_extra_gives_its_install_command(project, monkeypatch):
    monkeypatch.setattr("gate.measure.similar_rows.find_spec", lambda _: None)
    project.write({"train/a.png": "a", "test/b.png": "b", "split-contract.yaml": FOLDERS})
    assert "pip install pillow" in project.audit()["error"]


def test_the_html_report_shows_a_mirrored_pair_as_thumbnails(project):
    images = {"test/b.png": draw_image(0).transpose(Image.Transpose.FLIP_LEFT_RIGHT), "train/a.png": draw_image(0)}
    project.write({name: encode_image(image) for name, image in images.items()} | {"split-contract.yaml": FOLDERS})
    page = project.run("check", "--format", "html").stdout
    previews = re.findall(r'<img src="data:image/jpeg;base64,([^"]+)" alt="Thumbnail of ([^"]+)">', page)
    assert [name for _, name in previews] == list(images)
    for data, name in previews:
        preview = Image.open(io.BytesIO(base64.b64decode(data))).convert("L")
        assert np.abs(np.asarray(preview, int) - np.asarray(images[name].resize(preview.size))).mean() < 3
    assert "img-src data:" in page


def test_partitions_that_may_overlap_are_not_compared(table):
    first, second = (draw_letters(random.Random(seed), 200) for seed in range(2))
    lines = [[first + "a", "pretrain"], [second + "a", "train"], [first + "b", "test"], [second + "b", "test"]]
    partitions = "partitions: {pretrain: {role: train, may_overlap: [test]}, train: {}, test: {}}"
    audit = table("text", lines, f"duplicates: {{columns: [text], similarity: 0.9}}\n{partitions}")
    assert list_errors(audit) == [("near-duplicates", 1, ["r3"])]
