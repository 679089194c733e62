"""The contamination search, against a brute-force oracle that follows the definition in docs/leakage.md."""

import random
import unicodedata
from fractions import Fraction

import numpy as np
import pytest

from gate.search import contamination, seeds, tokens
from gate.search.alignment import align_subsequence
from gate.search.contamination import EarlierText, Item, find_contamination
from gate.search.tokens import tokenize_texts

VOCABULARY = [f"w{number}" for number in range(3000)]


def draw_words(rng, count, vocabulary=VOCABULARY):
    return rng.choices(vocabulary, k=count)


def draw_text(rng, count):
    return " ".join(draw_words(rng, count))


def edit_words(rng, words, edit_count, vocabulary=VOCABULARY):
    words = list(words)
    for _ in range(edit_count):
        index = rng.randrange(len(words))
        inserted = draw_words(rng, rng.randint(1, 6), vocabulary)
        words[index : index + 1] = rng.choice([[], inserted[:1], [*inserted, words[index]]])
    return words


def search(items, texts, coverage="0.8"):
    earlier_texts = [EarlierText(key, text, 1) for key, text in enumerate(texts)]
    return find_contamination([Item(text, 1) for text in items], len(items), lambda: earlier_texts, Fraction(coverage))


def find_pairs(items, texts, coverage="0.8"):
    return sorted((match.item, match.key) for match in search(items, texts, coverage).matches)


def compute_lcs(first, second):
    row = [0] * (len(second) + 1)
    for word in first:
        previous_row = list(row)
        for index, other in enumerate(second):
            row[index + 1] = previous_row[index] + 1 if word == other else max(row[index], previous_row[index + 1])
    return row[-1]


def list_ngrams(words, length):
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


def is_contained(item, text, coverage, needs_seed):
    if len(item) <= 10:
        return len(item) >= 6 and tuple(item) in list_ngrams(text, len(item))
    passages = (text[start : start + 2 * len(item)] for start, word in enumerate(text) if word in item)
    return any(
        compute_lcs(item, passage) >= coverage * len(item)
        for passage in passages
        if not needs_seed or list_ngrams(item, 5) & list_ngrams(passage, 5)
    )


