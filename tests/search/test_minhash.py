"""Text similarity and its candidate search, against Python sets."""

import io
import random
import string
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from gate.search import minhash
from gate.search.lsh import Nodes, find_candidates
from gate.search.minhash import TextIndex, compute_jaccard, compute_signatures, normalize_text


def compute_expected_jaccard(first_text, second_text):
    first, second = ({text[n : n + 5] for n in range(len(text) - 4)} for text in (first_text, second_text))
    return Fraction(len(first & second), len(first | second))


def draw_text(rng, length, alphabet=string.ascii_lowercase):
    return "".join(rng.choices(alphabet, k=length))


@pytest.mark.parametrize("alphabet", ["ab", "a\0", "a’é", "中文字", "a\U0001f600\U0010ffff"])
def test_jaccard_is_exact_in_any_script(alphabet):
    rng = random.Random(0)
    for _ in range(100):
        first, second = (draw_text(rng, rng.randint(5, 120), alphabet) for _ in range(2))
        assert compute_jaccard(first, second) == compute_expected_jaccard(first, second)


@pytest.mark.parametrize(
    ("text", "expected"),
    [(" Straße ", "strasse"), ("a\u00a0b\tc\r\nd", "a b c d"), ("one  two", "one two"), ("Hi", "hi   "), ("", " " * 5)],
)
def test_normalization_folds_case_and_whitespace(text, expected):
    assert normalize_text(text) == expected


def test_a_signature_does_not_depend_on_the_batch(monkeypatch):
    rng = random.Random(0)
    texts = [draw_text(rng, length) for length in (5, 6, 63, 64, 65, 68, 69, 500)]
    expected = compute_signatures(texts)
    monkeypatch.setattr(minhash, "BATCH_CHARACTERS", 64)
    assert (TextIndex(texts, io.BytesIO()).signatures == expected).all()


@pytest.mark.parametrize("shingle_count", [10, 50, 300, 2000])
@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.8, 0.9])
def test_recall_at_the_threshold_is_99_percent(shingle_count, threshold):
    rng = random.Random(0)
    originals = [draw_text(rng, shingle_count + 4) for _ in range(1000)]
    prefixes = [text[: round(shingle_count * threshold) + 4] for text in originals]
    classes = np.repeat([0, 1], 1000)
    signatures = TextIndex(originals + prefixes, io.BytesIO()).signatures
    candidates = find_candidates(signatures, Nodes(np.arange(2000), classes, classes == 1), threshold)
    assert sum(nodes[0] == query - 1000 for query, nodes in candidates) >= 990


def test_memory_does_not_grow_with_the_length_of_the_texts(tmp_path):
    text = draw_text(random.Random(0), 200_000)
    with (tmp_path / "spool").open("w+b") as spool_file:
        tracemalloc.start()
        index = TextIndex((f"{number:05}{text}" for number in range(200)), spool_file)
        similarity = index.compute_similarity(0, 199)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert similarity == compute_expected_jaccard(f"00000{text}", f"00199{text}")
    assert peak_bytes < 25_000_000  # the texts have 40 MB
