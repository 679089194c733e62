"""Generated inputs for benchmarks.search. Each writer returns the kind of each planted held-out row, by its id."""

import csv
import json
import random
import string
from itertools import accumulate

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

CORPUS_CONTRACT = """version: 1
rows: {id: id}
membership: {files: {train: train.jsonl, test: test.jsonl}}
contamination: {columns: [text]}
"""
IMAGE_CONTRACT = """version: 1
membership: {folders: {train: train, test: test}}
duplicates: {files: path, similarity: 0.9}
"""
TEXT_CONTRACT = """version: 1
source: rows.csv
rows: {id: id}
membership: {column: part}
duplicates: {columns: [text], similarity: 0.8}
"""
PASSAGE_KINDS = ["verbatim"] * 100 + ["reformatted"] * 100 + ["edited"] * 100 + ["short"] * 50
IMAGE_KINDS = ["resized", "recompressed", "brightened", "mirrored", "rotated", "center crop", "random crop"] * 50


class Language:
    """Words with Zipf's distribution: `latin` (one in 50 has an accent), `chinese` (no spaces) or `code`."""

    def __init__(self, script):
        self.rng = random.Random(0)
        self.separators = {"latin": [" "] * 12 + [", ", ". "], "chinese": [""] * 12 + ["，", "。"]}.get(
            script, [" ", " ", " = ", "(", ")\n    ", ".", "_", ", ", "[", "]: "]
        )
        if script == "chinese":
            words = [chr(0x4E00 + number) for number in range(5000)]
        else:
            words = [self._draw_word(rank) for rank in range(2000 if script == "code" else 50_000)]
        self.words = np.array(list(dict.fromkeys(words)), object)
        self.cumulative_weights = np.array(list(accumulate(1 / (rank + 2) for rank in range(len(self.words)))))
        self.generator = np.random.default_rng(0)

    def draw_words(self, count):
        samples = self.generator.random(count) * self.cumulative_weights[-1]
        return self.words[self.cumulative_weights.searchsorted(samples)].tolist()

    def join_words(self, words):
        return "".join(map(str.__add__, words, self.rng.choices(self.separators, k=len(words)), strict=True))

    def _draw_word(self, rank):
        word = "".join(self.rng.choices(string.ascii_lowercase, k=self.rng.randint(2, 4 if rank < 100 else 10)))
        return word + "é" * (rank % 50 == 49)


def write_corpus(directory, megabytes=50, item_count=10_000, script="latin", document_count=None):
    """A third of the items and a tenth of the documents start with one instruction template."""
    language = Language(script)
    rng = language.rng
    template = language.join_words(language.draw_words(30))
    items = []
    passages = []
    for index in range(item_count):
        kind = PASSAGE_KINDS[index] if index < len(PASSAGE_KINDS) else None
        words = language.draw_words(rng.randint(8, 10) if kind == "short" else rng.randint(15, 75))
        question = language.join_words(words)
        items.append({"id": f"q{index}", "text": template * (index % 3 == 0) + question})
        if kind == "reformatted":
            question = "\n- ".join(words).upper()
        elif kind == "edited":
            for position in sorted(rng.sample(range(len(words)), 2), reverse=True):
                new_words = language.draw_words(1)
                words[position : position + 1] = rng.choice([[], new_words, [*new_words, words[position]]])
            question = language.join_words(words)
        if kind:
            passages.append(question)
    _write_records(directory / "test.jsonl", items)

    document_count = document_count or megabytes * 200
    bytes_per_word = len(language.join_words(language.draw_words(10_000)).encode()) / 10_000
    mean_length = megabytes * 1e6 / document_count / bytes_per_word

    def write_document(index, inserted_passages):
        word_count = mean_length if document_count == 1 else rng.uniform(0.05, 1.95) * mean_length
        parts = [template * (index % 10 == 0)]
        for passage in ("", *inserted_passages):
            parts += [passage, language.join_words(language.draw_words(int(word_count / (len(inserted_passages) + 1))))]
        return {"id": f"d{index}", "text": " ".join(parts)}

    passages_by_document = {}
    for passage in passages:
        passages_by_document.setdefault(rng.randrange(document_count), []).append(passage)
    documents = (write_document(index, passages_by_document.get(index, [])) for index in range(document_count))
    _write_records(directory / "train.jsonl", documents)
    (directory / "split-contract.yaml").write_text(CORPUS_CONTRACT)
    return {f"q{index}": kind for index, kind in enumerate(PASSAGE_KINDS)}