@pytest.mark.parametrize("coverage", ["0.6", "0.8", "1"])
@pytest.mark.parametrize("vocabulary_size", [12, 3000])
def test_matches_equal_the_oracle(monkeypatch, coverage, vocabulary_size):
    monkeypatch.setattr(contamination, "BATCH_CHARACTERS", 1000)
    monkeypatch.setattr(tokens, "CHUNK_CHARACTERS", 97)
    monkeypatch.setattr(seeds, "MAX_CHUNK_TOKENS", 200)
    rng = random.Random(vocabulary_size)
    vocabulary = VOCABULARY[100 : 100 + vocabulary_size]
    items = [draw_words(rng, rng.randint(4, 22), vocabulary) for _ in range(120)]
    texts = [
        draw_words(rng, rng.randint(0, 8), vocabulary)
        + edit_words(rng, item, rng.randint(0, len(item) // 3), vocabulary)
        + draw_words(rng, rng.randint(0, 8), vocabulary)
        for item in items
    ]
    pairs = dict(find_pairs([" ".join(item) for item in items], [" ".join(text) for text in texts], coverage))
    expected = [item for item in range(120) if is_contained(items[item], texts[item], Fraction(coverage), True)]
    assert 20 < len(expected) < 110
    assert all(pairs[item] <= item for item in expected)
    assert all(is_contained(items[item], texts[key], Fraction(coverage), False) for item, key in pairs.items())


def test_alignment_equals_the_best_passage():
    rng = random.Random(0)
    for _ in range(400):
        item, words = draw_words(rng, 8, "abcd"), draw_words(rng, 30, "abcdxyz")
        positions = [index for index, word in enumerate(words) if word in item]
        alignment = align_subsequence(item, [words[index] for index in positions], positions, 6, 12)
        assert bool(alignment) == any(compute_lcs(item, words[start : start + 12]) >= 6 for start in range(30))
        if alignment:
            assert alignment.end - alignment.start <= 12
            assert compute_lcs(item, words[alignment.start : alignment.end]) == alignment.matched_count >= 6


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It's 3.5 km—OK_go?", ["it", "s", "3", "5", "km", "ok", "go"]),
        ("Straße ﬁn ΟΔΟΣ οδος Ｆｕｌｌ", ["strasse", "fin", "οδοσ", "οδοσ", "full"]),
        ("用GPT4写，カナ", ["用", "gpt4", "写", "カ", "ナ"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("ที่นี่ok", ["ที่", "นี่", "ok"]),
        ("a ❤️ b", ["a", "b"]),
        ("", []),
    ],
)
def test_tokens_in_any_script(text, expected):
    result = tokenize_texts([text])
    assert result.get_words(np.arange(len(result.keys))) == expected


@pytest.mark.parametrize(
    "item",
    [
        "Où est passé le bébé née à Noël",
        "한국어 문장 하나 둘 셋 넷",
        "がぎぐげござじずぜぞ",
        "Die große Straße ist heiß süß",
    ],
)
def test_case_and_normal_form_do_not_matter(item):
    assert find_pairs([item], [f"x, {unicodedata.normalize('NFD', item).upper()}; y"]) == [(0, 0)]


def test_anagrams_and_common_prefixes_are_other_tokens():
    assert find_pairs(["add 12 to the sum now"], ["add 21 to the sum now"]) == []
    assert find_pairs(["on the old lighthouse we met"], ["on the old lighthouses we met"]) == []


@pytest.mark.parametrize("text", ["xa b c d e f g", "a b c d e f gx"])
def test_a_part_of_a_token_is_no_match(text):
    assert find_pairs(["a b c d e f g"], [f"g {text} a"]) == []


def test_a_match_does_not_span_two_texts():
    words = draw_words(random.Random(0), 20)
    assert find_pairs([" ".join(words)], [" ".join(words[:10]), " ".join(words[10:])]) == []


def test_the_excerpt_is_the_passage_with_its_context():
    item = "How many legs do three spiders and two ants have in total?"
    texts = ["Other.", "Quiz: HOW many legs do four spiders, and two ants have in total? 44.", "Next."]
    (match,) = search([item, "too short"], texts).matches
    assert match.excerpt == ("Quiz: ", "HOW many legs do four spiders, and two ants have in total", "? 44.")
    assert (match.key, match.matched_count, match.token_count) == (1, 11, 12)


@pytest.mark.parametrize(("items", "expected"), [([], []), ([""], [0]), (["a b c d e", "a b c d e f"], [0])])
def test_short_items_are_listed(items, expected):
    assert search(items, ["a b c d e", ""]).short_items == expected


@pytest.mark.parametrize("high_bit", [4, 1 << 200])
def test_each_bit_gets_its_first_match(high_bit):
    item = draw_text(random.Random(0), 12)
    texts = [EarlierText(key, item, mask) for key, mask in enumerate([2, 1, 1 | high_bit, high_bit])]
    result = find_contamination([Item(item, 1 | high_bit)], 1, lambda: texts, Fraction(4, 5))
    assert [(match.key, match.mask) for match in result.matches] == [(1, 1), (2, high_bit)]


@pytest.mark.parametrize(
    ("item_count", "plain_item_count", "text_count"),
    [(1, 0, 20), (2, 0, 2), (3, 0, 1), (4, 4, 8), (9, 0, 30), (10, 0, 1), (40, 0, 40), (5, 1500, 12)],
)
@pytest.mark.parametrize("question_length", [3, 12])
def test_a_template_is_no_match_but_a_question_in_it_is(item_count, plain_item_count, text_count, question_length):
    if item_count == 1 and question_length == 3:
        question_length = 6  # one item that differs from many texts in fewer tokens is an edited copy
    rng = random.Random(0)
    template = f"{draw_text(rng, 50)} {{}} {draw_text(rng, 20)}"
    items = [template.format(draw_text(rng, question_length)) for _ in range(item_count)]
    items += [draw_text(rng, 12) for _ in range(plain_item_count)]
    texts = [template.format(draw_text(rng, question_length)) for _ in range(text_count)]
    assert find_pairs(items, texts) == []
    if question_length > 5 or item_count < 10:
        assert find_pairs(items, [*texts, f"Copy: {items[0]}"]) == [(0, text_count)]


@pytest.mark.parametrize("item_count", [3, 9, 50])
def test_a_question_is_found_without_its_template(item_count):
    rng = random.Random(0)
    template = draw_text(rng, 50)
    questions = [draw_text(rng, 12) for _ in range(item_count)]
    assert find_pairs([f"{template} {question}" for question in questions], [questions[1]]) == [(1, 0)]


def test_short_values_between_templates_are_found_with_or_without_them():
    rng = random.Random(0)
    template = " {} ".join(draw_text(rng, 10) for _ in range(4))
    values = [[draw_text(rng, 3) for _ in range(3)] for _ in range(20)]
    items = [template.format(*row) for row in values]
    assert find_pairs(items, [items[4], " ".join(values[7]), template.format(*values[1][:2], "x")]) == [(4, 0), (7, 1)]


@pytest.mark.parametrize("edited_indices", [[], [7], [6, 33], [38, 39]])
def test_an_item_that_train_repeats_is_no_template(edited_indices):
    rng = random.Random(0)
    words = draw_words(rng, 40)
    copy = " ".join("other" if index in edited_indices else word for index, word in enumerate(words))
    texts = [f"{draw_text(rng, 5)} {copy}" for _ in range(50)]
    assert find_pairs([" ".join(words), draw_text(rng, 40)], texts) == [(0, 0)]


def test_items_that_share_a_leaked_passage_are_all_found():
    rng = random.Random(0)
    passage = draw_text(rng, 90)
    items = [f"{passage} {draw_text(rng, 10)}" for _ in range(20)] + [draw_text(rng, 8) for _ in range(2500)]
    assert find_pairs(items, [passage]) == [(item, 0) for item in range(20)]


def test_a_long_item_is_aligned_in_blocks():
    rng = random.Random(0)
    words = draw_words(rng, 30_000)
    edited = edit_words(rng, words[:9000] + draw_words(rng, 5000) + words[11_000:], 1000)
    texts = [words[:22_000], words[15_000:] + words[:15_000], draw_words(rng, 500) + edited]
    (match,) = search([" ".join(words)], [" ".join(text) for text in texts]).matches
    assert match.key == 2
    assert 24_000 <= match.matched_count < 28_000


def test_a_long_repetitive_item_is_found():
    item = "one two three " * 5000
    assert find_pairs([item], [f"start {item} end"]) == [(0, 0)]