def write_images(directory, count=2000, size=(640, 480), is_nearly_uniform=False):
    """Nearly uniform images are one color with sensor noise, and none is copied."""
    rng = np.random.default_rng(0)
    planted = {}
    for partition in ("train", "test"):
        (directory / partition).mkdir()
    for index in range(count):
        if is_nearly_uniform:
            levels = rng.integers(20, 236, 3) + rng.normal(0, rng.uniform(0, 4), (*size[::-1], 1))
            image = Image.fromarray(levels.astype(np.uint8))
        else:
            image = _draw_scene(rng, size)
        image.save(directory / f"{'test' if index >= count * 0.8 else 'train'}/{index}.jpg", quality=90)
        if index < len(IMAGE_KINDS) and not is_nearly_uniform:
            kind = planted[f"test/copy{index}.jpg"] = IMAGE_KINDS[index]
            quality = 30 if kind == "recompressed" else 90
            _transform_image(image, kind, rng).save(directory / f"test/copy{index}.jpg", quality=quality)
    (directory / "split-contract.yaml").write_text(IMAGE_CONTRACT)
    return planted


def write_short_texts(directory, count=100_000):
    """Texts of 10 to 40 words. 2,000 test texts are edited train texts, and those that stay similar are planted."""
    language = Language("latin")
    rng = language.rng
    texts = [language.draw_words(rng.randint(10, 40)) for _ in range(count)]
    planted = {}
    for index in range(0, 10_000, 5):
        texts[index] = list(texts[index + 1])
        for word in language.draw_words(rng.randint(1, 3)):
            texts[index][rng.randrange(len(texts[index]))] = f"{word}s"
        first, second = (_list_shingles(" ".join(words)) for words in texts[index : index + 2])
        if 5 * len(first & second) >= 4 * len(first | second):
            planted[f"r{index}"] = "edited"
    with (directory / "rows.csv").open("w", newline="") as file:
        rows = ([f"r{index}", " ".join(words), "train" if index % 5 else "test"] for index, words in enumerate(texts))
        csv.writer(file).writerows([["id", "text", "part"], *rows])
    (directory / "split-contract.yaml").write_text(TEXT_CONTRACT)
    return planted


def _write_records(path, records):
    with path.open("w") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _list_shingles(text):
    return {text[start : start + 5] for start in range(len(text) - 4)}


def _draw_scene(rng, size):
    """Ellipses, blended with noise at three scales."""
    image = Image.new("RGB", size, tuple(rng.integers(256, size=3).tolist()))
    canvas = ImageDraw.Draw(image)
    for center, radii, color in zip(rng.random((16, 2)), rng.random((16, 2)) / 5, rng.random((16, 3)), strict=True):
        box = [*((center - radii) * size), *((center + radii) * size)]
        canvas.ellipse(box, tuple((color * 255).astype(int).tolist()))
    for side, weight in ((5, 0.4), (24, 0.2), (size[0] // 3, 0.12)):
        noise = Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8))
        image = Image.blend(image, noise.resize(size, Image.Resampling.BILINEAR), weight)
    return image


def _transform_image(image, kind, rng):
    if kind == "resized":
        return ImageOps.scale(image, 0.5)
    if kind == "brightened":
        return ImageEnhance.Brightness(image).enhance(1.3)
    if kind == "mirrored":
        return ImageOps.mirror(image)
    if kind == "rotated":
        return image.rotate(90 * rng.integers(1, 4), expand=True)
    if kind.endswith("crop"):
        trims, offsets = (0.1, 0.5) if kind == "center crop" else (rng.uniform(0.05, 0.15, 2), rng.random(2))
        corner = np.multiply(trims * offsets, image.size)
        return image.crop((*corner, *(corner + np.multiply(1 - trims, image.size))))
    return image
